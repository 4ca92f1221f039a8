package gate

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/checks/policy"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// evaluate runs a stage's policies, outside any transaction. If that fails on the last attempt, so does the stage.
func (s *Service) evaluate(ctx context.Context, stageID string, last bool) error {
	h, err := s.loadWithRun(ctx, stageID)
	if err != nil || h.PolicyStatus != Running {
		return err
	}
	var evaluation Evaluation
	var failure error
	if evaluation.Sets, failure = s.askPolicies(ctx, h); failure != nil {
		if !last && !fault.Invalid.Is(failure) {
			return failure
		}
		_, message := fault.Describe(failure)
		evaluation = Evaluation{Error: "The policies could not be evaluated: " + message + "."}
	}
	return errors.Join(failure, s.hold(ctx, auth.System, stageID, func(ctx context.Context, h stageInRun) error {
		if h.PolicyStatus != Running {
			return nil
		}
		if err := s.record(h.Stage, evaluation); err != nil {
			return err
		}
		return s.conclude(ctx, h)
	}))
}

func (s *Service) askPolicies(ctx context.Context, h stageInRun) ([]policy.SetOutcome, error) {
	input, err := s.input(ctx, h)
	if err != nil {
		return nil, err
	}
	hide, err := s.maskFunc(ctx, h.r)
	if err != nil {
		return nil, err
	}
	return s.Policies.Evaluate(ctx, h.w, input, hide)
}

func (s *Service) record(st *Stage, evaluation Evaluation) (err error) {
	st.Policies, st.PolicyStatus = evaluation, Passed
	if evaluation.Error != "" {
		st.PolicyStatus = Errored
	} else if slices.ContainsFunc(evaluation.Sets, policy.SetOutcome.Stops) {
		st.PolicyStatus = Failed
	}
	st.Sealed, err = store.SealJSON(s.DB.Vault, st.label(), evaluation)
	return err
}

// recordUnevaluated records that the policies gave no answer. That stops the run only if one of them is mandatory.
func (s *Service) recordUnevaluated(ctx context.Context, h stageInRun, reason string) error {
	sets, err := s.Policies.Unevaluated(ctx, h.w, reason)
	if err != nil {
		return err
	}
	return s.record(h.Stage, Evaluation{Sets: sets})
}

// runInput is input.run. It has the names that HCP Terraform gives its policies.
type runInput struct {
	ID           string         `json:"id"`
	CreatedAt    store.Time     `json:"created_at"`
	CreatedBy    string         `json:"created_by"`
	Message      string         `json:"message"`
	Destroy      bool           `json:"is_destroy"`
	Refresh      bool           `json:"refresh"`
	RefreshOnly  bool           `json:"refresh_only"`
	Replace      []string       `json:"replace_addrs"`
	Invoke       []string       `json:"invoke_action_addrs,omitempty"`
	Targets      []string       `json:"target_addrs"`
	Excludes     []string       `json:"exclude_addrs"`
	Speculative  bool           `json:"speculative"`
	Organization named          `json:"organization"`
	Project      named          `json:"project"`
	Workspace    workspaceInput `json:"workspace"`
}

type named struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
}

type workspaceInput struct {
	named
	CreatedAt        store.Time `json:"created_at"`
	Description      string     `json:"description"`
	ExecutionMode    string     `json:"execution_mode"`
	AutoApply        bool       `json:"auto_apply"`
	WorkingDirectory string     `json:"working_directory"`
	Tags             []string   `json:"tags"`
	TagBindings      []tagInput `json:"tag_bindings"`
}

type tagInput struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// input is the document that policies see.
func (s *Service) input(ctx context.Context, h stageInRun) ([]byte, error) {
	plan, err := s.Runs.Artifact(ctx, auth.System, h.RunID, run.JSONPlan)
	if fault.NotFound.Is(err) || err == nil && !json.Valid(plan) {
		return nil, fault.Invalid.Errorf("the run has left no plan in JSON")
	} else if err != nil {
		return nil, err
	}
	r, w, options := h.r, h.w, h.r.Options.V
	about := runInput{
		ID: r.ID, CreatedAt: r.CreatedAt, CreatedBy: r.CreatorName, Message: r.Message, Speculative: !r.Kind.Applies(),
		Destroy: options.Destroy, Refresh: !options.SkipRefresh && !options.RefreshChanged, RefreshOnly: options.RefreshOnly && len(options.Invoke) == 0, Invoke: options.Invoke,
		Replace: append([]string{}, options.Replace...), Targets: append([]string{}, options.Targets...), Excludes: append([]string{}, options.Excludes...),
		Organization: named{Name: w.Organization}, Project: named{ID: w.ProjectID},
		Workspace: workspaceInput{named{w.ID, w.Name}, w.CreatedAt, w.Description, w.ExecutionMode, w.AutoApply, w.WorkingDirectory, nil, []tagInput{}},
	}
	tags, inherited, err := workspace.Parents{Workspaces: s.Runs.Workspaces}.TagsOf(ctx, w.ID, w.ProjectID)
	if err := errors.Join(err, s.DB.Get(ctx, &about.Project.Name, `SELECT name FROM projects WHERE id = $1`, w.ProjectID)); err != nil {
		return nil, err
	}
	maps.Copy(tags, inherited)
	about.Workspace.Tags = tags.Keys()
	for _, key := range about.Workspace.Tags {
		about.Workspace.TagBindings = append(about.Workspace.TagBindings, tagInput{key, tags[key]})
	}
	return json.Marshal(struct {
		Plan json.RawMessage `json:"plan"`
		Run  runInput        `json:"run"`
	}{plan, about})
}
