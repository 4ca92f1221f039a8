package suite

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/mark"
	"loam/internal/engine"
	"loam/internal/lang/config"
	"loam/internal/model/state"
	"loam/internal/provider"
)

// givenValues holds the object that each block of mock values gives. It is cty.NilVal for a block without one.
type givenValues map[*config.Override]cty.Value

// AsTested is a module as a test may run it: as a root module that can have ephemeral outputs.
func AsTested(tree *config.Tree) *config.Tree {
	return tree.Edited(func(path addr.Module, m *config.Module) {
		if path == addr.Root {
			m.Test.EphemeralOutput = func(string, cty.Value) {}
		}
	})
}

// prepareEngine makes the engine for the run's module, with the test's variables, providers and overrides in place.
func (t *attempt) prepareEngine() hcl.Diagnostics {
	inputs, diags := t.variables.inputs()
	if diags.HasErrors() {
		return diags
	}
	given, more := t.evaluateMockValues()
	if diags = append(diags, more...); diags.HasErrors() {
		return diags
	}
	t.engine = new(t.runner.Engine)
	t.engine.Mocks = t.engineMocks(given)
	t.engine.Providers = t.factories(t.engine.Mocks)
	t.engine.Config = t.block.Tree.Edited(func(path addr.Module, m *config.Module) {
		m.Imports = slices.DeleteFunc(slices.Clone(m.Imports), func(block *config.Import) bool { return t.isOverridden(path, block.To.Module) })
		if t.isRehearsal {
			dropProvisioners(m)
		}
		if path != addr.Root {
			diags = append(diags, t.overrideModule(path, m, given)...)
			return
		}
		m.Providers = overlay(m.Providers, t.boundProviders())
		m.Test.EphemeralOutput = func(name string, value cty.Value) { t.ephemeral.Store(name, value) }
		t.passInputs(m, inputs)
	})
	return diags
}

// overlay is a new map with the entries of both, in which those of top win.
func overlay[K comparable, V any](bottom, top map[K]V) map[K]V {
	both := make(map[K]V, len(bottom)+len(top))
	maps.Copy(both, bottom)
	maps.Copy(both, top)
	return both
}

// passInputs takes the marks off the inputs. In Terraform, a sensitive value makes its variable sensitive.
func (t *attempt) passInputs(root *config.Module, inputs config.Inputs) {
	root.Variables = maps.Clone(root.Variables)
	for name, input := range inputs {
		t.hasSensitiveInput = t.hasSensitiveInput || input.Value.HasMark(mark.Sensitive)
		if t.dialect == config.Terraform && input.Value.HasMark(mark.Sensitive) {
			root.Variables[name] = new(*root.Variables[name])
			root.Variables[name].Sensitive = true
		}
		input.Value = t.withoutMarks(input.Value)
		inputs[name] = input
	}
	t.inputs = inputs
}

// withoutMarks also has the secrets of a value hidden, wherever they turn up.
func (t *attempt) withoutMarks(value cty.Value) cty.Value {
	plain, sensitive, ephemeral := mark.Split(value)
	if secrets := slices.Concat(sensitive, ephemeral); len(secrets) > 0 && t.engine.Secrets != nil {
		t.engine.Secrets.RegisterSecrets(plain, secrets)
	}
	return plain
}

func (t *attempt) boundProviders() map[config.ProviderName]*config.Provider {
	names, blocks := testNames{t.variables}, t.providerBlocks()
	for _, block := range blocks {
		block.Body = boundBody{block.Body, names}
		if block.ForEach != nil {
			block.ForEach = names.bind(block.ForEach)
		}
	}
	return blocks
}

func (t *attempt) evaluateMockValues() (given givenValues, diags hcl.Diagnostics) {
	given = givenValues{}
	for _, o := range t.blocksFor(t.block.Tree) {
		if o.Values == nil {
			continue
		}
		ctx, more := t.variables.context(o.Values.Variables(), t.variables.inRun)
		if !more.HasErrors() {
			given[o], more = evaluateKnown(o.Values, ctx)
		}
		if !more.HasErrors() && !isKeyed(given[o]) {
			more = diag.Errorf(o.Values.Range(), "Object expected", "Write { NAME = VALUE }.")
		}
		diags = append(diags, more...)
	}
	return given, diags
}

func (t *attempt) engineMocks(given givenValues) engine.Mocks {
	unconfigured, plain := map[addr.ProviderConfig]bool{}, givenValues{}
	for at := range t.mocked {
		unconfigured[at] = true
	}
	for o, value := range given {
		plain[o] = t.withoutMarks(value)
	}
	standIn := func(running provider.Provider, of addr.ProviderConfig, user addr.Instance) provider.Provider {
		t.noteMatches(targetOf(user))
		o, mocked := t.sourceOfValues(of, targetOf(user))
		if !mocked && (!t.isRehearsal || livesInState(of.Provider, user.Resource)) {
			return running
		}
		mock := &mockProvider{Provider: running, typeName: user.Type, dialect: t.dialect, seed: user.String()}
		if user.Mode == addr.Managed { // A replacement differs from the object that it replaces.
			mock.seed += " " + t.block.Name
		}
		if shape := t.runner.Schemas.Resource(of.Provider, user.Resource); shape != nil { // The engine makes no call for a type that the provider lacks.
			mock.shape = shape.Block
		}
		switch {
		case !mocked: // Terraform's mocks are the more like real objects.
			mock.dialect = config.Terraform
		case o != nil:
			mock.mockValues = mockValues{plain[o], o.DuringPlan, o.Range}
		default:
			mock.duringPlan = t.mocked[of].DuringPlan
		}
		return mock
	}
	return engine.Mocks{Unconfigured: unconfigured, StandIn: standIn}
}

func targetOf(i addr.Instance) addr.Target {
	return addr.Target{Module: i.Module, Resource: i.Resource, Key: i.Key}
}

// warnOfNewlyMocked names the real objects that this run hands to a mock, which only pretends to destroy them.
func (t *attempt) warnOfNewlyMocked(start *state.State) (diags hcl.Diagnostics) {
	earlier := t.states.get(t.block.StateKey)
	for _, at := range start.Addresses() {
		of := start.Objects[at].Provider.ProviderConfig
		_, mocked := t.sourceOfValues(of, targetOf(at.Instance))
		_, wasMocked := earlier.last.sourceOfValues(of, targetOf(at.Instance))
		if at.Mode == addr.Managed && mocked && !wasMocked && earlier.real {
			diags = append(diags, diag.Warningf(t.block.Range, "Real object is now mocked",
				"An earlier run really created %s, and this one mocks it, so it may never be destroyed. Mock it in every run, or in none.", at)...)
		}
	}
	return diags
}
