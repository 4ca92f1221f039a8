package api

import (
	"slices"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/workspace"
)

func (a *workspaceHandlers) workspaceListRoutes() []Route {
	const consumers = "workspaces/{workspace}/relationships/remote-state-consumers"
	return append(
		linkRoutes(consumers, func(c *call, change workspace.Change, ids []string) error {
			return a.Workspaces.ChangeConsumers(c, c.who, c.param("workspace"), change, ids)
		}),
		tfe("GET "+consumers, inWorkspace(workspace.Read, func(c *call, w *workspace.Workspace) error {
			return a.showWorkspaces(c, w.Organization, workspace.Filter{ConsumersOf: w.ID})
		})),
		tfe("GET organizations/{org}/workspaces", a.listWorkspaces).including(workspaceIncludes...).filtering(
			"search[name]", "search[wildcard-name]", "search[tags]", "search[exclude-tags]", "filter[tagged]", "filter[project][id]",
			"filter[current-run][status]", "sort"),
	)
}

func (a *workspaceHandlers) listWorkspaces(c *call) error {
	const byRunTime = "current-run.created-at"
	order, descending := strings.CutPrefix(c.query("sort"), "-")
	if !slices.Contains([]string{"", "name", byRunTime}, order) {
		return fault.Invalid.Errorf("this server sorts workspaces only by name or by %s", byRunTime)
	}
	filter := workspace.Filter{
		Search: c.query("search[name]"), Pattern: c.query("search[wildcard-name]"), ProjectID: c.query("filter[project][id]"),
		Tags: c.tagFilter(), ExcludeTags: c.commaList("search[exclude-tags]"), RunStatuses: c.commaList("filter[current-run][status]"),
		ByRunTime: order == byRunTime, Descending: descending,
	}
	for _, key := range c.commaList("search[tags]") {
		addTags(filter.Tags, workspace.Tags{key: ""})
	}
	return a.showWorkspaces(c, c.param("org"), filter)
}

func (a *workspaceHandlers) showWorkspaces(c *call, organization string, filter workspace.Filter) error {
	page, err := a.Workspaces.List(c, c.who, organization, filter, c.page())
	if err != nil {
		return err
	}
	return showLoadedPage(c, page, workspaceResource)
}
