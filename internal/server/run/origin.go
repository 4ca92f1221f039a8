package run

import (
	"fmt"
)

// Origin is the commit that a configuration was taken from. It is zero for an upload.
type Origin struct {
	Repository    string `json:"repository,omitzero"`
	RepositoryURL string `json:"repository_url,omitzero"`
	// Branch is the request's own if the commit has not been merged.
	Branch    string `json:"branch,omitzero"`
	Commit    string `json:"commit,omitzero"`
	CommitURL string `json:"commit_url,omitzero"`
	// Message is the first line of the commit's, or the request's title.
	Message string `json:"message,omitzero"`
	// Author is the request's, or else the name in the commit.
	Author string `json:"author,omitzero"`
	// Request is the number of the pull request that proposes the commit, or whose merge made it.
	Request    int    `json:"request,omitzero"`
	RequestURL string `json:"request_url,omitzero"`
	// Proposed is set if the commit is the head of that request, and not of the workspace's branch.
	Proposed bool `json:"proposed,omitzero"`
}

// ShortCommit is the beginning of the commit's hash.
func (o Origin) ShortCommit() string { return o.Commit[:min(len(o.Commit), 8)] }

// auditDetail adds the origin, if there is one, to what the audit log says of a run.
func (o Origin) auditDetail(detail string) string {
	if o.Commit == "" {
		return detail
	}
	if detail != "" {
		detail += ", "
	}
	detail += fmt.Sprintf("commit %s of %s", o.Commit, o.Repository)
	if o.Request != 0 {
		detail += fmt.Sprintf(", request #%d", o.Request)
	}
	return detail + fmt.Sprintf(", by %q", o.Author)
}
