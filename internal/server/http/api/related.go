package api

import (
	"fmt"
	"strings"

	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// load reads a resource that is to be included, with the caller's rights.
func (c *call) load(kind, id string) (resource, error) {
	a := c.api
	switch kind {
	case "organizations":
		org, err := a.Accounts.Organization(c, c.who, id, auth.Belong)
		if err != nil {
			return resource{}, err
		}
		return a.organizationHandlers().includedOrganization(c, *org)
	case "teams":
		return c.loadTeam(id)
	case "projects":
		p, err := a.Workspaces.Project(c, c.who, id, auth.Belong)
		if err != nil {
			return resource{}, err
		}
		return projectResource(c, *p)
	case "workspaces":
		w, err := a.Workspaces.Get(c, c.who, id, workspace.Read)
		if err == nil {
			err = a.Workspaces.LoadTags(c, w)
		}
		if err != nil {
			return resource{}, err
		}
		return workspaceResource(c, w)
	case "state-versions":
		v, _, err := a.States.Versions.Get(c, c.who, id)
		if err != nil {
			return resource{}, err
		}
		return stateVersionResource(c, v, ""), nil
	case "configuration-versions":
		v, err := a.Runs.Configurations.Get(c, c.who, id)
		return resourceOf(v, err, func(v *run.Configuration) resource { return configurationResource(v, "") })
	case "ingress-attributes":
		return c.loadIngress(id)
	case "runs", "plans", "applies":
		return c.loadRun(id)
	case "vars", "users", "organization-memberships": // Their handlers include them, so this one was added or removed meanwhile.
		return resource{}, store.ErrNotFound
	case "policies":
		p, err := a.Policies.Get(c, c.who, id)
		return resourceOf(p, err, policyResource)
	}
	return resource{}, fmt.Errorf("a route offers to include %s, which cannot be loaded", kind)
}

func resourceOf[T any](value T, err error, toResource func(T) resource) (resource, error) {
	if err != nil {
		return resource{}, err
	}
	return toResource(value), nil
}

// loadTeam says nothing of the members, which could lead back to the resource that includes the team.
func (c *call) loadTeam(id string) (resource, error) {
	team, err := c.api.Accounts.Team(c, c.who, id, auth.Belong)
	if err != nil {
		return resource{}, err
	}
	seats, err := c.api.Accounts.SeatsInTeams(c, id)
	r := c.teamResource(*team, seats)
	r.Relationships = nil
	return r, err
}

// loadRun reads a run, a plan or an apply, whichever the ID's prefix says.
func (c *call) loadRun(id string) (resource, error) {
	prefix, suffix, _ := strings.Cut(id, "-")
	w, r, err := c.api.Runs.Get(c, c.who, "run-"+suffix)
	switch {
	case err != nil:
		return resource{}, err
	case prefix == "run":
		return runResource(c.who, w, r, 0), nil
	}
	return phaseResource(c, r, run.Phase(prefix)), nil
}

// findRelation gives a relationship that a resource has only when it is to be included, since finding it takes more queries.
func (c *call) findRelation(from resource, name string) (relation, error) {
	switch from.Type + " " + name {
	case "workspaces outputs":
		return c.workspaceOutputs(from.ID)
	case "workspaces " + currentConfiguration:
		id, err := c.api.Runs.Configurations.CurrentID(c, c.who, from.ID)
		return one("configuration-versions", id), err
	case "workspaces effective-tag-bindings":
		bindings, err := effectiveBindingsOf(c, from.ID, from.Relationships["project"].targets()[0].ID)
		return relationTo(bindings), err
	case "projects effective-tag-bindings":
		tags, err := c.parents().ProjectTags(c, from.ID)
		return relationTo(bindingResources(effectiveBindings, from.ID, tags)), err
	case "tasks workspace-tasks":
		attachments, err := c.api.Tasks.AttachmentsOf(c, c.who, from.ID)
		return relationTo(each(attachments, attachmentResource)), err
	case "state-versions outputs":
		return c.stateOutputs(from.ID)
	case "runs task-stages":
		stages, err := c.api.Gates.Stages(c, c.who, from.ID)
		return relationTo(each(stages, stageResource)), err
	case "runs cost-estimate": // This server makes no estimates.
		return relation{}, nil
	case "runs tf-policy-evaluations": // Nor has it Terraform policies.
		return relationTo(nil), nil
	case "organization-memberships teams": // A member who is in any has the relationship already.
		return relationTo(nil), nil
	}
	return relation{}, fmt.Errorf("a route offers to include the %s of %s, which have none", name, from.Type)
}
