package planner

import (
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/engine/analysis"
	"loam/internal/engine/core"
	"loam/internal/engine/moves"
	"loam/internal/engine/rulecheck"
	"loam/internal/engine/schedule"
	"loam/internal/engine/validator"
	"loam/internal/lang/eval"
	"loam/internal/model/plan"
	"loam/internal/model/state"
)

// checkMovesAreSelected refuses a partial plan that would leave out an object that moves.
func checkMovesAreSelected(selection analysis.Selection, moved moves.Result) (diags hcl.Diagnostics) {
	if !selection.Partial() {
		return nil
	}
	for _, to := range slices.SortedFunc(maps.Keys(moved.From), addr.Instance.Compare) {
		if from := moved.From[to]; !selection.MatchesFlags(from) || !selection.MatchesFlags(to) {
			diags = append(diags, diag.Errorf(diag.Nowhere, "Moved resource instances excluded by targeting",
				"%s moves to %s, so the plan must include both addresses. Change the -target or -exclude options to cover them.", from, to)...)
		}
	}
	return diags
}

// checkMoves checks the moved blocks against the instances that a pass found, unless it has failed so far.
func checkMoves(p *pass, soFar hcl.Diagnostics) hcl.Diagnostics {
	if !p.succeeded(soFar) {
		return nil
	}
	declared := sync.OnceValue(p.declaredInstances)
	isDeclared := func(target addr.Target) bool { return declared()[target.Instance()] }
	return p.moved.Check(isDeclared, func(path addr.Module) (instances []addr.ModuleInstance) {
		if module := p.program.Modules[path]; module != nil {
			for _, scope := range p.walk.Table.Scopes(module) {
				instances = append(instances, scope.Addr)
			}
		}
		return instances
	})
}

// validateRest has the providers validate those planned resources that the pass did not validate.
func validateRest(p *pass, unvalidated func(*eval.Resource) bool) hcl.Diagnostics {
	var checks []validator.ProviderCheck
	for _, check := range p.providerChecks {
		r, ok := check.Node.(*eval.Resource)
		if ok && p.analysis.Selection.Nodes[r.ID] && p.nodes[r.ID].done && unvalidated(r) {
			checks = append(checks, check)
		}
	}
	return validator.AskProviders(p.session, checks)
}

// checkResult reports flags and rules that match nothing, and refuses changes that are protected or form a cycle, unless the plan has failed so far.
func checkResult(p *pass, result *plan.Plan, soFar hcl.Diagnostics) (diags hcl.Diagnostics) {
	if soFar.HasErrors() {
		return nil
	}
	if p.analysis.Selection.Partial() && len(result.Invoke) == 0 || len(result.Replace) > 0 {
		known := p.declaredInstances()
		for _, o := range p.prior.objects {
			known[o.at.Instance], known[o.previous] = true, true
		}
		diags = p.analysis.Selection.Warnings(p.program, result, known)
	}
	rules := p.session.Rules
	diags = slices.Concat(diags, rulecheck.Matches(rules, p.session.Config, result), rulecheck.Protection(rules, result, p.moved))
	diags = append(diags, rulecheck.Limits(rules, p.program, result.Stored)...)
	// Only deletes and actions can close a cycle. It is better to refuse now than after the plan was approved.
	if result.FirstDelete() != nil || len(result.Invocations) > 0 {
		_, more := schedule.Build(p.analysis, result)
		diags = append(diags, more...)
	}
	return diags
}

// checkDeletes points out where the deletes of a plan would hit another object, or not go as their blocks suggest.
func checkDeletes(p *pass, result *plan.Plan) hcl.Diagnostics {
	diags := checkDuplicates(p)
	warned := map[*eval.Resource]bool{}
	for _, change := range result.Changes {
		if !change.Action.Deletes() {
			continue
		}
		diags = append(diags, warnOfSkippedProvisioners(p.session, change, result.Prior.Objects[change.Addr])...)
		r := p.program.Resources[change.Addr.Config()]
		if change.Action != plan.CreateThenDelete || r.Config.CreateBeforeDestroyRange == nil || warned[r] {
			continue
		}
		if dependent := p.analysis.Resources[r.ID].ForcedBy; dependent != nil {
			warned[r] = true
			diags = append(diags, diag.Warningf(*r.Config.CreateBeforeDestroyRange, "create_before_destroy = false is overruled",
				"%s is created before its old object is destroyed, because %s depends on it and has create_before_destroy = true. "+
					"If the new object has the name of the old one, the create may fail, or the delete may remove it. "+
					"Give it a new name, or turn the setting off on the dependent.", r.Addr, dependent.Addr)...)
		}
	}
	return diags
}

func warnOfSkippedProvisioners(s *core.Session, change *plan.Change, record *state.Object) hcl.Diagnostics {
	provisioners, _ := s.DestroyProvisioners(change.Addr.Config())
	if len(provisioners) == 0 {
		return nil
	}
	var why string
	switch {
	case record != nil && record.Tainted:
		why = `it is tainted. To run them, use "loam untaint" first, and then -replace`
	case change.Addr.Deposed != "":
		why = "it is deposed"
	case change.Action == plan.CreateThenDelete:
		why = "create_before_destroy deposes it first. To run them, destroy it with -target before it is replaced"
	default:
		return nil
	}
	return diag.Warningf(provisioners[0].Config.Range, "Destroy provisioner will not run",
		"The object of %s is destroyed without running its destroy provisioners, because %s.", change.Addr, why)
}

// warnOfNearMisses points out the moved and removed blocks that seem to have missed an object that the plan destroys.
func warnOfNearMisses(p *pass, changes []*plan.Change) hcl.Diagnostics {
	var outcome moves.Outcome
	var undeclared []addr.Instance
	for _, change := range changes {
		at := change.Addr.Instance
		switch {
		case change.Action == plan.Create:
			outcome.Created = append(outcome.Created, at)
		case change.Action == plan.Delete && change.Addr.Deposed == "":
			outcome.Destroyed = append(outcome.Destroyed, at)
			if p.program.Resources[at.Config()] == nil {
				undeclared = append(undeclared, at)
			}
		}
	}
	return append(p.moved.NearMisses(outcome), p.session.Removals.NearMisses(slices.Collect(maps.Keys(p.prior.byBlock)), undeclared)...)
}
