package web

import (
	"loam/internal/server/checks/policy"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/connection"
	"loam/internal/server/vcs/policysource"
)

// policySourceView is what a set's page needs for its repository.
type policySourceView struct {
	// Connections is empty for a user who may not choose a repository.
	Connections    []*connection.Connection
	WebhookTrouble string
}

func (s *policyPages) viewSource(v *visit, set *policy.Set) (view policySourceView, err error) {
	if set.Source != nil {
		r, err := s.Sources.Connections.Repository(v, set.Source.RepositoryID)
		if err != nil {
			return view, err
		}
		view.WebhookTrouble = r.WebhookTrouble
	}
	if v.who.Has(auth.LinkRepositories, v.org) {
		view.Connections, err = s.Sources.Connections.OfOrganization(v, v.org)
	}
	return view, err
}

func (s *policyPages) saveSource(v *visit, set *policy.Set) error {
	choice, confirmation := policysource.Choice{}, "The set no longer takes policies from a repository."
	if !v.checked("unlink") {
		choice = policysource.Choice{Link: v.link(), Path: v.trimmed("path")}
		confirmation = "The set's repository is saved. Reload this page in a moment to see its policies."
	}
	change, err := s.Sources.Verify(v, v.who, v.org, set.Location(), choice)
	return v.then(err, func(v *visit) error { return v.back(s.Sources.Save(v, v.who, set.ID, change), confirmation) })
}
