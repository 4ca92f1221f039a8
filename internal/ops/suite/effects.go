package suite

import (
	"slices"

	"loam/internal/base/addr"
	"loam/internal/lang/config"
)

// effects is what a run's module can do outside its state.
type effects struct {
	// reads is set if a plan asks a real provider for data, which can run a program or write a file.
	reads bool
	// writes is set if an apply can change anything.
	writes bool
	// realBlocks lists the blocks that read or write.
	realBlocks []addr.ConfigResource
}

func (b *blockRun) needsToRunAlone() bool { return b.reads || b.appliesForReal() }

func (b *blockRun) appliesForReal() bool { return b.writes && !b.block.PlanOnly }

// findEffects counts a block as real unless all its instances are mocked.
func (m mocks) findEffects(tree *config.Tree) (found effects) {
	tree = tree.Edited(func(path addr.Module, module *config.Module) {
		if path == addr.Root {
			module.Providers = overlay(module.Providers, m.providerBlocks())
		} else if m.overrides.For(wholeModule(path)) != nil {
			emptyModule(module)
		}
	})
	for module := range tree.All() {
		for _, removed := range module.Removed {
			found.writes = found.writes || len(removed.Provisioners) > 0
		}
		for name, block := range module.Resources {
			binding, diags := module.Bind(block.Provider)
			_, mocked := m.sourceOfValues(binding.ProviderConfig, addr.Target{Module: addr.ModuleInstance(module.Path), Resource: name})
			isReal := diags.HasErrors() || !mocked && !livesInState(binding.Provider, name)
			changes := name.Mode == addr.Managed || name.Mode == addr.Action
			found.reads = found.reads || isReal && !changes
			found.writes = found.writes || isReal && changes || len(block.Provisioners) > 0
			if isReal || len(block.Provisioners) > 0 {
				found.realBlocks = append(found.realBlocks, addr.ConfigResource{Module: module.Path, Resource: name})
			}
		}
	}
	slices.SortFunc(found.realBlocks, addr.ConfigResource.Compare)
	return found
}

// livesInState reports whether a resource is known to exist only in the state, and to read nothing that a test could change.
func livesInState(source addr.Provider, r addr.Resource) bool {
	if slices.Contains([]string{"terraform_remote_state", "time_sleep", "tls_certificate"}, r.Type) {
		return false
	}
	return isLocalProvider(source)
}

func isLocalProvider(source addr.Provider) bool {
	return source == addr.Builtin || source.Namespace == "hashicorp" && slices.Contains([]string{"null", "random", "time", "tls"}, source.Type)
}
