package api

import (
	"net/http"

	"loam/internal/server/identity/signin"
)

// loamBase is where loam.v1 is.
const loamBase = "/api/loam/v1/"

// The routes with which every command of a client begins.
func (a *monitoringHandlers) discoveryRoutes() []Route {
	return []Route{
		open("GET /.well-known/terraform.json", discover),
		open("GET "+tfeBase+"ping", ping),
		tfe("GET organizations/{org}/entitlement-set", a.showEntitlements),
	}
}

type services struct {
	TFE     string `json:"tfe.v2"`
	TFE21   string `json:"tfe.v2.1"`
	TFE22   string `json:"tfe.v2.2"`
	State   string `json:"state.v2"`
	Loam    string `json:"loam.v1"`
	Modules string `json:"modules.v1"`
	Login   login  `json:"login.v1"`
}

// login is served by the web pages.
type login struct {
	Client     string   `json:"client"`
	GrantTypes []string `json:"grant_types"`
	Authorize  string   `json:"authz"`
	Token      string   `json:"token"`
	Ports      []int    `json:"ports"`
}

func discover(c *call) error {
	return c.send(http.StatusOK, "application/json", services{
		TFE: tfeBase, TFE21: tfeBase, TFE22: tfeBase, State: forcedLocalBase, Loam: loamBase, Modules: modulesBase,
		Login: login{signin.ClientID, []string{"authz_code"}, signin.AuthorizePath, signin.TokenPath, []int{signin.FirstPort, signin.LastPort}},
	})
}

// ServicesAt is what a host block needs in place of discovery, for the API at an origin.
func ServicesAt(origin string) map[string]string {
	return map[string]string{"tfe.v2": origin + tfeBase, "loam.v1": origin + loamBase, "modules.v1": origin + modulesBase}
}

func ping(c *call) error {
	c.w.Header().Set("TFP-API-Version", "2.6")
	c.w.Header().Set("TFP-AppName", "loam-server")
	// Stock clients draw structured plans only for a server that names a release since then.
	c.w.Header().Set("X-TFE-Version", "v202302-1")
	return c.done(nil)
}

func (a *monitoringHandlers) showEntitlements(c *call) error {
	org := c.param("org")
	if err := a.Workspaces.NeedMember(c, c.who, org); err != nil {
		return err
	}
	return c.show(resource{Type: "entitlement-sets", ID: org, Attributes: map[string]bool{
		"operations": true, "agents": true, "state-storage": true, "teams": true, "audit-logging": true, "policy-enforcement": true, "run-tasks": true, "global-run-tasks": true,
		"private-module-registry": true, "vcs-integrations": true,
	}})
}
