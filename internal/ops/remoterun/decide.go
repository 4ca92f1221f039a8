package remoterun

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	tfe "github.com/hashicorp/go-tfe"
)

// decision is something that a run waits for, which may be given here or elsewhere.
type decision struct {
	// noun names it, and word is the answer that gives it.
	noun, question, word string
	// advice says how to give it where no question can be asked.
	advice string
	// open reports whether the run still waits for it.
	open func() (bool, error)
	give func() error
}

// approver gives a run the approvals and overrides that it waits for.
type approver struct{ *watcher }

// approve returns once the run is confirmed.
func (a approver) approve(ctx context.Context) error {
	if err := a.awaitRun(ctx, func(run *tfe.Run) bool { return isConfirmable(run) || isConfirmed(run) }); err != nil {
		return err
	}
	switch {
	case !isConfirmable(a.run):
		return a.failure()
	case a.needsOthers(ctx):
		return a.awaitOthers(ctx)
	case a.autoApplies:
		return a.awaitOwnApproval(ctx)
	case a.request.Approved:
		return a.confirm(ctx, a.give)
	default:
		return a.confirm(ctx, a.decide)
	}
}

// confirm gives the user's approval by some means, and waits for any others that the workspace requires.
func (a approver) confirm(ctx context.Context, by func(context.Context, decision) error) error {
	if err := by(ctx, a.approval(ctx)); err != nil || !a.needsOthers(ctx) {
		return err
	}
	return a.awaitOthers(ctx)
}

// needsOthers reports whether the run waits for approvals that this user cannot give, and if so says that.
func (a approver) needsOthers(ctx context.Context) bool {
	if !a.server.IsLoamServer() {
		return false
	}
	events, err := a.server.Client.RunEvents.List(ctx, a.run.ID, nil)
	if err != nil { // The server decides either way.
		return false
	}
	i := slices.IndexFunc(events.Items, func(e *tfe.RunEvent) bool { return e.Action == "awaits_other_approvers" })
	if i >= 0 {
		a.server.View.Log("\nWaiting for others to approve the run at " + a.url())
	}
	return i >= 0
}

func (a approver) awaitOthers(ctx context.Context) error {
	if err := a.awaitRun(ctx, isConfirmed); err != nil {
		return err
	}
	return a.failure()
}

func (a approver) approval(ctx context.Context) decision {
	return decision{
		noun: "approval", question: fmt.Sprintf("%s in workspace %q?", a.request.Question, a.server.Workspace.Name), word: "yes",
		advice: "Confirm or discard the run on its page. To apply without being asked, use -auto-approve.",
		open:   func() (bool, error) { return isConfirmable(a.run), nil },
		give:   func() error { return a.server.Client.Runs.Apply(ctx, a.run.ID, tfe.RunApplyOptions{}) },
	}
}

// awaitOwnApproval never approves for the server: one that holds such a run back has a reason to want a person.
func (a approver) awaitOwnApproval(ctx context.Context) error {
	began, announced := time.Now(), false
	err := a.awaitRun(ctx, func(run *tfe.Run) bool {
		if !announced && isConfirmable(run) && time.Since(began) > queueInterval {
			announced = true
			a.server.View.Log("\nThe server has not gone on by itself. Waiting for the run to be confirmed at " + a.url())
		}
		return isConfirmed(run)
	})
	if err != nil {
		return err
	}
	return a.failure()
}

// decide asks the user, and meanwhile watches for a decision from elsewhere. Any other answer discards the run.
func (a approver) decide(ctx context.Context, d decision) error {
	if a.server.Ask == nil {
		return a.problem("The run needs an "+d.noun, "Loam may not ask for it, because of -input=false, -json or TF_INPUT. %s", d.advice)
	}
	asking, stop := context.WithCancel(ctx)
	watched := make(chan error, 1)
	go func() {
		defer stop()
		watched <- a.await(asking, func() (bool, error) {
			open, err := d.open()
			return !open, err
		})
	}()
	answer, unanswered := a.server.Ask(asking, fmt.Sprintf("\n%s\n  Only %q is taken as %s.", d.question, d.word, d.noun))
	stop()
	err := <-watched
	switch {
	case err == nil:
		return a.decidedElsewhere(d)
	case ctx.Err() != nil || !errors.Is(err, context.Canceled):
		return err
	case unanswered != nil:
		return a.problem("The run needs an "+d.noun, "It is still waiting: %s. %s", unanswered, d.advice)
	case answer == d.word:
		return a.give(ctx, d)
	}
	if err := a.server.Client.Runs.Discard(ctx, a.run.ID, tfe.RunDiscardOptions{}); err != nil {
		return a.problem("Cannot discard the run", "The answer was not %q, but the server refused to discard the run: %s.", d.word, err)
	}
	return a.problem("Apply cancelled", "The run was discarded and nothing was changed, because the answer was not %q.", d.word)
}

func (a approver) give(ctx context.Context, d decision) error {
	refusal := d.give()
	if refusal == nil {
		return nil
	}
	// Someone else may have been first, or a repeated request may have met its own success.
	if a.reread(ctx) == nil {
		if open, err := d.open(); err == nil && !open {
			return a.decidedElsewhere(d)
		}
	}
	return a.problem("The server refused the "+d.noun, "It answered: %s. Your token may lack the permission.", refusal)
}

func (a approver) decidedElsewhere(d decision) error {
	err := a.failure()
	if err == nil {
		a.server.View.Log("The " + d.noun + " was given elsewhere.")
	}
	return err
}

// override asks even with -auto-approve, which approves a plan and not the breaking of a rule.
func (a approver) override(ctx context.Context, d decision) error {
	if !a.request.Override {
		return a.decide(ctx, d)
	}
	a.server.View.Log("\nOverriding the failure, because of -override-policies.")
	return a.give(ctx, d)
}

func overrideDecision(question string) decision {
	return decision{
		noun: "override", question: question, word: "override",
		advice: "Override the failure or discard the run on its page. To override without being asked, use -override-policies.",
	}
}
