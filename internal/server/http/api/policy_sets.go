package api

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/policy"
	"loam/internal/server/vcs/policysource"
	"loam/internal/server/workspace"
)

var policySetRelationships = each(policy.Relations, func(r policy.Relation) string { return r.Name })

func (a *policyHandlers) policySetRoutes() []Route {
	routes := []Route{
		tfe("GET organizations/{org}/policy-sets", a.listPolicySets).filtering("search[name]", "filter[kind]").including(policySetRelationships...),
		tfe("POST organizations/{org}/policy-sets", a.createPolicySet),
		tfe("GET policy-sets/{polset}", found("polset", a.Policies.GetSet, showPolicySet)).including(policySetRelationships...),
		tfe("PATCH policy-sets/{polset}", found("polset", a.Policies.GetSet, a.updatePolicySet)),
		tfe("DELETE policy-sets/{polset}", func(c *call) error { return c.done(a.Policies.DeleteSet(c, c.who, c.param("polset"))) }),
		tfe("POST policy-sets/{polset}/parameters", found("polset", a.Policies.GetSet, func(*call, *policy.Set) error {
			return fault.Invalid.Errorf("this server does not support the parameters of a policy set, since only Sentinel reads them")
		})),
	}
	for _, relation := range policy.Relations {
		path := "policy-sets/{polset}/relationships/" + relation.Name
		routes = append(routes,
			tfe("POST "+path, found("polset", a.Policies.GetSet, a.changeSetMembers(relation, workspace.Add))),
			tfe("DELETE "+path, found("polset", a.Policies.GetSet, a.changeSetMembers(relation, workspace.Remove))),
		)
	}
	return routes
}

func policySetResource(set *policy.Set) resource {
	related := relations{"organization": one("organizations", set.Organization)}
	count := set.Counts()
	for relation, ids := range set.Members {
		related[relation.Name] = many(relation.Kind, ids...)
	}
	return resource{
		Type: "policy-sets", ID: set.ID, Relationships: related,
		Attributes: struct {
			policy.SetSettings
			policySourceAttributes
			Kind       string     `json:"kind"`
			Policies   int        `json:"policy-count"`
			Workspaces int        `json:"workspace-count"`
			Projects   int        `json:"project-count"`
			CreatedAt  store.Time `json:"created-at"`
			UpdatedAt  store.Time `json:"updated-at"`
		}{set.SetSettings, policySourceAttributesOf(set), opa, count["policies"], count["workspaces"], count["projects"], set.CreatedAt, set.UpdatedAt},
	}
}

func decodePolicySet(in incoming, settings *policy.SetSettings, source *policysource.Choice) error {
	attributes := struct {
		*policy.SetSettings
		Kind string         `json:"kind"`
		Repo jsontext.Value `json:"vcs-repo"`
		Path string         `json:"policies-path"`
	}{SetSettings: settings, Path: source.Path}
	if err := decode(in, &attributes); err != nil {
		return err
	}
	source.Path = attributes.Path
	return cmp.Or(checkKind(attributes.Kind), decodeRepo(attributes.Repo, &source.Link))
}

func showPolicySet(c *call, set *policy.Set) error { return c.show(policySetResource(set)) }

func (a *policyHandlers) listPolicySets(c *call) error {
	page, err := a.Policies.ListSets(c, c.who, c.param("org"), c.query("search[name]"), c.page())
	if err == nil {
		err = checkKind(c.query("filter[kind]"))
	}
	if err != nil {
		return err
	}
	return showPage(c, page, policySetResource)
}

func (a *policyHandlers) createPolicySet(c *call) error {
	in, err := c.read(maxDocument, policySetRelationships...)
	if err != nil {
		return err
	}
	members := policy.Members{}
	for _, relation := range policy.Relations {
		members[relation] = idsOf(in.Relationships[relation.Name].Data)
	}
	set, err := a.storePolicySet(c, in, &policy.Set{Organization: c.param("org")}, func(ctx context.Context, edit func(*policy.SetSettings) error) (*policy.Set, error) {
		var settings policy.SetSettings
		if err := edit(&settings); err != nil {
			return nil, err
		}
		return a.Policies.CreateSet(ctx, c.who, c.param("org"), settings, members)
	})
	if err != nil {
		return err
	}
	return c.created(policySetResource(set))
}

func (a *policyHandlers) updatePolicySet(c *call, set *policy.Set) error {
	in, err := c.read(maxDocument)
	if err != nil {
		return err
	}
	id := set.ID
	if set, err = a.storePolicySet(c, in, set, func(ctx context.Context, edit func(*policy.SetSettings) error) (*policy.Set, error) {
		return a.Policies.UpdateSet(ctx, c.who, id, edit)
	}); err != nil {
		return err
	}
	return showPolicySet(c, set)
}

func (a *policyHandlers) changeSetMembers(relation policy.Relation, change workspace.Change) func(*call, *policy.Set) error {
	return func(c *call, set *policy.Set) error {
		members, err := c.readAll(maxDocument)
		if err != nil {
			return err
		}
		return c.done(a.Policies.ChangeMembers(c, c.who, set.ID, relation, change, idsOf(members)))
	}
}
