package web

import (
	"slices"

	"loam/internal/server/base/store"
	"loam/internal/server/checks/policy"
	"loam/internal/server/vcs/policysource"
	"loam/internal/server/workspace"
)

type policyPages struct {
	Policies *policy.Service
	Sources  *policysource.Service
}

func policiesPath(organization string) string   { return organizationPath(organization) + "/policies" }
func policySetsPath(organization string) string { return policiesPath(organization) + "/sets" }

func policyTabs(v *visit) []tab {
	return v.tabs(tab{Name: "Policies", Path: policiesPath(v.org)}, tab{Name: "Policy sets", Path: policySetsPath(v.org)})
}

func (s *policyPages) policyRoutes() []Route {
	return []Route{
		page("GET /app/{org}/policies", inOrganization(s.showPolicies)),
		page("POST /app/{org}/policies", inOrganization(s.createPolicy)),
		page("GET /app/{org}/policies/{policy}", s.inPolicy(func(v *visit, p *policy.Policy) error { return v.show("policy", p.Name, p) })),
		page("POST /policies/{policy}", s.inPolicy(func(v *visit, p *policy.Policy) error {
			return v.back(s.Policies.Rewrite(v, v.who, p.ID, policySettings(v), []byte(v.field("source"))), "The policy is saved.")
		})),
		page("POST /policies/{policy}/delete", s.inPolicy(func(v *visit, p *policy.Policy) error {
			return v.done(s.Policies.Delete(v, v.who, p.ID), policiesPath(v.org), "The policy "+p.Name+" is deleted.")
		})),

		page("GET /app/{org}/policies/sets", inOrganization(s.showSets)),
		page("POST /app/{org}/policies/sets", inOrganization(s.createSet)),
		page("GET /app/{org}/policies/sets/{polset}", s.inSet(s.showSet)),
		page("POST /policy-sets/{polset}", s.inSet(s.saveSet)),
		prepared("POST /policy-sets/{polset}/repository", s.inSet(s.saveSource)),
		page("POST /policy-sets/{polset}/delete", s.inSet(func(v *visit, set *policy.Set) error {
			return v.done(s.Policies.DeleteSet(v, v.who, set.ID), policySetsPath(v.org), "The set "+set.Name+" is deleted.")
		})),
		page("POST /policy-sets/{polset}/{relation}/add", s.inList(s.addMember)),
		page("POST /policy-sets/{polset}/{relation}/remove", s.inList(func(v *visit, set *policy.Set, relation policy.Relation) error {
			return v.back(s.Policies.ChangeMembers(v, v.who, set.ID, relation, workspace.Remove, []string{v.field("member")}), "It is removed from the list.")
		})),
	}
}

func (s *policyPages) inPolicy(handle func(*visit, *policy.Policy) error) func(*visit) error {
	return func(v *visit) error {
		p, err := s.Policies.Get(v, v.who, v.param("policy"))
		if err != nil {
			return err
		}
		v.org = p.Organization
		return handle(v, p)
	}
}

func policySettings(v *visit) policy.Settings {
	return policy.Settings{Name: v.trimmed("name"), Description: v.field("description"), Query: v.trimmed("query"), Level: policy.Level(v.field("level"))}
}

func (s *policyPages) showPolicies(v *visit) error {
	found, err := s.Policies.List(v, v.who, v.org, v.query("q"), v.page())
	if err != nil {
		return err
	}
	return v.show("policies", "Policies", struct {
		listing[*policy.Policy]
		Tabs []tab
		New  policy.Policy
	}{list(v, found), policyTabs(v), policy.Policy{Settings: policy.Settings{Query: "data.main.deny", Level: policy.Mandatory}}})
}

func (s *policyPages) createPolicy(v *visit) error {
	p, err := s.Policies.Create(v, v.who, v.org, policySettings(v))
	if err == nil {
		err = s.Policies.Upload(store.IfVersion(v, p.Version()), v.who, p.ID, []byte(v.field("source")))
	}
	if err != nil {
		return err
	}
	return v.done(nil, policiesPath(v.org)+"/"+p.ID, "The policy is created. Add it to a set to put it in force.")
}

func (s *policyPages) inSet(handle func(*visit, *policy.Set) error) func(*visit) error {
	return func(v *visit) error {
		set, err := s.Policies.GetSet(v, v.who, v.param("polset"))
		if err != nil {
			return err
		}
		v.org = set.Organization
		return handle(v, set)
	}
}

func (s *policyPages) inList(handle func(*visit, *policy.Set, policy.Relation) error) func(*visit) error {
	return s.inSet(func(v *visit, set *policy.Set) error {
		i := slices.IndexFunc(policy.Relations, func(r policy.Relation) bool { return r.Name == v.param("relation") })
		if i < 0 {
			return store.ErrNotFound
		}
		return handle(v, set, policy.Relations[i])
	})
}

func (s *policyPages) showSets(v *visit) error {
	found, err := s.Policies.ListSets(v, v.who, v.org, v.query("q"), v.page())
	if err != nil {
		return err
	}
	return v.show("policy_sets", "Policy sets", struct {
		listing[*policy.Set]
		Tabs []tab
	}{list(v, found), policyTabs(v)})
}

func (s *policyPages) createSet(v *visit) error {
	set, err := s.Policies.CreateSet(v, v.who, v.org, policy.SetSettings{Name: v.trimmed("name")}, nil)
	if err != nil {
		return err
	}
	return v.done(nil, policySetsPath(v.org)+"/"+set.ID, "The set is created.")
}

func (s *policyPages) saveSet(v *visit, set *policy.Set) error {
	return v.back(failure(s.Policies.UpdateSet(v, v.who, set.ID, func(to *policy.SetSettings) error {
		to.Name, to.Description, to.Global, to.Overridable = v.trimmed("name"), v.field("description"), v.checked("global"), v.checked("overridable")
		return nil
	})), "The set is saved.")
}

// memberList is one of a set's lists.
type memberList struct {
	policy.Relation
	Title           string
	Members, Others []policy.Candidate
}

var memberListTitles = map[string]string{
	"policies": "Policies", "workspaces": "In force in these workspaces", "projects": "In force in these projects",
	"workspace-exclusions": "Never in these workspaces", "project-exclusions": "Never in these projects",
}

func (s *policyPages) showSet(v *visit, set *policy.Set) error {
	var lists []memberList
	for _, relation := range policy.Relations {
		if relation.Kind == "policies" && set.Source != nil {
			continue
		}
		candidates, err := s.Policies.Candidates(v, v.who, set, relation)
		if err != nil {
			return err
		}
		l := memberList{Relation: relation, Title: memberListTitles[relation.Name]}
		for _, c := range candidates {
			if c.Member {
				l.Members = append(l.Members, c)
			} else {
				l.Others = append(l.Others, c)
			}
		}
		lists = append(lists, l)
	}
	source, err := s.viewSource(v, set)
	if err != nil {
		return err
	}
	return v.show("policy_set", set.Name, struct {
		*policy.Set
		policySourceView
		Lists []memberList
	}{set, source, lists})
}

// addMember takes a name, or else an ID, which is all that one who may not read a workspace can know of it.
func (s *policyPages) addMember(v *visit, set *policy.Set, relation policy.Relation) error {
	candidates, err := s.Policies.Candidates(v, v.who, set, relation)
	if err != nil {
		return err
	}
	id := v.trimmed("name")
	if i := slices.IndexFunc(candidates, func(c policy.Candidate) bool { return c.Name == id }); i >= 0 {
		id = candidates[i].ID
	}
	return v.back(s.Policies.ChangeMembers(v, v.who, set.ID, relation, workspace.Add, []string{id}), "It is added to the list.")
}
