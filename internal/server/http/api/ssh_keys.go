package api

import (
	"net/http"

	"loam/internal/server/base/fault"
	"loam/internal/server/workspace"
	"loam/internal/server/workspace/sshkey"
)

type sshKeyHandlers struct{ SSHKeys *sshkey.Service }

func (a *sshKeyHandlers) sshKeyRoutes() []Route {
	return []Route{
		tfe("GET organizations/{org}/ssh-keys", a.listSSHKeys),
		tfe("POST organizations/{org}/ssh-keys", a.createSSHKey),
		tfe("GET ssh-keys/{sshkey}", found("sshkey", a.SSHKeys.Get, func(c *call, k *sshkey.Key) error { return c.show(sshKeyResource(k)) })),
		tfe("PATCH ssh-keys/{sshkey}", found("sshkey", a.SSHKeys.Get, a.updateSSHKey)),
		tfe("DELETE ssh-keys/{sshkey}", func(c *call) error { return c.done(a.SSHKeys.Delete(c, c.who, c.param("sshkey"))) }),
		tfe("PATCH workspaces/{workspace}/relationships/ssh-key", inWorkspace(workspace.Admin, a.assignSSHKey)),
	}
}

func sshKeyResource(k *sshkey.Key) resource {
	return resource{
		Type: "ssh-keys", ID: k.ID, Relationships: relations{"organization": one("organizations", k.Organization)},
		Attributes: struct {
			sshkey.Settings
			PublicKey string `json:"public-key"`
		}{k.Settings, k.PublicKey},
	}
}

func decodeSSHKey(in incoming, settings *sshkey.Settings) (privateKey string, err error) {
	given := struct {
		*sshkey.Settings
		Value string `json:"value"`
	}{Settings: settings}
	err = decode(in, &given)
	return given.Value, err
}

func (a *sshKeyHandlers) listSSHKeys(c *call) error {
	page, err := a.SSHKeys.List(c, c.who, c.param("org"), c.page())
	if err != nil {
		return err
	}
	return showPage(c, page, sshKeyResource)
}

func (a *sshKeyHandlers) createSSHKey(c *call) error {
	in, err := c.read(maxDocument)
	if err != nil {
		return err
	}
	var given sshkey.Settings
	if _, err := decodeSSHKey(in, &given); err != nil {
		return err
	}
	// Whoever names the hosts wants no others, unless they say so.
	settings := sshkey.Settings{LearnHosts: given.KnownHosts == ""}
	privateKey, _ := decodeSSHKey(in, &settings) // it has been decoded once
	k, err := a.SSHKeys.Create(c, c.who, c.param("org"), settings, privateKey)
	if err != nil {
		return err
	}
	return c.created(sshKeyResource(k))
}

func (a *sshKeyHandlers) updateSSHKey(c *call, k *sshkey.Key) error {
	in, err := c.read(maxDocument)
	if err != nil {
		return err
	}
	if k, err = a.SSHKeys.Update(c, c.who, k.ID, func(settings *sshkey.Settings) (string, error) { return decodeSSHKey(in, settings) }); err != nil {
		return err
	}
	return c.show(sshKeyResource(k))
}

// assignSSHKey takes the key's ID as an attribute, as HCP Terraform does. Null takes the key away.
func (a *sshKeyHandlers) assignSSHKey(c *call, w *workspace.Workspace) error {
	var given struct {
		ID string `json:"id"`
	}
	in, err := readInto(c, &given)
	if err != nil {
		return err
	} else if in.ID != "" && in.ID != w.ID {
		return fault.Invalid.Errorf(`give the ID of the SSH key as the attribute "id"`)
	}
	if w, err = a.SSHKeys.Assign(c, c.who, w.ID, given.ID); err != nil {
		return err
	}
	return answerWorkspace(c, http.StatusOK, w)
}
