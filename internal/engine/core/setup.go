// Package core is what validating, planning and applying share. A Session is one run: its compiled
// program, its provider processes and its limit of parallelism. A Walk is one pass over the program,
// with a table of values and configured providers. An Instance is one resource instance in a walk.
//
// Every function returns its diagnostics. Work has failed if they hold an error.
package core

import (
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/environ"
	"loam/internal/base/machine"
	"loam/internal/base/pace"
	"loam/internal/lang/config"
	"loam/internal/model/event"
	"loam/internal/model/plan"
	"loam/internal/model/rule"
	"loam/internal/model/schema"
	"loam/internal/provider"
)

// DefaultParallelism is how many provider operations run at once, unless told otherwise.
const DefaultParallelism = pace.Base

// ProviderMegabytes is how much memory the processes of providers may take: half of what the machine or the container has.
func ProviderMegabytes() int { return machine.Megabytes() / 2 }

// Setup is a configuration, with all that is needed to work on it.
type Setup struct {
	Config *config.Tree
	// Rules are those of loam.hcl.
	Rules rule.Set
	// Providers must cover the configuration and the state, the built-in provider included.
	Providers provider.Factories
	// Env is the folder and the variables with which files are read and provisioners run.
	Env       environ.Env
	Workspace string
	// Cwd is path.cwd: the folder in which the command began, before any -chdir.
	Cwd string
	// Parallelism bounds all provider operations together. At zero that is DefaultParallelism, but reads of stored objects find their own pace.
	Parallelism int
	// Pace, unless it is nil, is shared with the sessions that may call the same cloud at the same time.
	Pace *pace.Shared
	// Applies is set for an apply, in which no call is paced.
	Applies bool
	// Megabytes bounds the memory of the providers' processes. At zero, that is ProviderMegabytes.
	Megabytes int
	// OnDemand starts no provider ahead of need.
	OnDemand bool
	// Events and Secrets may be nil.
	Events  event.Sink
	Secrets Secrets
	Mocks   Mocks
}

// Secrets is told of each secret before anything could show it, so that output and logs can hide it.
// Its methods are called from several goroutines at once.
type Secrets interface {
	// RegisterSecrets is given each value that a provider may see, and so may repeat, with the paths of its secrets.
	RegisterSecrets(value cty.Value, paths []cty.Path)
	// RegisterObject is given each object, in which a provider may have copied a secret to an attribute that is not sensitive.
	RegisterObject(schemas schema.Set, r addr.Resource, value plan.Value)
	// RegisterUnmarked is given each secret that cannot carry a mark, such as a sensitive import id.
	RegisterUnmarked(secret cty.Value)
}

// Mocks lets a module test answer in place of providers. The zero Mocks changes nothing.
type Mocks struct {
	// Unconfigured holds the provider configurations that are started but never configured.
	Unconfigured map[addr.ProviderConfig]bool
	// StandIn returns the provider that serves a resource, which may be the running one.
	StandIn func(running provider.Provider, of addr.ProviderConfig, user addr.Instance) provider.Provider
}
