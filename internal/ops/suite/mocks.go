package suite

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/lang/config"
)

// mocks is the providers and overrides that a test file gives to one run.
type mocks struct {
	// providers holds the blocks of the test file that the module gets, by its names for them.
	providers map[config.ProviderName]*config.TestProvider
	// mocked holds the mock_provider blocks among them.
	mocked map[addr.ProviderConfig]*config.Mock
	// overrides holds the run's blocks, and then the file's.
	overrides config.Overrides
	faults    hcl.Diagnostics
}

func mocksOf(file *config.TestFile, block *config.TestRun) mocks {
	m := mocks{mocked: map[addr.ProviderConfig]*config.Mock{}, overrides: slices.Concat(block.Overrides, file.Overrides)}
	m.providers, m.faults = passedProviders(file, block)
	for name, given := range m.providers {
		if given.Mock != nil {
			m.mocked[addr.ProviderConfig{Provider: block.Tree.ProviderSource(name.Name), Alias: name.Alias}] = given.Mock
		}
	}
	return m
}

func passedProviders(file *config.TestFile, block *config.TestRun) (passed map[config.ProviderName]*config.TestProvider, diags hcl.Diagnostics) {
	if block.Providers == nil {
		return file.Providers, nil
	}
	passed = map[config.ProviderName]*config.TestProvider{}
	for name, ref := range block.Providers {
		switch given := file.Providers[ref.ProviderName]; {
		case given == nil:
			diags = append(diags, diag.Errorf(ref.Range, "Missing provider definition",
				"This file has no provider or mock_provider block for %s.", ref.ProviderName)...)
		case ref.Key != nil:
			diags = append(diags, diag.Errorf(ref.Range, "Unexpected provider instance key",
				"A run passes a whole block, with all its instances. Remove the key.")...)
		default:
			passed[name] = given
		}
	}
	return passed, diags
}

// providerBlocks is copies of the file's blocks, under the module's names for them.
func (m mocks) providerBlocks() map[config.ProviderName]*config.Provider {
	blocks := map[config.ProviderName]*config.Provider{}
	for name, given := range m.providers {
		blocks[name] = new(*given.Provider)
		blocks[name].ProviderName = name
	}
	return blocks
}

// sourceOfValues decides whether an instance is mocked, and returns the block that gives its values, if any.
// The nearest block wins whole: the run's or file's override, then the mock provider's, then its defaults for the type.
func (m mocks) sourceOfValues(of addr.ProviderConfig, instance addr.Target) (_ *config.Override, mocked bool) {
	if o := m.overrides.For(instance); o != nil {
		return o, true
	}
	mock := m.mocked[of]
	if mock == nil {
		return nil, false
	}
	if o := mock.Overrides.For(instance); o != nil {
		return o, true
	}
	return mock.Defaults[addr.Resource{Mode: instance.Resource.Mode, Type: instance.Resource.Type}], true
}

// blocksFor lists the blocks that could give values to something in a module.
func (m mocks) blocksFor(tree *config.Tree) config.Overrides {
	types := map[addr.Resource]bool{}
	for module := range tree.All() {
		for name := range module.Resources {
			types[addr.Resource{Mode: name.Mode, Type: name.Type}] = true
		}
	}
	var defaults config.Overrides
	targeted := slices.Clone(m.overrides)
	for _, mock := range m.mocked {
		targeted = append(targeted, mock.Overrides...)
		for kind, o := range mock.Defaults {
			if types[kind] {
				defaults = append(defaults, o)
			}
		}
	}
	return append(defaults, slices.DeleteFunc(targeted, func(o *config.Override) bool { return !declares(tree, o.Target) })...)
}

func declares(tree *config.Tree, target addr.Target) bool {
	module := tree.Find(target.Module.Module())
	return module != nil && (target.IsModule() || module.Resources[target.Resource] != nil)
}

// wholeModule stands for all the instances of a module, which only a target without keys covers.
func wholeModule(path addr.Module) addr.Target { return addr.Target{Module: addr.ModuleInstance(path)} }
