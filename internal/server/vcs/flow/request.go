package flow

import (
	"context"

	"loam/internal/server/base/store"
	"loam/internal/server/vcs/comment"
	"loam/internal/server/vcs/forge"
)

// Request is a pull request that the server has seen open. Its columns have different writers, so it is never saved whole.
type Request struct {
	ID           string             `db:"id"`
	RepositoryID string             `db:"repository_id"`
	Number       int                `db:"number"`
	Title        string             `db:"title"`
	URL          string             `db:"url"`
	AuthorID     int64              `db:"author_id"`
	AuthorName   string             `db:"author_name"`
	BaseBranch   string             `db:"base_branch"`
	State        forge.RequestState `db:"state"`
	MergeCommit  string             `db:"merge_commit"`
	// ClosedAt is when the server learnt that it is no longer open. AwaitsBranch is set from its merge until that shows in the branch.
	ClosedAt     store.Time `db:"closed_at"`
	AwaitsBranch bool       `db:"awaits_branch"`
	// ReviewID is the changeset that plans its head.
	ReviewID string `db:"review_id"`

	// Hints counts the deliveries about it since its comments were read, and ReadAsOf is its time of update then.
	Hints    int        `db:"hints"`
	ReadAsOf store.Time `db:"read_as_of"`
	// LastCommand is the last comment that has been obeyed or refused, and Answer what came of that.
	LastCommand int64                      `db:"last_command"`
	Answer      store.JSON[comment.Phrase] `db:"answer"`

	// Revision counts its changes, and ShownRevision is the one that the comment has.
	Revision      int64 `db:"revision"`
	ShownRevision int64 `db:"shown_revision"`
	// ShownReviewID is the last review that the comment has shown whole. Comments up to ShownAfter were written before that.
	ShownReviewID   string `db:"shown_review_id"`
	ShownAfter      int64  `db:"shown_after"`
	CommentID       int64  `db:"comment_id"`
	CommentChecksum string `db:"comment_checksum"`
}

// Path is where a request's page is.
func (r *Request) Path() string { return "/requests/" + r.ID }

func (r *Request) author() forge.User { return forge.User{ID: r.AuthorID, Name: r.AuthorName} }

func (s *Service) request(ctx context.Context, id string) (*Request, error) {
	var r Request
	return &r, s.DB.Get(ctx, &r, `SELECT * FROM pull_requests WHERE id = $1`, id)
}
