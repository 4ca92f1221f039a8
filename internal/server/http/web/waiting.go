package web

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
}

func (s *runPages) showWaiting(v *visit) error {
	awaiting, err := s.Runs.Decisions.Awaiting(v, v.who)
	if err != nil {
		return err
	}
	var p waitingPage
	for _, a := range awaiting {
		rows := &p.Approvals
		if a.Run.AwaitsOverride {
			rows = &p.Overrides
		}
		*rows = append(*rows, waitingRun{runRow{a.Run, a.Run.Path(a.Workspace)}, v.place(a.Workspace), a.Run.MissingApprovals(a.Workspace)})
	}
	return v.show("waiting", "Waiting for you", p)
}
