package server_test

import (
	"testing"

	"loam/internal/server/workspace"
)

const gitLabApp = "/api/v4/projects/default/terraform/state/app"

func TestGitLabMakesAStateOnFirstUse(t *testing.T) {
	b := newStateBench(t)
	const fresh = "/api/v4/projects/default/terraform/state/fresh"
	b.send("wrong", "GET "+fresh, "", 401)
	b.send(b.TokenWith(t, b.id, workspace.Admin), "POST "+fresh+"/lock", `{"ID":"a"}`, 404)
	b.send(b.Token, "POST "+fresh+"%2Fx/lock", `{"ID":"a"}`, 422, "letters, digits")
	b.send(b.Token, "GET "+fresh, "", 404)
	b.send(b.Token, "POST "+fresh+"/lock", `{"ID":"a"}`, 200)
	b.send(b.Token, "POST "+fresh+"/lock", `{"ID":"a"}`, 200)
	b.send(b.Token, "GET "+fresh, "", 204)
	for range 2 {
		b.send(b.Token, "POST "+fresh+"?ID=a", string(stateText(1, "one")), 200)
	}
	b.send(b.Token, "DELETE "+fresh+"/lock", `{"ID":"a"}`, 200)
	b.send(b.Token, "POST "+fresh+"?ID=a", string(stateText(2, "one")), 409, "not locked")
	b.send(b.Token, "POST "+fresh, string(stateText(2, "two")), 409, "lineage")
	b.send(b.Token, "POST "+fresh, string(stateText(2, "one")), 200)
	b.send(b.Token, "GET "+fresh, "", 200, string(stateText(2, "one")))
	b.send(b.Token, "GET "+fresh+"/versions/1", "", 200, string(stateText(1, "one")))
	b.send(b.Token, "GET /api/v2/organizations/default/workspaces/fresh", "", 200, `"execution-mode":"local"`)
	b.send(b.Token, "DELETE "+fresh, "", 200)
	b.send(b.Token, "GET "+fresh, "", 404)
}

func TestTheTwoProtocolsShareOneLock(t *testing.T) {
	b := newStateBench(t)
	writer := b.TokenWith(t, b.id, workspace.Write)
	check(t, b.lock(b.Admin))
	b.send(b.Token, "POST "+gitLabApp+"/lock", `{"ID":"a"}`, 409, `"ID":"lock-`, `"Who":"admin"`, `"Info":"because"`)
	b.send(b.Token, "POST "+gitLabApp, string(stateText(1, "one")), 409)
	b.send(writer, "DELETE "+gitLabApp+"/lock", "", 403)
	b.send(b.Token, "DELETE "+gitLabApp+"/lock", "", 200)

	b.send(b.Token, "LOCK "+gitLabApp+"/lock", `{"ID":"a","Who":"ann@laptop"}`, 200)
	b.send(writer, "LOCK "+gitLabApp+"/lock", `{"ID":"a"}`, 409, "ann@laptop")
	b.send(writer, "POST "+gitLabApp+"?ID=a", string(stateText(1, "one")), 409)
	b.send(b.Token, "UNLOCK "+gitLabApp+"/lock", `{"ID":"b"}`, 409)
	b.refused(b.lock(b.Admin), "already locked")
	_, err := b.upload(b.Admin, 1, stateText(1, "one"))
	b.refused(err, "in another command")
	b.send(b.Token, "POST /api/v2/workspaces/"+b.id+"/actions/unlock", "", 409, "is locked by User admin")
	b.send(b.Token, "UNLOCK "+gitLabApp+"/lock", `{"ID":"a"}`, 200)
}
