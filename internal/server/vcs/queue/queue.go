// Package queue schedules the jobs that bring the database and a repository's forge into line with each other.
//
// A job has no arguments: it looks at how things are. So any number of requests make one run of it, a request that comes
// while it runs makes one more, and only one process has it at a time. River's unique jobs can do neither of the last two.
package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"loam/internal/base/sleep"
	"loam/internal/server/base/store"
	"loam/internal/server/vcs/forge"
)

const (
	poll = 100 * time.Millisecond
	// slots is how many jobs of one kind a process does at once.
	slots = 4
	// interval is how long a job rests if nobody asks for it. So late is a lost delivery made up for.
	interval = 5 * time.Minute
	// firstRetry doubles with each failure, up to interval.
	firstRetry = time.Second
)

// Kind is what a job does.
type Kind string

// Queue is the jobs of all repositories.
type Queue struct {
	DB  *store.DB
	Log *slog.Logger
	// Silence is how long a job stays with a process that has died.
	Silence time.Duration
	// Troubled is told after each job what a repository's jobs have against its forge, which may be nil.
	Troubled func(ctx context.Context, repositoryID string, trouble error) error
}

// Handler does the jobs of one kind.
type Handler struct {
	// Do must come to no harm if it is stopped at any point, and begun again elsewhere.
	Do func(ctx context.Context, repositoryID string) error
	// Then, unless it is empty, is asked for when the job ends, however that is.
	Then Kind
}

type job struct {
	RepositoryID string `db:"repository_id"`
	Kind         Kind   `db:"kind"`
	Asked        int64  `db:"asked"`
	Failures     int    `db:"failures"`
	holder       string
}

// Ask has a job done soon, unless the repository is gone. In a transaction, ask after holding any workspace.
func (q *Queue) Ask(ctx context.Context, kind Kind, repositoryID string) error {
	return q.DB.Exec(ctx, `INSERT INTO vcs_jobs (repository_id, kind, due_at) SELECT id, CAST($2 AS TEXT), 0 FROM vcs_repositories WHERE id = $1
		ON CONFLICT (repository_id, kind) DO UPDATE SET asked = vcs_jobs.asked + 1, due_at = 0`, repositoryID, kind)
}

// Work does jobs until ctx ends, and then stops those in progress.
func (q *Queue) Work(ctx context.Context, handlers map[Kind]Handler) {
	var working sync.WaitGroup
	defer working.Wait()
	busy := map[Kind]chan struct{}{}
	for kind := range handlers {
		busy[kind] = make(chan struct{}, slots)
	}
	for sleep.For(ctx, poll) {
		due, err := q.due(ctx)
		for _, j := range due {
			if handlers[j.Kind].Do == nil || len(busy[j.Kind]) == slots {
				continue
			}
			claimed, failure := q.claim(ctx, &j)
			if err = errors.Join(err, failure); claimed {
				busy[j.Kind] <- struct{}{}
				working.Go(func() {
					defer func() { <-busy[j.Kind] }()
					q.do(ctx, j, handlers[j.Kind])
				})
			}
		}
		if err != nil && ctx.Err() == nil {
			q.Log.Error("cannot take a repository's job", "error", err)
			sleep.For(ctx, firstRetry)
		}
	}
}

const isDue = `due_at <= $1 AND not_before <= $1 AND held_until < $1`

// due puts first the job that was done longest ago, so that a busy repository crowds out no other.
func (q *Queue) due(ctx context.Context) (due []job, err error) {
	err = q.DB.Select(ctx, &due, `SELECT repository_id, kind, asked, failures FROM vcs_jobs WHERE `+isDue+` ORDER BY held_until`, store.Now())
	return due, err
}

func (q *Queue) claim(ctx context.Context, j *job) (bool, error) {
	j.holder = store.NewID("holder")
	now := store.Now()
	return q.DB.Change(ctx, `UPDATE vcs_jobs SET holder = $2, held_until = $3 WHERE `+isDue+` AND repository_id = $4 AND kind = $5`,
		now, j.holder, now.Add(q.Silence), j.RepositoryID, j.Kind)
}

func (q *Queue) do(ctx context.Context, j job, handler Handler) {
	held, lost := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer lost()
		q.keepHolding(held, j)
	})
	failure := guard(held, handler, j.RepositoryID)
	stopped := held.Err() != nil
	lost()
	renewing.Wait()
	if stopped {
		j.Asked, failure = -1, nil // It stays due.
	} else if failure != nil {
		q.Log.Warn("a repository's job failed", "kind", j.Kind, "repository", j.RepositoryID, "error", failure)
	}
	ctx = context.WithoutCancel(ctx)
	err := q.DB.Tx(ctx, func(ctx context.Context) error {
		if err := q.finish(ctx, j, failure); err != nil || handler.Then == "" {
			return err
		}
		return q.Ask(ctx, handler.Then, j.RepositoryID)
	})
	if err := errors.Join(err, q.tellTrouble(ctx, j.RepositoryID)); err != nil {
		q.Log.Error("cannot record the end of a repository's job", "error", err)
	}
}

// guard keeps one repository from ending the process.
func guard(ctx context.Context, handler Handler, repositoryID string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return handler.Do(ctx, repositoryID)
}

// keepHolding returns once the job may have gone to another process.
func (q *Queue) keepHolding(ctx context.Context, j job) {
	for sleep.For(ctx, q.Silence/3) {
		if kept, _ := q.DB.Change(ctx, `UPDATE vcs_jobs SET held_until = $1 WHERE repository_id = $2 AND kind = $3 AND holder = $4`,
			store.Now().Add(q.Silence), j.RepositoryID, j.Kind, j.holder); !kept { // An error counts as a loss.
			return
		}
	}
}

func (q *Queue) finish(ctx context.Context, j job, failure error) error {
	now := store.Now()
	next, failures, trouble := now.Add(interval), 0, ""
	if failure != nil {
		next, failures, trouble = now.Add(min(firstRetry<<min(j.Failures, 10), interval)), j.Failures+1, forge.Describe(failure)
	}
	var notBefore store.Time
	if until, limited := forge.RetryAt(failure); limited && until.After(now.UTC()) {
		notBefore = store.At(until)
	}
	return q.DB.Exec(ctx, `UPDATE vcs_jobs SET due_at = CASE WHEN asked = $1 THEN $2 ELSE due_at END, not_before = $3, failures = $4, trouble = $5,
		holder = '', held_until = $6 WHERE repository_id = $7 AND kind = $8 AND holder = $9`,
		j.Asked, next, notBefore, failures, trouble, now-1, j.RepositoryID, j.Kind, j.holder)
}

func (q *Queue) tellTrouble(ctx context.Context, repositoryID string) error {
	var trouble string
	if err := q.DB.Get(ctx, &trouble, `SELECT COALESCE(MAX(trouble), '') FROM vcs_jobs WHERE repository_id = $1`, repositoryID); err != nil {
		return err
	} else if trouble != "" {
		return q.Troubled(ctx, repositoryID, errors.New(trouble))
	}
	return q.Troubled(ctx, repositoryID, nil)
}

// HeldBack gives the trouble of a job that waits for the end of a rate limit, and otherwise nothing.
func (q *Queue) HeldBack(ctx context.Context, kind Kind, repositoryID string) (trouble string, err error) {
	err = q.DB.Get(ctx, &trouble, `SELECT COALESCE(MAX(trouble), '') FROM vcs_jobs WHERE repository_id = $1 AND kind = $2 AND not_before > $3`, repositoryID, kind, store.Now())
	return trouble, err
}
