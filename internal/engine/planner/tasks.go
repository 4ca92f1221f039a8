package planner

import (
	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/graph"
	"loam/internal/engine/core"
	"loam/internal/lang/eval"
)

// tasks is the work of a pass, as core.Tasks. It begins with one task for each node of the program, under the node's ID.
type tasks struct {
	graph graph.Graph
	nodes []eval.Node
	// visit is the work of the nodes that added marks.
	visit func(eval.Node) hcl.Diagnostics
	added []bool
	// workOf lists what the visit of a resource may ask of providers.
	workOf func(*eval.Resource) []core.Work
	extra  []extraTask
}

// extraTask is work on the stored objects of one resource.
type extraTask struct {
	verb string
	at   addr.ConfigResource
	work []core.Work
	do   func() hcl.Diagnostics
	// optional is set if what needs the task goes ahead after it fails.
	optional bool
}

func newTasks(program *eval.Program, workOf func(*eval.Resource) []core.Work, visit func(eval.Node) hcl.Diagnostics) *tasks {
	t := &tasks{nodes: program.Nodes, workOf: workOf, visit: visit, added: make([]bool, len(program.Nodes))}
	for range program.Nodes {
		t.graph.Add()
	}
	return t
}

func (t *tasks) addNode(id int, needs ...int) {
	t.added[id] = true
	t.graph.Need(id, needs...)
}

func (t *tasks) add(extra extraTask, needs ...int) int {
	task := t.graph.Add()
	t.extra = append(t.extra, extra)
	t.graph.Need(task, needs...)
	return task
}

func (t *tasks) Do(task int) hcl.Diagnostics {
	switch {
	case task >= len(t.nodes):
		return t.extra[task-len(t.nodes)].do()
	case t.added[task]:
		return t.visit(t.nodes[task])
	default:
		return nil
	}
}

func (t *tasks) Work(task int) []core.Work {
	if task >= len(t.nodes) {
		return t.extra[task-len(t.nodes)].work
	}
	if r, ok := t.nodes[task].(*eval.Resource); ok && t.added[task] {
		return t.workOf(r)
	}
	return nil
}

func (t *tasks) ToleratesFailure(_, failed int) bool {
	return failed >= len(t.nodes) && t.extra[failed-len(t.nodes)].optional
}

func (t *tasks) Describe(task int) (verb, subject string) {
	if task >= len(t.nodes) {
		extra := t.extra[task-len(t.nodes)]
		return extra.verb, extra.at.String()
	}
	if !t.added[task] {
		return "", ""
	}
	switch t.nodes[task].(type) {
	case *eval.Provider:
		verb = "configure"
	case *eval.Resource:
		verb = "plan"
	case *eval.Variable, *eval.Local, *eval.Output, *eval.Call, *eval.End, *eval.Check, *eval.Import:
		verb = "evaluate"
	}
	return verb, t.nodes[task].Declaration().Address()
}
