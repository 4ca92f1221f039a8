package run

import "loam/internal/server/base/store"

// Approval is one user's consent to a run's plan.
type Approval struct {
	UserID  string     `json:"user-id"`
	Name    string     `json:"name"`
	Comment string     `json:"comment,omitzero"`
	At      store.Time `json:"at"`
}
