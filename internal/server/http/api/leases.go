package api

import (
	"net/http"
	"strconv"
	"strings"

	"loam/internal/protocol/loamv1"
	"loam/internal/server/base/fault"
	"loam/internal/server/statestore"
	"loam/internal/server/workspace"
)

type leaseHandlers struct{ States *statestore.Service }

// The routes of loam.v1.
func (a *leaseHandlers) leaseRoutes() []Route {
	route := func(pattern string, handle func(*call) error) Route {
		return Route{Pattern: strings.Replace(pattern, " ", " "+loamBase+"workspaces/{workspace}/", 1), handle: handle}
	}
	return []Route{
		route("PUT leases/{lease}", asStateWriter(a.acquireLease)),
		route("POST leases/{lease}/renew", asStateWriter(a.renewLease)),
		route("PUT leases/{lease}/state", asStateWriter(a.writeLeased)).spooled(),
		route("PUT leases/{lease}/outcomes/{other}", asStateWriter(a.reportOutcome)),
		route("POST leases/{lease}/release", asStateWriter(a.releaseLease)),
		route("GET leases/{lease}/folded", inWorkspace(workspace.Read, a.showFolded)),
		route("GET leftovers", inWorkspace(workspace.Read, a.showLeftovers)),
		route("DELETE leftovers/{lease}", inWorkspace(workspace.Write, a.dismissJournal)),
		route("POST settle", inWorkspace(workspace.Write, a.settleDoubt)),
		open("PUT "+loamBase+"journals/{ticket}/{number}", a.appendFrame).spooled(),
	}
}

// reply answers with plain JSON, unless there is an error.
func (c *call) reply(value any, err error) error {
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, "application/json", value)
}

func (a *leaseHandlers) acquireLease(c *call, w *workspace.Workspace) error {
	request, err := readJSON[loamv1.Request](c)
	if err != nil {
		return err
	}
	return c.reply(a.States.Leases.Acquire(c, c.who, w.ID, c.param("lease"), request.Reason))
}

func (a *leaseHandlers) renewLease(c *call, w *workspace.Workspace) error {
	return c.reply(a.States.Leases.Renew(c, c.who, w.ID, c.param("lease")))
}

func (a *leaseHandlers) writeLeased(c *call, w *workspace.Workspace) error {
	v, err := a.States.Leases.Write(c, c.who, w.ID, c.param("lease"), c.r.Body, c.query("force") == "true")
	if err != nil {
		return err
	}
	return c.reply(loamv1.Written{Version: v.ID, JSONUploadURL: jsonUploadURL(c, a.States.Uploads.UploadTicket(v))}, nil)
}

func (a *leaseHandlers) reportOutcome(c *call, w *workspace.Workspace) error {
	outcome, err := readJSON[loamv1.Outcome](c)
	if err != nil {
		return err
	}
	return c.done(a.States.Leases.Report(c, c.who, w.ID, c.param("lease"), c.param("other"), outcome))
}

func (a *leaseHandlers) releaseLease(c *call, w *workspace.Workspace) error {
	release, err := readJSON[loamv1.Release](c)
	if err != nil {
		return err
	}
	return c.done(a.States.Leases.Release(c, c.who, w.ID, c.param("lease"), release.Clean))
}

func (a *leaseHandlers) showFolded(c *call, w *workspace.Workspace) error {
	return c.reply(a.States.Journals.Folded(c, w, c.param("lease")))
}

func (a *leaseHandlers) showLeftovers(c *call, w *workspace.Workspace) error {
	return c.reply(a.States.Journals.Leftovers(c, w))
}

func (a *leaseHandlers) dismissJournal(c *call, w *workspace.Workspace) error {
	return c.done(a.States.Journals.Dismiss(c, c.who, w.ID, c.param("lease")))
}

func (a *leaseHandlers) settleDoubt(c *call, w *workspace.Workspace) error {
	return c.done(a.States.Journals.Settle(c, c.who, w.ID))
}

func (a *leaseHandlers) appendFrame(c *call) error {
	number, badNumber := strconv.ParseUint(c.param("number"), 10, 31)
	at, err := a.States.Journals.Place(c.param("ticket"), int(number))
	if err != nil {
		return err
	}
	inFlight, badCount := strconv.ParseUint(c.query("in-flight"), 10, 31)
	if badNumber != nil || badCount != nil {
		return fault.Malformed.Errorf("a frame needs its number and the parameter in-flight, as whole numbers")
	}
	return c.reply(a.States.Journals.Append(c, at, int(inFlight), c.r.Body))
}
