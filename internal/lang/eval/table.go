package eval

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/environ"
	"loam/internal/base/fastcty"
	"loam/internal/lang/config"
	"loam/internal/lang/funcs"
	"loam/internal/lang/lint"
)

// Phase is the kind of run that fills a table.
type Phase uint8

// The phases.
const (
	// Validating gives each module and resource one instance, and leaves variables and resources unknown.
	Validating Phase = iota
	Planning
	Applying
	// Inspecting is for the console and for the assertions of tests.
	Inspecting
)

// Options is what a table needs besides the program.
type Options struct {
	Phase     Phase
	Workspace string
	// Env has the root module's folder, at which the paths of the file functions start.
	Env environ.Env
	// Cwd is path.cwd: the folder in which the command began, before any -chdir.
	Cwd string
	// PlanTime is what plantimestamp gives.
	PlanTime time.Time
	// Inputs holds the root variables. One that is missing, and has no default, is unknown when Inspecting.
	Inputs config.Inputs
	// AllowUnknown makes an unknown count, for_each or enabled no error: it gives no instances, and an unknown value.
	AllowUnknown bool
	// ConditionsWarn makes failed conditions of resources and outputs mere warnings.
	ConditionsWarn bool
	// Functions answers calls of providers' functions.
	Functions FunctionHost
}

// Table holds the values of one run. Each is written once, by its own node,
// and read only by nodes that the graph puts after it; so it needs no locks.
type Table struct {
	Options
	Checks *Checks
	// Files is nil unless the phase is Planning.
	Files *FileLog

	program *Program
	// numerals holds those of the program and of the inputs.
	numerals       lint.Numerals
	hidesVariables bool
	// converted holds, for a large value, what it has become in each *config.Variable that took it without a diagnostic.
	converted fastcty.Cache[*sync.Map]
	// scopes and functions are indexed by module.
	scopes    [][]*Scope
	functions []*hcl.EvalContext
	// instances counts those made so far, and excess is the block that made one too many.
	instances atomic.Int64
	excess    atomic.Pointer[hcl.Range]
}

// Scope is one instance of a module.
type Scope struct {
	Module *Module
	Addr   addr.ModuleInstance
	Parent *Scope
	// Instance is the instance of the call that made this scope.
	Instance Instance

	table *Table
	// values is indexed by slot.
	values []cty.Value
	calls  map[*Call]*expansion
}

// expansion is the instances of one module call in one scope.
type expansion struct {
	Instances
	scopes []*Scope
	// valuesByOutputs holds the call's value for each set of outputs that something refers to.
	mu              sync.Mutex
	valuesByOutputs map[string]cty.Value
}

// NewTable returns a table that holds nothing but the root scope.
func NewTable(program *Program, options Options) *Table {
	t := &Table{Options: options, program: program, scopes: make([][]*Scope, len(program.Modules))}
	t.Checks, t.numerals = newChecks(program), numeralsOf(program, options.Inputs)
	t.hidesVariables = hidesVariables(program, options.Phase)
	builtin := &hcl.EvalContext{Functions: funcs.Table(funcs.Options{
		Env:      options.Env,
		Planning: options.Phase == Validating || options.Phase == Planning,
		PlanTime: options.PlanTime,
		Console:  options.Phase == Inspecting,
	})}
	if options.Phase == Planning {
		t.Files = newFileLog(options.Env, builtin.Functions)
	}
	builtin.Variables = contextInfo{table: t}.variables()
	t.noteHiding(builtin)
	t.bindFunctions(builtin)
	t.scopes[0] = []*Scope{t.NewScope(program.Root, addr.RootInstance)}
	return t
}

// NewScope returns a scope in which nothing is evaluated yet. On its own it
// serves objects whose module instance is gone: every reference is unknown there.
func (t *Table) NewScope(m *Module, at addr.ModuleInstance) *Scope {
	s := &Scope{Module: m, Addr: at, table: t, values: make([]cty.Value, len(m.Nodes))}
	if len(m.Calls) > 0 {
		s.calls = make(map[*Call]*expansion, len(m.Calls))
		for _, call := range m.Calls {
			s.calls[call] = &expansion{Instances: Instances{Unknown: true}}
		}
	}
	return s
}

// Root is the root module's scope.
func (t *Table) Root() *Scope { return t.scopes[0][0] }

// Scopes lists the instances of a module, once its call has been evaluated.
func (t *Table) Scopes(m *Module) []*Scope { return t.scopes[m.index] }

// Value is what a variable, local, output or resource evaluated to. It is unknown if the node was not evaluated.
func (s *Scope) Value(node Node) cty.Value {
	if value := s.values[node.Declaration().slot]; value != cty.NilVal {
		return value
	}
	return cty.DynamicVal
}

// Set gives a node its value.
func (s *Scope) Set(node Node, value cty.Value) { s.values[node.Declaration().slot] = value }

// Children lists the instances that a call made. Known is false if its count, for_each or enabled is unknown.
func (s *Scope) Children(call *Call) (scopes []*Scope, known bool) {
	return s.calls[call].scopes, !s.calls[call].Unknown
}

// Evaluate gives a variable, local, output, call or check its value in every
// instance of its module. Any other node is left to the engine.
func (t *Table) Evaluate(node Node) hcl.Diagnostics {
	var diags hcl.Diagnostics
	if v, ok := node.(*Variable); ok {
		diags = t.assign(v)
	}
	t.Checks.Expect(node)
	for _, s := range t.Scopes(node.Declaration().Module) {
		switch n := node.(type) {
		case *Variable:
			diags = append(diags, s.validate(n)...)
		case *Local:
			value, more := n.Expr.Value(s.Context(n.Refs))
			s.Set(n, value)
			diags = append(diags, more...)
		case *Output:
			diags = append(diags, s.output(n)...)
		case *Call:
			diags = append(diags, s.call(n)...)
		case *Check:
			diags = append(diags, s.check(n)...)
		case *End, *Import, *Provider, *Resource:
		}
	}
	return diags
}

func (s *Scope) call(call *Call) hcl.Diagnostics {
	instances, diags := s.ExpandWithinLimit(call.Repetition, s.Context(call.Refs), call.Config.Range)
	e := s.calls[call]
	e.Instances = instances
	for _, instance := range instances.List {
		child := s.table.NewScope(call.Child, s.Addr.Child(call.Config.Name, instance.Key))
		child.Parent, child.Instance = s, instance
		e.scopes = append(e.scopes, child)
		if !child.takeOverride() {
			s.table.scopes[call.Child.index] = append(s.table.scopes[call.Child.index], child)
		}
	}
	return diags
}
