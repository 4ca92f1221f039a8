package web

import "loam/internal/server/vcs/flow"

const waitingPath = "/app/settings/waiting"

type waitingRun struct {
	runRow
	Workspace place
	// Missing is how many approvals it still needs.
	Missing int
}

// waitingPage is all that waits for the user, in every organization.
type waitingPage struct {
	Approvals, Overrides []waitingRun
	Requests             []*flow.Page
}

func (s *runPages) showWaiting(v *visit) error {
	awaiting, err := s.Runs.Decisions.Awaiting(v, v.who)
	if err != nil {
		return err
	}
	var p waitingPage
	if p.Requests, err = v.site.Flow.ToAllow(v, v.who); err != nil {
		return err
	}
	for _, a := range awaiting {
		rows := &p.Approvals
		if a.Run.AwaitsOverride {
			rows = &p.Overrides
		}
		*rows = append(*rows, waitingRun{runRow{a.Run, a.Run.Path(a.Workspace)}, v.place(a.Workspace), a.Run.MissingApprovals(a.Workspace)})
	}
	return v.show("waiting", "Waiting for you", p)
}
