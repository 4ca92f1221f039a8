package api

import (
	"net/http"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/policy"
	"loam/internal/server/vcs/policysource"
)

// opa is the one kind of policy.
const opa = "opa"

type policyHandlers struct {
	Policies *policy.Service
	Sources  *policysource.Service
}

func (a *policyHandlers) policyRoutes() []Route {
	return []Route{
		tfe("GET organizations/{org}/policies", a.listPolicies).filtering("search[name]", "filter[kind]"),
		tfe("POST organizations/{org}/policies", a.createPolicy),
		tfe("GET policies/{policy}", found("policy", a.Policies.Get, showPolicy)),
		tfe("PATCH policies/{policy}", found("policy", a.Policies.Get, a.updatePolicy)),
		tfe("DELETE policies/{policy}", func(c *call) error { return c.done(a.Policies.Delete(c, c.who, c.param("policy"))) }),
		tfe("PUT policies/{policy}/upload", found("policy", a.Policies.Get, a.uploadPolicy)),
		tfe("GET policies/{policy}/download", found("policy", a.Policies.Get, downloadPolicy)),
	}
}

func checkKind(kind string) error {
	switch kind {
	case opa, "":
		return nil
	case "sentinel":
		return fault.Invalid.Errorf("Sentinel is not supported: write the policy in Rego, and give the kind %q", opa)
	}
	return fault.Invalid.Errorf("the kind of policy is %q; %q is not supported", opa, kind)
}

// policyAttributes has the level twice, since older clients know only Enforce.
type policyAttributes struct {
	policy.Settings
	Kind      string        `json:"kind"`
	Enforce   []enforcement `json:"enforce"`
	UpdatedAt store.Time    `json:"updated-at"`
}

type enforcement struct {
	Path string       `json:"path"`
	Mode policy.Level `json:"mode"`
}

func decodePolicy(in incoming, settings *policy.Settings) error {
	attributes := policyAttributes{Settings: *settings}
	if err := decode(in, &attributes); err != nil {
		return err
	}
	*settings = attributes.Settings
	for _, e := range attributes.Enforce {
		settings.Level = e.Mode
	}
	return checkKind(attributes.Kind)
}

func policyResource(p *policy.Policy) resource {
	return resource{
		Type: "policies", ID: p.ID,
		Attributes:    policyAttributes{p.Settings, opa, []enforcement{{p.Name + ".rego", p.Level}}, p.UpdatedAt},
		Relationships: relations{"organization": one("organizations", p.Organization)},
	}
}

func showPolicy(c *call, p *policy.Policy) error { return c.show(policyResource(p)) }

func (a *policyHandlers) listPolicies(c *call) error {
	page, err := a.Policies.List(c, c.who, c.param("org"), c.query("search[name]"), c.page())
	if err == nil {
		err = checkKind(c.query("filter[kind]"))
	}
	if err != nil {
		return err
	}
	return showPage(c, page, policyResource)
}

func (a *policyHandlers) createPolicy(c *call) error {
	in, err := c.read(maxDocument)
	if err != nil {
		return err
	}
	var settings policy.Settings
	if err := decodePolicy(in, &settings); err != nil {
		return err
	}
	p, err := a.Policies.Create(c, c.who, c.param("org"), settings)
	if err != nil {
		return err
	}
	return c.created(policyResource(p))
}

func (a *policyHandlers) updatePolicy(c *call, p *policy.Policy) error {
	in, err := c.read(maxDocument)
	if err != nil {
		return err
	}
	if p, err = a.Policies.Update(c, c.who, p.ID, func(settings *policy.Settings) error { return decodePolicy(in, settings) }); err != nil {
		return err
	}
	return showPolicy(c, p)
}

func (a *policyHandlers) uploadPolicy(c *call, p *policy.Policy) error {
	source, err := c.body(maxDocument)
	if err != nil {
		return err
	}
	return c.done(a.Policies.Upload(c, c.who, p.ID, source))
}

func downloadPolicy(c *call, p *policy.Policy) error {
	if p.Source == "" {
		return fault.NotFound.Errorf("the policy's source has not been uploaded")
	}
	return c.sendBytes(http.StatusOK, "text/plain; charset=utf-8", []byte(p.Source))
}
