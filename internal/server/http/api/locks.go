package api

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json"

	"loam/internal/server/workspace"
)

func (a *workspaceHandlers) lockRoutes() []Route {
	return []Route{
		tfe("POST workspaces/{workspace}/actions/lock", asStateWriter(a.lockWorkspace)),
		tfe("POST workspaces/{workspace}/actions/unlock", asStateWriter(a.unlockWorkspace)),
		tfe("POST workspaces/{workspace}/actions/force-unlock", inWorkspace(workspace.Admin, a.forceUnlock)),
	}
}

// readJSON reads a request that is not JSON:API. An empty one sets nothing.
func readJSON[T any](c *call) (value T, err error) {
	data, err := c.body(maxDocument)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, malformed(err)
	}
	return value, nil
}

// lockWorkspace takes the reason where go-tfe puts it, and where the API's documentation does.
func (a *workspaceHandlers) lockWorkspace(c *call, w *workspace.Workspace) error {
	in, err := readJSON[struct {
		Reason string `json:"reason"`
		Data   struct {
			Attributes struct {
				Reason string `json:"reason"`
			} `json:"attributes"`
		} `json:"data"`
	}](c)
	if err != nil {
		return err
	}
	lock := a.States.Locks.Lock
	if c.fromCommandLine() {
		lock = a.States.Locks.LockToWrite
	}
	if w, err = lock(c, c.who, w.ID, cmp.Or(in.Data.Attributes.Reason, in.Reason)); err != nil {
		return err
	}
	return a.showWorkspace(c, w)
}

func (a *workspaceHandlers) unlockWorkspace(c *call, w *workspace.Workspace) error {
	w, err := a.States.Locks.Unlock(c, c.who, w.ID)
	if err != nil {
		return err
	}
	return a.showWorkspace(c, w)
}

func (a *workspaceHandlers) forceUnlock(c *call, w *workspace.Workspace) error {
	w, err := a.States.Locks.ForceUnlock(c, c.who, w.ID, "")
	if err != nil {
		return err
	}
	return a.showWorkspace(c, w)
}
