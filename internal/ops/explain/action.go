package explain

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/fastcty"
	"loam/internal/engine/planeval"
	"loam/internal/lang/eval"
	"loam/internal/model/attrpath"
	"loam/internal/model/plan"
)

// explainAction says why the object as a whole is created, replaced, read or deleted.
func (o *object) explainAction() *Step {
	if o.actionStep != nil {
		return o.actionStep
	}
	s := o.at(nil).newStep("")
	action := o.Action()
	switch {
	case action == plan.Create:
		s.Text, s.Because = "is created", o.causesOfCreate()
	case action.IsReplace():
		s.Text, s.Because = "is replaced", o.causesOfReplace()
	case action == plan.Delete:
		s.Text, s.Because = "is destroyed", o.causesOfDelete()
	case action == plan.Forget:
		s.Text, s.Because = forgotten, o.causesOfDelete()
	case action == plan.Read:
		s.Text, s.Because = "is read only during the apply", o.causesOfLateRead()
	case o.IsGone():
		s = o.causesOfLoss()[0]
	default:
		s.Text, s.Cause = "is a data source that is read for the first time", DataSource
	}
	o.actionStep = s
	return s
}

func (o *object) causesOfDelete() []*Step {
	if o.e.plan.Mode == plan.Destroy {
		return []*Step{destroyFlag()}
	}
	if o.Block == nil {
		return []*Step{o.removedBlock()}
	}
	for _, site := range o.Site().FromRoot() {
		if site.Repetition.KeyKind() != site.Each.Key.Kind {
			return []*Step{edited("the use of count or for_each", site.Block.Declaration().Range)}
		}
		if site.Repetition.Expr() == nil {
			continue
		}
		if _, stays := o.e.planned.Instances(site)[site.Each.Key]; !stays {
			if steps := conclude(o.e.changedInstances(site, o.lastApply()), o.lastApply()); len(steps) > 0 {
				return steps
			}
			break
		}
	}
	return []*Step{{Text: "an earlier run left it in the state, though the configuration has no such instance", Range: o.Block.Range, Cause: EarlierRun}}
}

func destroyFlag() *Step { return &Step{Text: "the -destroy flag asks for it", Cause: Flag} }

// removedBlock is the root cause for an object whose block is no longer in the configuration.
func (o *object) removedBlock() *Step {
	s := &Step{Text: "its block " + removedBlockText, Cause: Edit}
	if o.Change.Moved() {
		s.Text = "it was moved here from " + o.Change.Previous.String() + ", but this address is not in the configuration"
	}
	if module := o.Addr.Module.Module(); o.e.program.Modules[module] == nil {
		s.Text = string(module) + " " + removedBlockText
	}
	return s
}

func (o *object) causesOfReplace() (steps []*Step) {
	block := o.at(nil).place()
	if o.Change.Reason == plan.ReplaceTainted {
		steps = append(steps, &Step{Text: "it is tainted, by the taint command or by a creation that failed", Range: block, Cause: Taint})
	}
	if slices.Contains(o.e.plan.Replace, o.Addr) {
		steps = append(steps, &Step{Text: "the -replace flag asks for it", Range: block, Cause: Flag})
	}
	if o.Change.Reason == plan.ReplaceByTriggers {
		record := o.e.plan.Prior.Objects[o.Addr.Current()]
		for _, trigger := range o.Block.Triggers {
			steps = append(steps, o.explainTrigger(trigger)...)
			if record != nil && slices.Contains(record.OwedTriggers, trigger.Resource.String()) {
				steps = append(steps, &Step{
					Text: "an earlier apply changed " + trigger.Resource.String() + " without this replacement", Range: trigger.Range, Cause: OwedTrigger,
				})
			}
		}
	}
	var undecided []*Step
	for _, forcing := range o.Change.ReplacePaths {
		for _, path := range attrpath.Differences(o.Prior(), o.Planned(), forcing) {
			if a := o.at(path); len(a.ownCauses()) > 0 {
				steps = append(steps, a.explain(false))
			}
		}
		undecided = append(undecided, o.at(forcing[:min(1, len(forcing))]).newStep("forces replacement"))
	}
	if len(steps) > 0 {
		return distinct(steps)
	}
	// The provider has made up the value that forces the replacement, perhaps from other arguments.
	for _, s := range undecided {
		s.Text += ", as the provider decides"
		o.blameProvider(s)
	}
	return distinct(undecided)
}

// explainTrigger explains an entry of replace_triggered_by, if it fires.
func (o *object) explainTrigger(trigger eval.Trigger) []*Step {
	e := o.e
	keyValue := func(key hcl.Expression) cty.Value { // A key can use only count and each.
		value, _ := key.Value(e.planned.Context(o.Site(), nil))
		return value
	}
	var path cty.Path
	for _, step := range trigger.Path {
		path = append(path, cty.IndexStep{Key: keyValue(step.Key)})
	}
	resource := addr.AbsResource{Module: o.Addr.Module, Resource: trigger.Resource}
	sources := e.index.ByResource[resource]
	about := question{topic: aboutTrigger, module: o.Addr.Module, node: trigger.Source, path: attrpath.Key(path)}
	if trigger.Key != nil {
		about.key, _ = addr.KeyOf(keyValue(trigger.Key))
		sources = []*planeval.Object{e.index.Objects[resource.Instance(about.key)]}
	}
	because := e.cached(about, func() (steps []*Step) {
		for _, source := range sources {
			if source != nil {
				steps = append(steps, e.object(source).triggeringChanges(path)...)
			}
		}
		return grouped(resource.String(), trigger.Source.Range, steps)
	})
	if len(because) == 0 {
		return nil
	}
	return []*Step{{Text: "replace_triggered_by fires", Range: trigger.Range, Because: because}}
}

// triggeringChanges explains the changes of the object that fire a trigger on a path.
func (o *object) triggeringChanges(path cty.Path) (steps []*Step) {
	action := o.Action()
	fires := action == plan.Update || action.IsReplace() || action == plan.Create && o.IsGone()
	if !fires {
		return nil
	}
	if len(path) == 0 || o.IsGone() {
		return []*Step{o.explain()}
	}
	for _, changed := range attrpath.Differences(o.Prior(), o.Planned(), path) {
		steps = append(steps, o.at(changed).explain(false))
	}
	return steps
}

// causesOfLateRead explains a data source that waits for the apply.
func (o *object) causesOfLateRead() (steps []*Step) {
	block := o.at(nil).place()
	switch o.Change.Reason {
	case plan.ReadInCheck:
		return []*Step{{Text: "a check block reads its data source again after every apply", Range: block, Cause: DataSource}}
	case plan.ReadConfigUnknown:
		for _, name := range slices.Sorted(maps.Keys(o.Block.Schema.Type().AttributeTypes())) {
			if a := o.at(cty.GetAttrPath(name)); !fastcty.IsWhollyKnown(a.configured()) {
				s := a.newStep("is known only after apply")
				s.Because = facts(o.traceBlock(query{path: a.path, since: o.lastApply(), secret: true}))
				if len(s.Because) == 0 {
					s.Cause = DataSource
				}
				steps = append(steps, s)
			}
		}
		return steps
	default:
		if steps := o.upstreamChanges(nil, false); len(steps) > 0 {
			return steps
		}
		return []*Step{{Text: "it depends on something with a pending change", Range: block, Because: o.e.pendingChanges(o.Block)}}
	}
}

// pendingChanges explains the changes of the nearest resources that a node needs.
func (e *Explainer) pendingChanges(node eval.Node) []*Step {
	return e.cached(question{topic: aboutDependencies, node: node}, func() (steps []*Step) {
		for _, needed := range e.program.Needs(node) {
			switch needed := needed.(type) {
			case *eval.Resource:
				for _, o := range e.index.ByBlock[needed.Addr] {
					if o.Action() != plan.NoOp {
						steps = append(steps, e.object(o).explain())
					}
				}
			case *eval.Provider:
			default:
				steps = append(steps, e.pendingChanges(needed)...)
			}
		}
		return distinct(steps)
	})
}
