package gate

import (
	"context"
	"encoding/json"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/policy"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
)

const (
	tokenPurpose   = "run task"
	maxMessage     = 2000
	maxFindingBody = 5 << 20
)

var signature = outbound.Signature{Header: "X-TFC-Task-Signature", Always: true}

// request is what a task is sent, in version 1 of HCP Terraform's format.
type request struct {
	Version      int             `json:"payload_version"`
	Stage        run.Stage       `json:"stage"`
	Token        string          `json:"access_token"`
	Capabilities map[string]bool `json:"capabilities"`

	ResultID    string       `json:"task_result_id"`
	Level       policy.Level `json:"task_result_enforcement_level"`
	CallbackURL string       `json:"task_result_callback_url"`

	ConfigurationID  string `json:"configuration_version_id"`
	ConfigurationURL string `json:"configuration_version_download_url"`
	PlanURL          string `json:"plan_json_api_url,omitempty"`

	RunID       string     `json:"run_id"`
	RunURL      string     `json:"run_app_url"`
	CreatedAt   store.Time `json:"run_created_at"`
	CreatedBy   string     `json:"run_created_by"`
	Message     string     `json:"run_message"`
	Speculative bool       `json:"is_speculative"`

	Organization     string `json:"organization_name"`
	WorkspaceID      string `json:"workspace_id"`
	WorkspaceName    string `json:"workspace_name"`
	WorkspaceURL     string `json:"workspace_app_url"`
	WorkingDirectory string `json:"workspace_working_directory"`

	// These are null unless the run has a commit, and the last unless that has a pull request.
	Repository  *string `json:"vcs_repo_url"`
	Branch      *string `json:"vcs_branch"`
	Commit      *string `json:"vcs_commit_url"`
	PullRequest *string `json:"vcs_pull_request_url"`
}

func (s *Service) request(h stageInRun, result *Result) ([]byte, error) {
	w, r, origin := h.w, h.r, s.URL.String()
	own := origin + "/api/v2/task-results/" + result.ID
	q := request{
		Version: 1, Stage: h.At, Token: s.DB.Sign(tokenPurpose, result.ID, silences*s.TaskSilence), Capabilities: map[string]bool{"outcomes": true},
		ResultID: result.ID, Level: result.Level, CallbackURL: own + "/callback",
		ConfigurationID: r.ConfigurationID, ConfigurationURL: own + "/configuration",
		RunID: r.ID, RunURL: origin + r.Path(w), CreatedAt: r.CreatedAt, CreatedBy: r.CreatorName, Message: r.Message, Speculative: !r.Kind.Applies(),
		Organization: w.Organization, WorkspaceID: w.ID, WorkspaceName: w.Name, WorkspaceURL: origin + w.Path(), WorkingDirectory: w.WorkingDirectory,
	}
	if from := r.Origin.V; from.Commit != "" {
		q.Repository, q.Branch, q.Commit = &from.RepositoryURL, &from.Branch, &from.CommitURL
		if from.Request != 0 {
			q.PullRequest = &from.RequestURL
		}
	}
	if h.At != run.PrePlan {
		q.PlanURL = own + "/plan-json"
	}
	return json.Marshal(q)
}

// running returns a result that still waits for its task, or nil.
func (st *Stage) running(id string) *Result {
	if i := slices.IndexFunc(st.Tasks, func(t *Result) bool { return t.ID == id && t.Status == Running }); i >= 0 {
		return st.Tasks[i]
	}
	return nil
}

// ask sends a task its request. The task may report even before it answers that.
func (s *Service) ask(ctx context.Context, job askJob, last bool) error {
	h, err := s.loadWithRun(ctx, job.StageID)
	if err != nil || h.running(job.ResultID) == nil {
		return err
	}
	result := h.running(job.ResultID)
	t, err := s.Tasks.Get(ctx, auth.System, result.TaskID)
	if fault.NotFound.Is(err) {
		return s.settle(ctx, result, Report{Status: Errored, Message: "The task has been deleted."})
	} else if err != nil {
		return err
	}
	body, err := s.request(h, result)
	if err != nil {
		return err
	}
	_, err = s.Outbound.Post(ctx, t.Webhook, signature, body)
	if err == nil || outbound.MayPass(err) && !last {
		return err
	}
	return s.settle(ctx, result, Report{Status: Errored, Message: "The task could not be asked: " + err.Error() + "."})
}

// Access is what a task's token opens: its own result, and its run's plan and configuration.
type Access struct {
	service *Service
	result  *Result
}

// Admit checks the token that a task was sent for a result.
func (s *Service) Admit(ctx context.Context, token, resultID string) (*Access, error) {
	if id, err := s.DB.Verify(tokenPurpose, token); err != nil || id != resultID {
		return nil, auth.ErrAnonymous
	}
	result, err := s.Result(ctx, auth.System, resultID)
	return &Access{s, result}, err
}

func (a *Access) ended() error {
	return fault.Conflict.Errorf("this task's result is final: its status is %s", a.result.Status)
}

func (a *Access) run(ctx context.Context) (*run.Run, error) {
	if a.result.Status != Running {
		return nil, a.ended()
	}
	h, err := a.service.loadWithRun(ctx, a.result.StageID)
	return h.r, err
}

// Plan returns the run's plan in JSON, sensitive values included, until the result is final.
func (a *Access) Plan(ctx context.Context) ([]byte, error) {
	r, err := a.run(ctx)
	if err != nil {
		return nil, err
	}
	return a.service.Runs.Artifact(ctx, auth.System, r.ID, run.JSONPlan)
}

// Configuration returns the run's files, until the result is final.
func (a *Access) Configuration(ctx context.Context) ([]byte, error) {
	r, err := a.run(ctx)
	if err != nil {
		return nil, err
	}
	return a.service.Runs.Configurations.Archive(ctx, auth.System, r.ConfigurationID)
}

// Report is what a task says. The JSON names are those of the API.
type Report struct {
	Status   Status    `json:"status"`
	Message  string    `json:"message"`
	URL      string    `json:"url"`
	Findings []Finding `json:"-"`
}

func (r Report) check() error {
	if r.Status != Running && r.Status != Passed && r.Status != Failed {
		return fault.Invalid.Errorf("the status is %q, %q or %q", Running, Passed, Failed)
	}
	bad := func(url string) bool { return url != "" && !outbound.IsWebURL(url) }
	if bad(r.URL) || slices.ContainsFunc(r.Findings, func(f Finding) bool { return bad(f.URL) }) {
		return fault.Invalid.Errorf("a URL in a result must begin with http:// or https://")
	}
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return len(f.Body) > maxFindingBody }) {
		return fault.Invalid.Errorf("the body of an outcome has at most %d bytes", maxFindingBody)
	}
	return nil
}

// Report records progress or the result. A final one cannot be changed, but may be repeated, as after a lost answer.
func (a *Access) Report(ctx context.Context, report Report) error {
	switch err := report.check(); {
	case err != nil:
		return err
	case a.result.Status == Running:
		r, err := a.run(ctx)
		if err == nil {
			err = a.service.maskReport(ctx, r, &report)
		}
		if err != nil {
			return err
		}
		return a.service.settle(ctx, a.result, report)
	case a.result.Status != report.Status:
		return a.ended()
	}
	return nil
}

// settle does nothing if the result has become final meanwhile.
func (s *Service) settle(ctx context.Context, stale *Result, report Report) error {
	return s.hold(ctx, auth.System, stale.StageID, func(ctx context.Context, h stageInRun) error {
		result := h.running(stale.ID)
		if result == nil {
			return nil
		}
		result.Status, result.Message, result.URL = report.Status, outbound.Line(report.Message, maxMessage), outbound.Line(report.URL, len(report.URL))
		if len(report.Findings) > 0 {
			result.Findings.V = report.Findings
		}
		if err := s.saveResult(ctx, result); err != nil {
			return err
		}
		return s.conclude(ctx, h)
	})
}
