package forgetest

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"loam/internal/server/vcs/forge"
)

// gitea is People at a real Gitea. It shares no code with the client under test.
type gitea struct {
	t testing.TB
	// token is the administrator's.
	url, relay, token string
}

type giteaUser struct {
	ID    int64
	Login string
}

func (g *gitea) AddUser(name string) forge.User {
	var user giteaUser
	g.call("", "POST /admin/users", object{"username": name, "email": strings.ToLower(name) + "@example.com", "password": Password, "must_change_password": false}, &user)
	return forge.User{ID: user.ID, Name: user.Login}
}

func (g *gitea) AddRepository(name string, files Files) string {
	repo := Org + "/" + name
	g.call("", "POST /orgs/"+Org+"/repos", object{"name": name, "private": true, "default_branch": Main}, nil)
	g.call("", "PUT /repos/"+repo+"/collaborators/"+Bot, object{"permission": "admin"}, nil)
	g.commit(repo, "", object{"branch": Main}, files)
	return repo
}

func (g *gitea) Grant(repo, user string, write bool) {
	g.call("", "PUT /repos/"+repo+"/collaborators/"+user, object{"permission": map[bool]string{true: "write", false: "read"}[write]}, nil)
}

func (g *gitea) Fork(repo, user string) string {
	g.call(user, "POST /repos/"+repo+"/forks", object{}, nil)
	return user + "/" + path.Base(repo)
}

func (g *gitea) Push(repo, user, branch string, files Files) string {
	g.t.Helper()
	if status, _ := g.try("", "GET /repos/"+repo+"/branches/"+branch, nil, nil); status == http.StatusNotFound {
		return g.commit(repo, user, object{"branch": Main, "new_branch": branch}, files)
	}
	return g.commit(repo, user, object{"branch": branch}, files)
}

func (g *gitea) commit(repo, user string, options object, files Files) string {
	g.t.Helper()
	var changes []object
	for name, content := range files {
		change := object{"operation": "upload", "path": name, "content": []byte(content)}
		if content == "" {
			var file struct{ SHA string }
			g.call("", fmt.Sprintf("GET /repos/%s/contents/%s?ref=%s", repo, name, options["branch"]), nil, &file)
			change = object{"operation": "delete", "path": name, "sha": file.SHA}
		}
		changes = append(changes, change)
	}
	options["files"], options["message"] = changes, commitMessage
	var made struct{ Commit struct{ SHA string } }
	g.call(user, "POST /repos/"+repo+"/contents", options, &made)
	return made.Commit.SHA
}

func (g *gitea) Tag(repo, name, commit string) {
	g.call("", "POST /repos/"+repo+"/tags", object{"tag_name": name, "target": commit, "message": "An annotated tag"}, nil)
}

func (g *gitea) Open(repo, user, from, branch string) int {
	g.t.Helper()
	head := branch
	if from != repo {
		head = path.Dir(from) + ":" + branch
	}
	var request struct{ Number int }
	g.call(user, "POST /repos/"+repo+"/pulls", object{"title": titleOf(branch), "head": head, "base": Main}, &request)
	return request.Number
}

func pullPath(repo string, number int) string { return fmt.Sprintf("/repos/%s/pulls/%d", repo, number) }

func (g *gitea) Close(repo string, number int) {
	g.call("", "PATCH "+pullPath(repo, number), object{"state": "closed"}, nil)
}

// awaitHead waits until the request's own ref has followed its branch, which happens in the background.
func (g *gitea) awaitHead(repo string, number int) {
	await(g.t, "gitea to see the last push", func() bool {
		var request struct{ Head struct{ SHA string } }
		var refs []struct{ Object struct{ SHA string } }
		g.call("", "GET "+pullPath(repo, number), nil, &request)
		g.call("", fmt.Sprintf("GET /repos/%s/git/refs/pull/%d/head", repo, number), nil, &refs)
		return len(refs) > 0 && refs[0].Object.SHA == request.Head.SHA
	})
}

func (g *gitea) Merge(repo string, number int, squash bool) string {
	g.t.Helper()
	g.awaitHead(repo, number)
	await(g.t, "gitea to find the request mergeable", func() bool {
		status, said := g.try("", "POST "+pullPath(repo, number)+"/merge", object{"Do": map[bool]string{true: "squash", false: "merge"}[squash]}, nil)
		if status != http.StatusOK && !bytes.Contains(said, []byte("try again later")) {
			g.t.Fatalf("gitea does not merge: %d %s", status, said)
		}
		return status == http.StatusOK
	})
	var request struct {
		Commit string `json:"merge_commit_sha"`
	}
	g.call("", "GET "+pullPath(repo, number), nil, &request)
	return request.Commit
}

func (g *gitea) Review(repo string, number int, user string, approve bool) {
	g.t.Helper()
	g.awaitHead(repo, number)
	g.call(user, "POST "+pullPath(repo, number)+"/reviews", object{"event": map[bool]string{true: "APPROVED", false: "REQUEST_CHANGES"}[approve], "body": "Reviewed."}, nil)
}

func (g *gitea) Comment(repo string, number int, user, body string) int64 {
	g.t.Helper()
	var comment struct{ ID int64 }
	g.call(user, fmt.Sprintf("POST /repos/%s/issues/%d/comments", repo, number), object{"body": body}, &comment)
	return comment.ID
}

func (g *gitea) DeleteComment(repo string, id int64) {
	g.call("", fmt.Sprintf("DELETE /repos/%s/issues/comments/%d", repo, id), nil, nil)
}

func (g *gitea) Comments(repo string, number int) (comments []forge.Comment) {
	var list []struct {
		ID      int64
		User    giteaUser
		Body    string
		Created time.Time `json:"created_at"`
		Updated time.Time `json:"updated_at"`
	}
	g.call("", fmt.Sprintf("GET /repos/%s/issues/%d/comments", repo, number), nil, &list) // It has no pages.
	for _, c := range list {
		comments = append(comments, forge.Comment{ID: c.ID, Author: forge.User{ID: c.User.ID, Name: c.User.Login}, Body: c.Body, CreatedAt: c.Created, UpdatedAt: c.Updated})
	}
	return comments
}

// giteaList reads pages until one is empty. The call ends in ? or &.
func giteaList[T any](g *gitea, call string) (all []T) {
	for page := 1; ; page++ {
		var items []T
		if g.call("", fmt.Sprint(call, "page=", page), nil, &items); len(items) == 0 {
			return all
		}
		all = append(all, items...)
	}
}

func (g *gitea) Statuses(repo, commit string) map[string]forge.Status {
	statuses := map[string]forge.Status{}
	for _, s := range giteaList[struct {
		Context, Description string
		Status               forge.StatusState
		TargetURL            string `json:"target_url"`
	}](g, "GET /repos/"+repo+"/statuses/"+commit+"?sort=highestindex&") { // which is the oldest first
		statuses[s.Context] = forge.Status{Context: s.Context, State: s.Status, Description: s.Description, TargetURL: s.TargetURL}
	}
	return statuses
}

func (g *gitea) Webhooks(repo string) (urls []string) {
	for _, hook := range giteaList[struct{ Config struct{ URL string } }](g, "GET /repos/"+repo+"/hooks?") {
		urls = append(urls, strings.TrimPrefix(hook.Config.URL, g.relay))
	}
	return urls
}
