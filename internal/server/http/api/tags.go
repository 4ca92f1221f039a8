package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"loam/internal/server/identity/auth"
	"loam/internal/server/workspace"
)

// The types of a tag binding: as it was given, and as it holds together with those that are inherited.
const ownBindings, effectiveBindings = "tag-bindings", "effective-tag-bindings"

// The API has plain tags and tag bindings. Here a workspace has one map: its keys are the plain tags, and
// those with a value are the bindings. A tag's ID is its key.
func (a *workspaceHandlers) tagRoutes() []Route {
	const w = "workspaces/{workspace}/"
	return []Route{
		tfe("GET "+w+"relationships/tags", inWorkspace(workspace.Read, a.listTags)),
		tfe("POST "+w+"relationships/tags", inWorkspace(workspace.Admin, a.changeTags(addTags))),
		tfe("DELETE "+w+"relationships/tags", inWorkspace(workspace.Admin, a.changeTags(removeTags))),
		tfe("GET "+w+"tag-bindings", inWorkspace(workspace.Read, a.listBindings)),
		tfe("GET "+w+"effective-tag-bindings", inWorkspace(workspace.Read, listEffectiveBindings)),
		tfe("PATCH "+w+"tag-bindings", inWorkspace(workspace.Admin, a.addBindings)),
	}
}

type tagAttributes struct {
	Name  string `json:"name,omitzero"`
	Key   string `json:"key,omitzero"`
	Value string `json:"value,omitzero"`
}

func decodeTags(list []incoming) (workspace.Tags, error) {
	tags := workspace.Tags{}
	for _, in := range list {
		var given tagAttributes
		if err := decode(in, &given); err != nil {
			return nil, err
		}
		tags[cmp.Or(given.Key, given.Name, in.ID)] = given.Value
	}
	return tags, nil
}

func (c *call) readTags() (workspace.Tags, error) {
	list, err := c.readAll(maxDocument)
	if err != nil {
		return nil, err
	}
	return decodeTags(list)
}

// addTags leaves a key that is there with the value that it has.
func addTags(tags, given workspace.Tags) {
	for key, value := range given {
		tags[key] = cmp.Or(value, tags[key])
	}
}

func removeTags(tags, given workspace.Tags) {
	for key := range given {
		delete(tags, key)
	}
}

// tagAsRelated gives a workspace the tags in a resource's relationships. Bindings replace the bindings that it had.
func (a *workspaceHandlers) tagAsRelated(ctx context.Context, who *auth.Subject, w *workspace.Workspace, in incoming) error {
	bindings, replace := in.Relationships["tag-bindings"]
	if _, ok := in.Relationships["project"]; ok && len(bindings.Data) == 0 {
		replace = false // go-tfe sends both with every update, empty if they are not to change
	}
	given, err := decodeTags(slices.Concat(in.Relationships["tags"].Data, bindings.Data))
	if err != nil {
		return err
	}
	w.Tags, err = a.Workspaces.ChangeTags(ctx, who, w.ID, func(tags workspace.Tags) {
		if replace {
			maps.DeleteFunc(tags, func(_, value string) bool { return value != "" })
		}
		addTags(tags, given)
	})
	return err
}

func (a *workspaceHandlers) changeTags(change func(tags, given workspace.Tags)) func(*call, *workspace.Workspace) error {
	return func(c *call, w *workspace.Workspace) error {
		given, err := c.readTags()
		if err == nil {
			_, err = a.Workspaces.ChangeTags(c, c.who, w.ID, func(tags workspace.Tags) { change(tags, given) })
		}
		return c.done(err)
	}
}

func (a *workspaceHandlers) listTags(c *call, w *workspace.Workspace) error {
	if err := a.Workspaces.LoadTags(c, w); err != nil {
		return err
	}
	keys := slices.DeleteFunc(w.Tags.Keys(), func(key string) bool { return !strings.Contains(key, c.query("name")) })
	return c.showAll(each(keys, func(key string) resource {
		return resource{Type: "tags", ID: key, Attributes: tagAttributes{Name: key}}
	}))
}

// tagFilter reads the parameters filter[tagged][N][key] and filter[tagged][N][value].
func (c *call) tagFilter() workspace.Tags {
	tags, query := workspace.Tags{}, c.r.URL.Query()
	for name := range query {
		if entry, ok := strings.CutSuffix(name, "[key]"); ok && strings.HasPrefix(name, "filter[tagged]") {
			tags[query.Get(name)] = query.Get(entry + "[value]")
		}
	}
	return tags
}

func withValues(tags workspace.Tags) workspace.Tags {
	valued := maps.Clone(tags)
	maps.DeleteFunc(valued, func(_, value string) bool { return value == "" })
	return valued
}

// bindingResources puts the owner in each ID, since one document may include the same key of several.
func bindingResources(kind, ownerID string, tags workspace.Tags) []resource {
	return each(tags.Keys(), func(key string) resource {
		return resource{Type: kind, ID: ownerID + "-" + key, Attributes: tagAttributes{Key: key, Value: tags[key]}}
	})
}

func effectiveBindingsOf(c *call, workspaceID, projectID string) ([]resource, error) {
	own, fromProject, err := c.parents().TagsOf(c, workspaceID, projectID)
	inherited := bindingResources(effectiveBindings, workspaceID, fromProject)
	for i := range inherited {
		inherited[i].Links = map[string]string{"inherited-from": tfeBase + "projects/" + projectID}
	}
	return append(bindingResources(effectiveBindings, workspaceID, withValues(own)), inherited...), err
}

func listEffectiveBindings(c *call, w *workspace.Workspace) error {
	bindings, err := effectiveBindingsOf(c, w.ID, w.ProjectID)
	if err != nil {
		return err
	}
	return c.showAll(bindings)
}

func (a *workspaceHandlers) listBindings(c *call, w *workspace.Workspace) error {
	if err := a.Workspaces.LoadTags(c, w); err != nil {
		return err
	}
	return c.showAll(bindingResources(ownBindings, w.ID, withValues(w.Tags)))
}

func (a *workspaceHandlers) addBindings(c *call, w *workspace.Workspace) error {
	given, err := c.readTags()
	if err != nil {
		return err
	}
	tags, err := a.Workspaces.ChangeTags(c, c.who, w.ID, func(tags workspace.Tags) { maps.Copy(tags, given) })
	if err != nil {
		return err
	}
	return c.showAll(bindingResources(ownBindings, w.ID, withValues(tags)))
}
