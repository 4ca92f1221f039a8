package notify

import (
	"context"
	"fmt"

	"loam/internal/server/base/store"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// AssessmentPrefix makes the ID of an assessment from that of its run.
const AssessmentPrefix = "asmtres-"

// Assessment is the result of one drift check.
type Assessment struct {
	Run       *run.Run
	Succeeded bool
	// Drifted lists the addresses with drift that matters. Undrifted counts the other instances, and Harmless those of them with any drift.
	Drifted             []string
	Undrifted, Harmless int
	// Unchecked counts the instances of which the check could tell nothing. They are not among the undrifted.
	Unchecked int
	Checks    Checks
}

// Checks counts the objects that have custom conditions by their outcome, as drift -json has it.
type Checks struct {
	Passed  int `json:"pass"`
	Failed  int `json:"fail"`
	Errored int `json:"error"`
	Unknown int `json:"unknown"`
}

// AllChecksSucceeded reports whether every condition was evaluated, and held.
func (a *Assessment) AllChecksSucceeded() bool {
	return a.Succeeded && a.Checks.Failed+a.Checks.Errored+a.Checks.Unknown == 0
}

// Assessed tells of a drift check, with one of the triggers Drifted, CheckFailed and ConditionsFailed. Before the first there is no prior one.
func (s *Service) Assessed(ctx context.Context, w *workspace.Workspace, trigger Trigger, result, prior *Assessment) error {
	e := event{w: w, trigger: trigger, r: result.Run, result: result, prior: prior}
	switch {
	case trigger == CheckFailed:
		e.message = "Drift check failed"
	case trigger == ConditionsFailed:
		e.message = "Custom conditions failed"
	case len(result.Drifted) == 1:
		e.message = "Drift in 1 resource"
	default:
		e.message = fmt.Sprintf("Drift in %d resources", len(result.Drifted))
	}
	return s.publish(ctx, e)
}

type assessmentPayload struct {
	Version          string  `json:"payload_version"`
	ConfigurationID  string  `json:"notification_configuration_id"`
	ConfigurationURL string  `json:"notification_configuration_url"`
	Scope            string  `json:"trigger_scope"`
	Trigger          Trigger `json:"trigger"`
	Message          string  `json:"message"`
	Details          struct {
		Result *assessmentResult `json:"new_assessment_result"`
		Prior  *assessmentResult `json:"prior_assessment_result"`
		workspaceFields
	} `json:"details"`
}

type assessmentResult struct {
	ID                 string     `json:"id"`
	URL                string     `json:"url"`
	Succeeded          bool       `json:"succeeded"`
	Drifted            bool       `json:"drifted"`
	AllChecksSucceeded bool       `json:"all_checks_succeeded"`
	ResourcesDrifted   int        `json:"resources_drifted"`
	ResourcesUndrifted int        `json:"resources_undrifted"`
	ChecksPassed       int        `json:"checks_passed"`
	ChecksFailed       int        `json:"checks_failed"`
	ChecksErrored      int        `json:"checks_errored"`
	ChecksUnknown      int        `json:"checks_unknown"`
	CreatedAt          store.Time `json:"created_at"`
}

// assessmentPayloadOf takes the URL below which the API is.
func assessmentPayloadOf(e event, c *Configuration, api string) assessmentPayload {
	p := assessmentPayload{
		Version: "2", ConfigurationID: c.ID, ConfigurationURL: api + "notification-configurations/" + c.ID,
		Scope: "assessment", Trigger: e.trigger, Message: e.message,
	}
	p.Details.Result, p.Details.Prior, p.Details.workspaceFields = resultOf(e.result, api), resultOf(e.prior, api), e.workspaceFields()
	return p
}

func resultOf(a *Assessment, api string) *assessmentResult {
	if a == nil {
		return nil
	}
	id := AssessmentPrefix + a.Run.ID
	return &assessmentResult{
		ID: id, URL: api + "assessment-results/" + id, Succeeded: a.Succeeded, CreatedAt: a.Run.EndedAt,
		Drifted: len(a.Drifted) > 0, ResourcesDrifted: len(a.Drifted), ResourcesUndrifted: a.Undrifted, AllChecksSucceeded: a.AllChecksSucceeded(),
		ChecksPassed: a.Checks.Passed, ChecksFailed: a.Checks.Failed, ChecksErrored: a.Checks.Errored, ChecksUnknown: a.Checks.Unknown,
	}
}
