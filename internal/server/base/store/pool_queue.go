package store

import (
	"context"
	"database/sql"
	"strings"
	"sync"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/semaphore"
)

// maxStatements is far more than the queries that the server has.
const maxStatements = 1000

// poolQueue hands out a pool's connections in the order of asking. Package sql picks
// among those who wait at random, so under load some would wait many times as long as others.
type poolQueue struct {
	pool  *sqlx.DB
	turns *semaphore.Weighted

	mu sync.Mutex
	// prepared is nil for PostgreSQL, whose driver keeps statements itself. For SQLite, parsing a query takes longer than running it.
	prepared map[string]*sqlx.Stmt
	// wanted is prepared at the start of the next turn, since a transaction may be holding the only connection now.
	wanted []string
}

func newPoolQueue(pool *sqlx.DB, prepares bool) *poolQueue {
	q := &poolQueue{pool: pool, turns: semaphore.NewWeighted(int64(pool.Stats().MaxOpenConnections))}
	if prepares {
		q.prepared = map[string]*sqlx.Stmt{}
	}
	return q
}

// inTurn runs work, which uses one connection of the pool.
func (q *poolQueue) inTurn(ctx context.Context, work func() error) error {
	if err := q.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer q.turns.Release(1)
	q.prepareWanted(ctx)
	return work()
}

func (q *poolQueue) prepareWanted(ctx context.Context) {
	q.mu.Lock()
	wanted := q.wanted
	q.wanted = nil
	q.mu.Unlock()
	for _, query := range wanted {
		prepared, err := q.pool.PreparexContext(ctx, query)
		q.mu.Lock()
		if q.prepared[query] = prepared; err != nil { // The query will be tried again, and report the error itself.
			delete(q.prepared, query)
		}
		q.mu.Unlock()
	}
}

// find returns nil for a query that is not prepared yet. One with a list of parameters never is, since each length is another query.
func (q *poolQueue) find(query string) *sqlx.Stmt {
	q.mu.Lock()
	defer q.mu.Unlock()
	prepared, seen := q.prepared[query]
	if !seen && q.prepared != nil && len(q.prepared) < maxStatements && !strings.Contains(query, "IN ($") {
		q.prepared[query], q.wanted = nil, append(q.wanted, query)
	}
	return prepared
}

// statement is a query that is ready to run.
type statement interface {
	GetContext(ctx context.Context, into any, args ...any) error
	SelectContext(ctx context.Context, into any, args ...any) error
	ExecContext(ctx context.Context, args ...any) (sql.Result, error)
}

// queueKey holds the queue of the pool that a context's transaction came from, if it had a turn there.
type queueKey struct{}

// run gives use a query as part of the context's transaction, or else in a turn of its own.
func (q *poolQueue) run(ctx context.Context, query string, use func(statement) error) error {
	if tx, ok := ctx.Value(txKey{}).(*sqlx.Tx); ok {
		if own, ok := ctx.Value(queueKey{}).(*poolQueue); ok {
			if prepared := own.find(query); prepared != nil {
				inTx := tx.StmtxContext(ctx, prepared)
				defer inTx.Close()
				return use(inTx)
			}
		}
		return use(unprepared{tx, query})
	}
	return q.inTurn(ctx, func() error {
		if prepared := q.find(query); prepared != nil {
			return use(prepared)
		}
		return use(unprepared{q.pool, query})
	})
}

type unprepared struct {
	on    sqlx.ExtContext
	query string
}

func (u unprepared) GetContext(ctx context.Context, into any, args ...any) error {
	return sqlx.GetContext(ctx, u.on, into, u.query, args...)
}

func (u unprepared) SelectContext(ctx context.Context, into any, args ...any) error {
	return sqlx.SelectContext(ctx, u.on, into, u.query, args...)
}

func (u unprepared) ExecContext(ctx context.Context, args ...any) (sql.Result, error) {
	return u.on.ExecContext(ctx, u.query, args...)
}
