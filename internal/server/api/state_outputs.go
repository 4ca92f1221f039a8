package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"loam/internal/server/statestore"
	"loam/internal/server/workspace"
)

func outputResource(o statestore.Output) resource {
	kinds := map[jsontext.Kind]string{'"': "string", '0': "number", 't': "bool", 'f': "bool", '[': "array", '{': "object"}
	kind := kinds[o.Value.Kind()]
	return resource{Type: "state-version-outputs", ID: o.ID, Attributes: struct {
		Name      string         `json:"name"`
		Sensitive bool           `json:"sensitive"`
		Kind      string         `json:"type,omitzero"`
		Value     jsontext.Value `json:"value"`
		Type      jsontext.Value `json:"detailed-type"`
	}{o.Name, o.Sensitive, kind, o.Value, o.Type}}
}

// listCurrentOutputs gives an empty list for no state, since clients take a 404 here for an error.
func (a *API) listCurrentOutputs(c *call, w *workspace.Workspace) error {
	if w.CurrentStateID == "" {
		return c.showAll(nil)
	}
	v, err := a.States.Current(c, w)
	if err != nil {
		return err
	}
	return a.listOutputs(c, w, v)
}

// listOutputs has no pages, since stock clients read only the first.
func (a *API) listOutputs(c *call, _ *workspace.Workspace, v *statestore.Version) error {
	outputs, err := a.States.Outputs(c, v)
	if err != nil {
		return err
	}
	return c.showAll(each(outputs, outputResource))
}

func (a *API) showOutput(c *call) error {
	output, err := a.States.Output(c, c.who, c.param("output"))
	if err != nil {
		return err
	}
	return c.show(outputResource(output))
}
