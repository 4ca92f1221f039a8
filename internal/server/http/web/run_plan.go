package web

import (
	"cmp"
	"strconv"

	"loam/internal/model/plan"
	"loam/internal/server/base/fault"
	"loam/internal/server/run"
	"loam/internal/ui/diff"
	"loam/internal/ui/jsonout"
)

// planView is a plan without the values of its changes, which are loaded one at a time.
type planView struct {
	changeList
	changes                 []*plan.Change
	Outputs, Twins, Actions []span
	Invocations             int
	// Drifted counts the objects that have changed outside.
	Drifted int
	// Picture is nil if no change depends on another.
	Picture *figure
}

// readPlan reads the redacted plan, which is the only form of one that pages ever touch.
func readPlan(v *visit, runID string, wanted func(position int) bool) (*plan.Plan, error) {
	data, err := v.site.Runs.Artifact(v, v.who, runID, run.RedactedPlan)
	if err != nil {
		return nil, err
	}
	p, diags := jsonout.SkimRedactedPlan(data, wanted)
	if diags.HasErrors() {
		return nil, fault.Invalid.Errorf("the plan cannot be shown: %s", diags[0].Detail)
	}
	return p, nil
}

// optionalArtifact is an artifact that a plan can do without.
func optionalArtifact(v *visit, runID string, name run.ArtifactName) ([]byte, error) {
	data, err := v.site.Runs.Artifact(v, v.who, runID, name)
	return data, fault.NotFound.Ignore(err)
}

func (s *runPages) viewPlan(v *visit, r *run.Run) (*planView, error) {
	p, planErr := readPlan(v, r.ID, func(int) bool { return false })
	why, whyErr := optionalArtifact(v, r.ID, run.Why)
	outline, outlineErr := optionalArtifact(v, r.ID, run.Outline)
	if err := cmp.Or(planErr, whyErr, outlineErr); err != nil {
		return nil, err
	}
	causes := readCauses(why)
	changes := v.foldChanges(p.Changes, func(position int, c *plan.Change) changeRow {
		if !diff.IsShown(c) {
			return changeRow{}
		}
		return changeRow{Verb: diff.Verb(c), Hint: causes.Hint(c.Addr.String()), Link: "/runs/" + r.ID + "/changes/" + strconv.Itoa(position)}
	})
	pieces := diff.OfRedacted(p, drawing)
	return &planView{
		changes, p.Changes, spansOf(pieces.Outputs()), spansOf(pieces.Twins()), spansOf(pieces.Actions()), len(p.Invocations), len(p.Drift), drawOutline(outline),
	}, nil
}

func (s *runPages) showPlannedChange(v *visit, page *runPage) error {
	wanted := v.position()
	p, planErr := readPlan(v, page.ID, func(position int) bool { return position == wanted })
	why, whyErr := optionalArtifact(v, page.ID, run.Why)
	if err := cmp.Or(planErr, whyErr); err != nil {
		return err
	}
	c, err := v.changeIn(p)
	if err != nil {
		return err
	}
	detail := changeDetail{Verb: diff.Verb(c), Back: page.Path, Why: readCauses(why).of(c)}
	detail.Diff, detail.Full = v.drawAsAsked(func(opts diff.Options) string { return diff.OfRedacted(p, opts).Change(c) })
	return v.showChange(c, detail)
}

func (s *runPages) showPlannedDrift(v *visit, page *runPage) error {
	p, err := readPlan(v, page.ID, func(int) bool { return true })
	if err != nil {
		return err
	}
	p.Mode = plan.RefreshOnly // which draws all drift, and not only what the changes refer to
	detail := changeDetail{Verb: "drift", Address: "Changes made outside Loam", Back: page.Path}
	detail.Diff, detail.Full = v.drawAsAsked(func(opts diff.Options) string { return diff.OfRedacted(p, opts).Drift() })
	return v.show("change", detail.Address, detail)
}
