package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"loam/internal/server/vcs/forge"
)

// pageLimit is how many items a page has at any of the forges, whatever is asked for. Only trees have more.
const pageLimit = 3

type object = map[string]any

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // a caller who has gone cannot be told
}

// apiCall is one call to a stand-in, with what the wildcards {repo}, {number} and {commit} of its path name.
type apiCall struct {
	w       http.ResponseWriter
	r       *http.Request
	as      forge.User
	repo    *repository
	request *request
	commit  *commit
}

// route takes a pattern of http.ServeMux.
type route func(pattern string, handle func(*apiCall))

// routes serves an API under a path. The function authenticate returns the zero User for a wrong token.
func (s *standIn) routes(mux *http.ServeMux, base string, authenticate func(token string) forge.User) route {
	return func(pattern string, handle func(*apiCall)) {
		mux.HandleFunc(strings.Replace(pattern, " ", " "+base, 1), func(w http.ResponseWriter, r *http.Request) {
			defer s.lock()()
			c := &apiCall{w: w, r: r, as: authenticate(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))}
			switch {
			case c.as.ID == 0:
				c.refuse(http.StatusUnauthorized, "Bad credentials")
			case !s.resolve(c):
				c.notFound()
			default:
				handle(c)
			}
		})
	}
}

func (s *standIn) resolve(c *apiCall) bool {
	if name := strings.TrimPrefix(c.param("owner")+"/"+c.param("repo"), "/"); name != "" {
		all := s.visible()
		i := slices.IndexFunc(all, func(r *repository) bool { return strings.EqualFold(r.name, name) })
		if i < 0 {
			return false
		}
		c.repo = all[i]
	}
	if c.param("number") != "" {
		number := c.id("number")
		if number < 1 || number > int64(len(c.repo.requests)) {
			return false
		}
		c.request = c.repo.requests[number-1]
	}
	c.commit = s.commits[c.param("commit")]
	return c.commit != nil || c.param("commit") == ""
}

func (c *apiCall) param(name string) string { return c.r.PathValue(name) }
func (c *apiCall) query(name string) string { return c.r.URL.Query().Get(name) }

func (c *apiCall) id(name string) int64 {
	id, _ := strconv.ParseInt(c.param(name), 10, 64) // nothing has the ID zero
	return id
}

func (c *apiCall) ok(value any)                      { reply(c.w, http.StatusOK, value) }
func (c *apiCall) created(value any)                 { reply(c.w, http.StatusCreated, value) }
func (c *apiCall) refuse(status int, message string) { reply(c.w, status, object{"message": message}) }
func (c *apiCall) notFound()                         { c.refuse(http.StatusNotFound, "Not Found") }

// read refuses the call if it has no such body.
func (c *apiCall) read(into any) bool {
	err := json.NewDecoder(c.r.Body).Decode(into)
	if err != nil {
		c.refuse(http.StatusBadRequest, "Problems parsing JSON")
	}
	return err == nil
}

// readComment refuses the call if its body has more characters than the limit.
func (c *apiCall) readComment(limit int) (body string, ok bool) {
	var given struct{ Body string }
	if ok = c.read(&given); ok && len([]rune(given.Body)) > limit {
		c.refuse(http.StatusUnprocessableEntity, fmt.Sprintf("Body is too long (maximum is %d characters)", limit))
		return "", false
	}
	return given.Body, ok
}

// pageOf renders the page of a list that the call asks for, and announces the next.
func pageOf[T any](c *apiCall, all []T, render func(T) object) []object {
	return pageBy("page", pageLimit, c, all, render)
}

// pageBy is pageOf for a list whose pages have another size, and are named by another parameter.
func pageBy[T any](parameter string, size int, c *apiCall, all []T, render func(T) object) []object {
	number, _ := strconv.Atoi(c.query(parameter)) // it may be left out
	number = max(number, 1)
	if number*size < len(all) {
		query := c.r.URL.Query()
		query.Set(parameter, strconv.Itoa(number+1))
		c.w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.r.Host, c.r.URL.EscapedPath(), query.Encode()))
		c.w.Header().Set("X-Next-Page", query.Get("page"))
	}
	page := []object{}
	for _, item := range all[min((number-1)*size, len(all)):min(number*size, len(all))] {
		page = append(page, render(item))
	}
	return page
}

func (r *repository) requestsWhere(wanted func(*request) bool) []*request {
	return slices.DeleteFunc(slices.Clone(r.requests), func(q *request) bool { return !wanted(q) })
}

// involves reports whether a commit is a request's own, or the one that merged it.
func (r *request) involves(c *commit) bool { return r.merged == c || r.head() == c }

// administering refuses a call unless Bot administers the repository.
func administering(status int, handle func(*apiCall)) func(*apiCall) {
	return func(c *apiCall) {
		if c.repo.rights[Bot] < mayAdminister {
			c.refuse(status, http.StatusText(status))
			return
		}
		handle(c)
	}
}

func deleteWebhook(c *apiCall) {
	c.repo.webhooks = slices.DeleteFunc(c.repo.webhooks, func(hook webhook) bool { return hook.id == c.id("id") })
	c.w.WriteHeader(http.StatusNoContent)
}

func (hook webhook) delivery(payload object, header ...string) Delivery {
	d := Delivery{URL: hook.url, Header: http.Header{"Content-Type": {"application/json"}}}
	d.Body, _ = json.Marshal(payload) // it holds nothing that cannot be written
	for pair := range slices.Chunk(header, 2) {
		d.Header.Set(pair[0], pair[1])
	}
	return d
}

func (s *standIn) answerEdit(c *apiCall, body string, render func(forge.Comment) object) {
	if comment := s.editComment(c.repo, c.id("id"), body); comment != nil {
		c.ok(render(*comment))
	} else {
		c.notFound()
	}
}
