package cloudtest

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/hashicorp/jsonapi"
)

// StateVersion is a state as a client sent it.
type StateVersion struct {
	Serial    int64  `json:"serial"`
	Lineage   string `json:"lineage"`
	MD5       string `json:"md5"`
	Force     bool   `json:"force"`
	State     []byte `json:"state"`
	JSONState []byte `json:"json-state"`
	Outputs   []byte `json:"json-state-outputs"`
	RunID     string `json:"-"`

	id        string
	workspace *Workspace
}

// State is the workspace's current version, which is zero if it has none.
func (ws *Workspace) State() *StateVersion {
	if len(ws.States) == 0 {
		return &StateVersion{}
	}
	return ws.States[len(ws.States)-1]
}

func (s *Server) routeStates() {
	s.HandleWorkspace("POST workspaces/{workspace}/state-versions", s.createVersion)
	s.HandleWorkspace("GET workspaces/{workspace}/current-state-version", func(w http.ResponseWriter, _ *http.Request, ws *Workspace) {
		s.showVersion(w, http.StatusOK, ws.State().id)
	})
	s.Handle("GET state-versions/{id}", func(w http.ResponseWriter, r *http.Request) { s.showVersion(w, http.StatusOK, r.PathValue("id")) })
	s.Handle("GET state-versions/{id}/download", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(s.versions[r.PathValue("id")].State) // the client notices
	})
	s.Mux.HandleFunc("PUT /signed/{id}/state", func(w http.ResponseWriter, r *http.Request) {
		v := s.versions[r.PathValue("id")]
		v.State, _ = io.ReadAll(r.Body) // the checksum tells
		v.finalize(w)
	})
	s.Mux.HandleFunc("PUT /signed/{id}/json", func(_ http.ResponseWriter, r *http.Request) {
		s.versions[r.PathValue("id")].JSONState, _ = io.ReadAll(r.Body) // the test notices
	})
	s.HandleWorkspace("GET workspaces/{workspace}/current-state-version-outputs", func(w http.ResponseWriter, _ *http.Request, ws *Workspace) {
		if len(ws.States) == 0 {
			Refuse(w, http.StatusNotFound, "not found")
			return
		}
		send(w, http.StatusOK, jsonapi.ManyPayload{Data: ws.State().outputs(false)}, nil)
	})
	s.Handle("GET state-version-outputs/{id}", s.showOutput)
}

func (s *Server) createVersion(w http.ResponseWriter, r *http.Request, ws *Workspace) {
	body := read[resource[StateVersion]](r)
	v, current := &body.Attributes, ws.State()
	v.id, v.workspace, v.RunID = s.NewID("sv"), ws, related[tag](body.Relationships["run"]).ID
	switch {
	case !ws.Locked:
		Refuse(w, http.StatusConflict, "the workspace must be locked")
	case v.State == nil && s.InlineOnly:
		Refuse(w, http.StatusBadRequest, "param is missing or the value is empty: state")
	case current.id != "" && !v.Force && (v.Lineage != current.Lineage || v.Serial <= current.Serial):
		Refuse(w, http.StatusConflict, "the state does not follow the current one")
	case v.State == nil || v.finalize(w):
		s.versions[v.id] = v
		s.showVersion(w, http.StatusCreated, v.id)
	}
}

func (v *StateVersion) finalize(w http.ResponseWriter) bool {
	if fmt.Sprintf("%x", md5.Sum(v.State)) != v.MD5 {
		Refuse(w, http.StatusUnprocessableEntity, "the checksum is wrong")
		return false
	}
	v.workspace.States, v.workspace.CurrentStateVersion = append(v.workspace.States, v), &tfe.StateVersion{ID: v.id}
	return true
}

func (s *Server) showVersion(w http.ResponseWriter, status int, id string) {
	if s.versions[id] == nil {
		Refuse(w, http.StatusNotFound, "not found")
		return
	}
	Reply(w, status, &tfe.StateVersion{
		ID: id, Serial: s.versions[id].Serial, DownloadURL: s.URL + API + "state-versions/" + id + "/download",
		UploadURL: s.URL + "/signed/" + id + "/state", JSONUploadURL: s.URL + "/signed/" + id + "/json",
	})
}

func (v *StateVersion) outputs(withSecrets bool) []*jsonapi.Node {
	var sent map[string]struct {
		Sensitive   bool
		Value, Type json.RawMessage
	}
	_ = json.Unmarshal(v.Outputs, &sent) // none may have been sent
	nodes := []*jsonapi.Node{}
	for name, output := range sent {
		if output.Sensitive && !withSecrets {
			output.Value = nil
		}
		nodes = append(nodes, &jsonapi.Node{Type: "state-version-outputs", ID: v.id + "-" + name, Attributes: map[string]any{
			"name": name, "sensitive": output.Sensitive, "value": output.Value, "detailed-type": output.Type,
		}})
	}
	return nodes
}

func (s *Server) showOutput(w http.ResponseWriter, r *http.Request) {
	for _, v := range s.versions {
		for _, node := range v.outputs(true) {
			if node.ID == r.PathValue("id") {
				send(w, http.StatusOK, jsonapi.OnePayload{Data: node}, nil)
				return
			}
		}
	}
	Refuse(w, http.StatusNotFound, "not found")
}
