package run

import (
	"context"
	"slices"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/workspace"
)

// ErrNoConfiguration is the answer to a run that names no configuration, in a workspace that has none.
var ErrNoConfiguration = fault.Invalid.Errorf("the workspace has no configuration yet: apply one from the command line first")

// Baseline is what a run takes if it names no configuration.
type Baseline struct {
	Configuration *Configuration
	// Run is the latest that began to apply, however that ended. It is nil if none has: then Configuration is the last upload.
	Run *Run
	// IsHead is set for the HeadBaseline.
	IsHead bool
	// variables are those that were given with Run. They may be secret.
	variables []Variable
}

// VariableNames lists the variables that come with the configuration.
func (b *Baseline) VariableNames() []string { return namesOf(b.variables) }

// StartVersion is what the choice to start a run depends on: what it would apply, and whether anyone would be asked first.
func (b *Baseline) StartVersion(w *workspace.Workspace) store.Version {
	var lastApply string
	if b.Run != nil {
		lastApply = b.Run.ID
	}
	return store.VersionOf(b.Configuration.ID, lastApply, w.WorkingDirectory, w.AutoApply, w.RequiredApprovals)
}

// Baseline returns that of a workspace that the caller has already read with its rights checked, or ErrNoConfiguration.
func (s *Service) Baseline(ctx context.Context, w *workspace.Workspace) (*Baseline, error) {
	b := &Baseline{Configuration: &Configuration{}}
	err := s.DB.Get(ctx, b.Configuration, `SELECT * FROM configuration_versions WHERE workspace_id = $1 AND uploaded_at > 0
		AND NOT speculative AND (NOT provisional OR applied_at > 0) ORDER BY applied_at DESC, uploaded_at DESC LIMIT 1`, w.ID)
	switch {
	case fault.NotFound.Is(err):
		return nil, ErrNoConfiguration
	case err != nil || b.Configuration.AppliedAt == 0:
		return b, err
	}
	const adopted, latest = `SELECT * FROM runs WHERE workspace_id = $1 AND adopted_at > 0`, ` ORDER BY adopted_at DESC LIMIT 1`
	b.Run = &Run{}
	if err := s.DB.Get(ctx, b.Run, adopted+latest, w.ID); err != nil {
		return nil, err
	}
	// This is the same run, except in an upgraded database whose last apply failed and has kept no variables.
	var keeper Run
	err = s.DB.Get(ctx, &keeper, adopted+` AND EXISTS (SELECT 1 FROM run_artifacts WHERE run_id = runs.id AND name = $2)`+latest, w.ID, runVariables)
	if err == nil {
		b.variables, err = s.artifacts.variables(ctx, keeper.ID)
	}
	if fault.NotFound.Is(err) {
		return b, nil
	}
	return b, err
}

// useBaseline notes on a run where its configuration and variables come from. It returns the variables, among which the run's own win.
func (r *Run) useBaseline(b *Baseline, own []Variable) []Variable {
	r.ConfigurationID, r.Origin = b.Configuration.ID, b.Configuration.Origin
	if b.Run != nil {
		r.InheritedFrom = b.Run.ID
	}
	ownNames := namesOf(own)
	inherited := slices.DeleteFunc(slices.Clone(b.variables), func(v Variable) bool { return slices.Contains(ownNames, v.Key) })
	all := slices.Concat(inherited, own)
	r.VariableNames.V = namesOf(all)
	return all
}

// inherit gives a run that has named no configuration the baseline as it is when the run's turn comes. An older
// one would undo the applies for which the run has waited.
func (s *Service) inherit(ctx context.Context, w *workspace.Workspace, r *Run) error {
	if !r.Inherits {
		return nil
	}
	b, err := s.Baseline(ctx, w)
	if err != nil {
		return err
	}
	own, err := s.artifacts.variables(ctx, r.ID)
	if err != nil {
		return err
	}
	r.AutoApply = r.AutoApply && b.Configuration.isApproved()
	return s.artifacts.putVariables(ctx, r.ID, r.useBaseline(b, own))
}

// isApproved reports whether a user with the write right has uploaded or applied the configuration. Only then may a run that inherits it apply by itself.
func (c *Configuration) isApproved() bool { return c.ByWriter || c.AppliedAt != 0 }

// makeBaseline makes a run's configuration and variables the baseline. An apply becomes it as it begins, since whatever it goes on
// to create would be destroyed by an older configuration. A destroy does not, since its configuration may be empty.
func (s *Service) makeBaseline(ctx context.Context, r *Run) error {
	if r.Options.V.Destroy {
		return nil
	}
	var previous store.Time
	if err := s.DB.Get(ctx, &previous, `SELECT COALESCE(MAX(applied_at), 0) FROM configuration_versions WHERE workspace_id = $1`, r.WorkspaceID); err != nil {
		return err
	}
	r.AdoptedAt = max(store.Now(), previous+1) // Another server's clock may be ahead.
	if err := s.DB.Exec(ctx, `UPDATE configuration_versions SET applied_at = $1 WHERE id = $2`, r.AdoptedAt, r.ConfigurationID); err != nil {
		return err
	}
	return s.DB.Exec(ctx, `DELETE FROM run_artifacts WHERE name = $1 AND run_id <> $2
		AND run_id IN (SELECT id FROM runs WHERE workspace_id = $3 AND adopted_at > 0)`, runVariables, r.ID, r.WorkspaceID)
}

// makeBaselineIfUnchanged makes a baseline of an ending run whose plan has shown that a writer's whole configuration needs no change.
// A run by a user with only the plan right never becomes one, since later runs would apply its variables without approval.
// A run that is not the baseline does not keep its variables.
func (s *Service) makeBaselineIfUnchanged(ctx context.Context, r *Run, last Status) error {
	whole := len(r.Options.V.Targets)+len(r.Options.V.Excludes)+len(r.Options.V.Invoke) == 0 && !r.Options.V.RefreshOnly
	if last == PlannedAndFinished && r.Kind == Normal && r.ByWriter && whole {
		var c Configuration
		err := s.DB.Get(ctx, &c, `SELECT * FROM configuration_versions WHERE id = $1`, r.ConfigurationID)
		if err == nil && c.ByWriter {
			err = s.makeBaseline(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	if r.AdoptedAt != 0 {
		return nil
	}
	return s.artifacts.drop(ctx, r.ID, runVariables)
}

func namesOf(variables []Variable) []string {
	names := make([]string, len(variables))
	for i, v := range variables {
		names[i] = v.Key
	}
	slices.Sort(names)
	return names
}
