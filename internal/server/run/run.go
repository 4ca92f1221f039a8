// Package run holds configuration versions and runs, with their logs and artifacts. It decides what
// happens next to a run; package worker does the work. Every change is made while the workspace is held.
package run

import (
	"slices"

	"loam/internal/ops/planoptions"
	"loam/internal/server/base/audit"
	"loam/internal/server/base/store"
	"loam/internal/server/workspace"
)

// Run is a plan, and the apply that may follow it.
type Run struct {
	ID              string              `db:"id"`
	WorkspaceID     string              `db:"workspace_id"`
	ConfigurationID string              `db:"configuration_id"`
	Kind            Kind                `db:"kind"`
	Operation       string              `db:"operation"` // the API's one word for Kind and Options
	Message         string              `db:"message"`
	Source          string              `db:"source"`
	Options         store.JSON[Options] `db:"options"`
	AutoApply       bool                `db:"auto_apply"`
	// Structured says that the logs are JSON lines.
	Structured bool `db:"structured"`
	Creator
	CreatedAt store.Time `db:"created_at"`
	// ConfirmerID is that of the user or the team that approved the plan. It is empty after auto-apply.
	ConfirmerID string `db:"confirmer_id"`
	// Authors may not approve it, beside its creator. Each is a user's ID, name or email address.
	Authors   store.JSON[[]string]   `db:"authors"`
	Approvals store.JSON[[]Approval] `db:"approvals"`

	// Inherits is set if it named no configuration, and so takes the Baseline. InheritedFrom is that baseline's run, if it has one.
	Inherits      bool   `db:"inherits"`
	InheritedFrom string `db:"inherited_from"`
	// VariableNames lists the variables that it was given or has inherited.
	VariableNames store.JSON[[]string] `db:"variable_names"`
	// ByWriter is set if its creator had the write right.
	ByWriter bool `db:"by_writer"`
	// AdoptedAt is when it became the baseline itself.
	AdoptedAt store.Time `db:"adopted_at"`

	// Origin is that of its configuration. AwaitsCommit is set until it has been given the head of its workspace's branch.
	Origin       store.JSON[Origin] `db:"origin"`
	AwaitsCommit bool               `db:"awaits_commit"`
	// Upstream and Comparison are those of its Request.
	Upstream   store.JSON[[]string]    `db:"upstream"`
	Comparison store.JSON[*Comparison] `db:"comparison"`

	Status      Status      `db:"status"`
	PlanStatus  PhaseStatus `db:"plan_status"`
	ApplyStatus PhaseStatus `db:"apply_status"`
	// AwaitsOverride is set while the verdict of the present stage is NeedsOverride.
	AwaitsOverride bool `db:"awaits_override"`
	// Reason says why the run ended as it did, if its log may not.
	Reason  string              `db:"reason"`
	History store.JSON[[]Event] `db:"history"`
	Summary

	// BaseStateID is the state version that was current when the plan began.
	BaseStateID string `db:"base_state_id"`
	// WorkspaceName and WorkingDirectory are those of that time too. The plan file depends on both.
	WorkspaceName    string `db:"workspace_name"`
	WorkingDirectory string `db:"working_directory"`
	// ClaimedAt is when a worker took its latest phase, and HeartbeatAt when that worker last showed itself alive.
	ClaimedAt   store.Time `db:"claimed_at"`
	HeartbeatAt store.Time `db:"heartbeat_at"`
	// CanceledAt is when someone asked its worker to stop.
	CanceledAt store.Time `db:"canceled_at"`
	EndedAt    store.Time `db:"ended_at"`
}

// ActorOf is a run in the audit log, and as the holder of a lock.
func ActorOf(id string) audit.Actor { return audit.Actor{ID: id, Name: id} }

// Creator is who made a run or a configuration version.
type Creator struct {
	CreatorID   string `db:"actor_id"`
	CreatorName string `db:"actor_name"`
}

func (c Creator) actor() audit.Actor { return audit.Actor{ID: c.CreatorID, Name: c.CreatorName} }

// Kind says what may follow a run's plan.
type Kind string

// The kinds.
const (
	// Normal holds the workspace's lock from the start of its plan to its end.
	Normal Kind = "normal"
	// Saved takes the lock only once it is confirmed.
	Saved Kind = "saved"
	// Speculative is never applied.
	Speculative Kind = "speculative"
	// Drift is speculative, and looks for drift instead of planning. It HasChanges if there is drift to act on.
	Drift Kind = "drift"
)

// Applies reports whether a run of this kind can be applied.
func (k Kind) Applies() bool { return k == Normal || k == Saved }

// Options shape a plan. The JSON names are those of the API.
type Options struct {
	planoptions.Options
	GenerateConfig bool `json:"allow-config-generation"`
	AllowEmpty     bool `json:"allow-empty-apply"`
}

// Summary is what a plan would do.
type Summary struct {
	HasChanges   bool `db:"has_changes" json:"has-changes"`
	Additions    int  `db:"additions" json:"resource-additions"`
	Changes      int  `db:"changes" json:"resource-changes"`
	Destructions int  `db:"destructions" json:"resource-destructions"`
	Imports      int  `db:"imports" json:"resource-imports"`
	Generated    bool `db:"generated" json:"generated-configuration"`
}

// Event is a status that a run has had.
type Event struct {
	Status Status     `json:"status"`
	At     store.Time `json:"at"`
	// By names the person whose decision it was, if any, and Comment is theirs.
	By      string `json:"by,omitzero"`
	Comment string `json:"comment,omitzero"`
	// How says by which means they forced it, if they did.
	How string `json:"how,omitzero"`
}

// Path is where a run's page is. Clients make it up themselves, so it is not below the workspace's.
func (r *Run) Path(w *workspace.Workspace) string {
	return "/app/" + w.Organization + "/" + w.Name + "/runs/" + r.ID
}

// Had reports whether the run has ever had a status.
func (r *Run) Had(status Status) bool {
	return slices.ContainsFunc(r.History.V, func(e Event) bool { return e.Status == status })
}

// Confirmer is who approved the plan. Its ID is empty if nobody has.
func (r *Run) Confirmer() audit.Actor {
	confirmer := audit.Actor{ID: r.ConfirmerID}
	if i := slices.IndexFunc(r.History.V, func(e Event) bool { return e.Status == Confirmed }); i >= 0 {
		confirmer.Name = r.History.V[i].By
	}
	return confirmer
}
