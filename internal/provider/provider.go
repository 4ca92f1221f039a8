// Package provider is the one interface behind which plugins and the built-in
// provider stand. Values that cross it carry no marks.
package provider

import (
	"context"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/model/schema"
)

// Factory is an installed provider. Its methods are safe for concurrent use.
type Factory interface {
	// Schema answers from a cache where it can, and otherwise starts a process
	// that the next Start takes over.
	Schema(ctx context.Context) (*schema.Provider, hcl.Diagnostics)
	// Start returns a provider that is not yet configured. The caller closes it.
	Start(ctx context.Context) (Provider, hcl.Diagnostics)
	// Close ends any process that no Start took over.
	Close()
}

// MegabytesOf estimates the memory of each process that a factory starts. It is zero unless the factory has a method Megabytes.
func MegabytesOf(f Factory) int {
	if sized, ok := f.(interface{ Megabytes() int }); ok {
		return sized.Megabytes()
	}
	return 0
}

// Measured is a Provider that can tell how much CPU time its process has used.
type Measured interface{ CPUTime() time.Duration }

// Crashed is the summary of the error of a call whose provider ended without an answer.
const Crashed = "Provider crashed"

// Factories holds the providers that a run may use.
type Factories map[addr.Provider]Factory

// Provider is one running provider. Its methods are safe for concurrent use.
// A diagnostic about one attribute has a diag.Attribute as its Extra.
type Provider interface {
	// ValidateConfig, ValidateResource and CallFunction work before Configure too.
	ValidateConfig(ctx context.Context, config cty.Value) hcl.Diagnostics
	ValidateResource(ctx context.Context, kind schema.TypeName, config cty.Value) hcl.Diagnostics
	CallFunction(ctx context.Context, name string, args []cty.Value) (cty.Value, error)
	// Functions lists what the provider offers once configured, which may be more than its schema has.
	Functions(ctx context.Context) (map[string]*schema.Function, hcl.Diagnostics)
	Configure(ctx context.Context, config cty.Value) hcl.Diagnostics

	// Upgrade brings a stored object and its identity to the current schema.
	Upgrade(ctx context.Context, stored Stored) (Object, hcl.Diagnostics)
	// Move converts an object that was stored as another type, or by another provider.
	Move(ctx context.Context, stored Stored, from addr.Provider, toType string) (Object, hcl.Diagnostics)
	// Import returns the objects with an id or, if that is empty, an identity.
	Import(ctx context.Context, typeName, id string, identity cty.Value) ([]Object, hcl.Diagnostics)
	// GenerateConfig proposes arguments for an existing object. It returns cty.NilVal if the provider cannot.
	GenerateConfig(ctx context.Context, object Object) (cty.Value, hcl.Diagnostics)
	// Read returns a null Value for an object that is gone.
	Read(ctx context.Context, prior Object, meta cty.Value) (Object, hcl.Diagnostics)
	// Plan takes a null Proposed as a delete, and answers that itself for a
	// provider that does not plan deletes.
	Plan(ctx context.Context, req PlanRequest) (Result, hcl.Diagnostics)
	// Apply may return an object beside errors. Its Value is cty.NilVal if no
	// answer came, so that nobody knows what the call did.
	Apply(ctx context.Context, req ApplyRequest) (Result, hcl.Diagnostics)

	ReadData(ctx context.Context, typeName string, config, meta cty.Value) (cty.Value, hcl.Diagnostics)

	Open(ctx context.Context, typeName string, config cty.Value) (cty.Value, Ephemeral, hcl.Diagnostics)
	Renew(ctx context.Context, opened Ephemeral) (Ephemeral, hcl.Diagnostics)
	Release(ctx context.Context, opened Ephemeral) hcl.Diagnostics

	// PlanAction lets the provider refuse an action before anything is changed.
	PlanAction(ctx context.Context, typeName string, config cty.Value) hcl.Diagnostics
	// Invoke runs an action, and passes on its messages. Answered is false if nobody knows how it ended.
	Invoke(ctx context.Context, typeName string, config cty.Value, progress func(message string)) (answered bool, _ hcl.Diagnostics)
	// List finds existing objects of a managed resource type.
	List(ctx context.Context, req ListRequest) ([]Found, hcl.Diagnostics)

	// Stop asks calls in progress to return soon, with what they have.
	Stop(ctx context.Context)
	// Close ends the process.
	Close()
}

// Object is a managed object as its provider sees it.
type Object struct {
	Type    string
	Value   cty.Value
	Private []byte
	// Identity is cty.NilVal where there is none.
	Identity cty.Value
}

// Stored is an object as state holds it, perhaps written under an older schema.
type Stored struct {
	Type    string
	Version uint64
	JSON    []byte
	// Flat stands in for JSON in states from before 2019.
	Flat            map[string]string
	Private         []byte
	Identity        []byte
	IdentityVersion uint64
}

// PlanRequest asks what a configuration would make of an object. Here and in
// every other call, Meta is cty.NilVal without a provider_meta block.
type PlanRequest struct {
	Prior                  Object
	Proposed, Config, Meta cty.Value
}

// ApplyRequest asks for a planned change. A null Planned.Value is a delete.
type ApplyRequest struct {
	Planned             Object
	Prior, Config, Meta cty.Value
}

// Result is the object after a change, as planned or as made.
type Result struct {
	Object
	// RequiresReplace is set only by Plan.
	RequiresReplace []cty.Path
	// Legacy is set by the old SDK, whose plans and results bend the rules.
	Legacy bool
}

// Ephemeral is an open ephemeral resource.
type Ephemeral struct {
	Type    string
	Private []byte
	// RenewAt is zero if it needs no renewal.
	RenewAt time.Time
}

// ListRequest asks for at most Limit objects.
type ListRequest struct {
	Type   string
	Config cty.Value
	Limit  int64
	// WithValues asks for the attributes of each object, besides its identity.
	WithValues bool
}

// Found is an object that List has found. Its Value is null unless that was asked for.
type Found struct {
	Object
	DisplayName string
}
