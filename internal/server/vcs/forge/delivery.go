package forge

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"

	"loam/internal/server/base/fault"
)

// MaxDelivery is the most bytes that a forge sends to a webhook at once.
const MaxDelivery = 25 << 20

// Hint is all that is read from a delivery: where to look. Which repository it concerns follows from the URL that it came to.
// If it names neither a request nor a branch, it is about something else, such as a tag, an issue or a test of the webhook.
type Hint struct {
	// DeliveryID is the forge's name for the delivery. It may be empty, and the signature does not cover it.
	DeliveryID string
	// Request is the number of a request that has changed, or has a new comment or review.
	Request int
	// Branch is one that has been pushed to.
	Branch string
}

// ReadDelivery verifies what came to a webhook. It fails with fault.Anonymous unless the sender knew the secret.
func (k Kind) ReadDelivery(header http.Header, body []byte, secret string) (Hint, error) {
	if secret == "" || !k.authentic(header, body, secret) {
		return Hint{}, fault.Anonymous.Errorf("the delivery's signature is missing or wrong")
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return Hint{}, fault.Malformed.Errorf("the delivery is not the JSON that a forge sends")
	}
	hint := Hint{
		DeliveryID: cmp.Or(header.Get("X-Gitea-Delivery"), header.Get("X-GitHub-Delivery"), header.Get("Idempotency-Key"), header.Get("X-Gitlab-Event-UUID")),
		Request:    p.request(),
	}
	if branch, ok := strings.CutPrefix(p.Ref, "refs/heads/"); ok {
		hint.Branch = branch
	}
	return hint, nil
}

func (k Kind) authentic(header http.Header, body []byte, secret string) bool {
	if k == GitLab { // It signs nothing, but sends the secret itself.
		return hmac.Equal([]byte(header.Get("X-Gitlab-Token")), []byte(secret))
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hmac.Equal([]byte(header.Get("X-Hub-Signature-256")), []byte("sha256="+hex.EncodeToString(mac.Sum(nil))))
}

// payload has the few fields of every forge's deliveries that make a Hint.
type payload struct {
	Ref string `json:"ref"`

	// GitHub and Gitea. To them, a comment on a request is a comment on an issue.
	PullRequest struct {
		Number int `json:"number"`
	} `json:"pull_request"`
	Issue struct {
		Number      int       `json:"number"`
		PullRequest *struct{} `json:"pull_request"`
	} `json:"issue"`

	// GitLab.
	ObjectKind       string `json:"object_kind"`
	ObjectAttributes struct {
		IID int `json:"iid"`
	} `json:"object_attributes"`
	MergeRequest struct {
		IID int `json:"iid"`
	} `json:"merge_request"`
}

func (p payload) request() int {
	switch {
	case p.Issue.PullRequest != nil:
		return p.Issue.Number
	case p.ObjectKind == "merge_request":
		return p.ObjectAttributes.IID
	}
	return cmp.Or(p.PullRequest.Number, p.MergeRequest.IID)
}
