package api

import (
	"cmp"
	"context"

	"loam/internal/server/checks/policy"
	"loam/internal/server/vcs/policysource"
)

// policySourceAttributes are those of a set that takes its policies from a repository.
type policySourceAttributes struct {
	Repo      *vcsRepo `json:"vcs-repo"`
	Path      string   `json:"policies-path,omitzero"`
	Versioned bool     `json:"versioned"`
	// These are this server's own.
	Commit  string            `json:"commit-sha,omitzero"`
	Trouble string            `json:"trouble,omitzero"`
	Errors  map[string]string `json:"policy-errors,omitempty"`
}

func policySourceAttributesOf(set *policy.Set) policySourceAttributes {
	s := set.Source
	if s == nil {
		return policySourceAttributes{}
	}
	return policySourceAttributes{
		Repo: vcsRepoOf(s.Repository.V, s.Branch),
		Path: s.Path, Versioned: true, Commit: s.Commit, Trouble: cmp.Or(s.Unusable(), s.Outdated()), Errors: s.Contents.V.Errors,
	}
}

// storePolicySet reads a resource over a set as it was. It has write store the settings, and then stores the source, all or nothing.
func (a *policyHandlers) storePolicySet(c *call, in incoming, was *policy.Set, write func(context.Context, func(*policy.SetSettings) error) (*policy.Set, error)) (set *policy.Set, _ error) {
	choice := policysource.ChoiceOf(was.Location())
	if err := decodePolicySet(in, &policy.SetSettings{}, &choice); err != nil {
		return nil, err
	}
	change, err := a.Sources.Verify(c, c.who, was.Organization, was.Location(), choice)
	if err != nil {
		return nil, err
	}
	err = a.Policies.DB.Tx(c, func(ctx context.Context) error {
		if set, err = write(ctx, func(to *policy.SetSettings) error { return decodePolicySet(in, to, &policysource.Choice{}) }); err != nil {
			return err
		}
		if err := a.Sources.Save(ctx, c.who, set.ID, change); err != nil {
			return err
		}
		set, err = a.Policies.GetSet(ctx, c.who, set.ID)
		return err
	})
	return set, err
}
