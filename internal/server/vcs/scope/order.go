package scope

import (
	"context"
	"slices"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/workspace"
)

// link says that one workspace goes before another.
type link struct {
	Upstream   string `db:"upstream"`
	Downstream string `db:"downstream"`
	// Outputs is set if the reason is its outputs, and not a run trigger.
	Outputs bool `db:"outputs"`
}

// knownLinks gives what the server knows without the files: run triggers, the states that runs have read, and who may read outputs.
func (f *Finder) knownLinks(ctx context.Context, repositoryID string) (links []link, err error) {
	err = f.DB.Select(ctx, &links, `SELECT upstream, downstream, outputs FROM (
			SELECT 1 AS weight, source_id AS upstream, workspace_id AS downstream, FALSE AS outputs FROM run_triggers
			UNION SELECT 2, r.source_id, c.workspace_id, TRUE FROM state_reads r JOIN configuration_versions c ON c.id = r.configuration_id WHERE c.applied_at > 0
			UNION ALL SELECT 3, workspace_id, consumer_id, TRUE FROM output_consumers
		) AS links WHERE downstream IN (SELECT id FROM workspaces WHERE repository_id = $1) ORDER BY weight, upstream, downstream`, repositoryID)
	return links, err
}

// order is a graph without cycles: a link that would close one is left out.
type order struct {
	workspaces []*workspace.Workspace
	byID       map[string]*Entry
}

// newOrder adds the surest links first.
func newOrder(workspaces []*workspace.Workspace, findings map[string]workerv1.Finding, known []link) *order {
	o := &order{workspaces, map[string]*Entry{}}
	ids, readsUnknown := map[string]string{}, map[string]bool{}
	for _, w := range workspaces {
		o.byID[w.ID], ids[w.Name], readsUnknown[w.ID] = &Entry{WorkspaceID: w.ID}, w.ID, findings[w.Name].ReadsUnknown
	}
	for _, w := range workspaces {
		for _, name := range findings[w.Name].Reads {
			o.add(link{ids[name], w.ID, true})
		}
	}
	for _, w := range workspaces {
		for _, name := range findings[w.Name].After {
			o.add(link{ids[name], w.ID, false})
		}
	}
	for _, l := range known {
		o.add(link{l.Upstream, l.Downstream, l.Outputs && readsUnknown[l.Downstream]})
	}
	return o
}

func (o *order) add(l link) {
	e := o.byID[l.Downstream]
	if e == nil || o.byID[l.Upstream] == nil {
		return
	}
	if !slices.Contains(e.Follows, l.Upstream) {
		if o.leadsTo(l.Upstream, l.Downstream, map[string]bool{}) {
			return
		}
		e.Follows = append(e.Follows, l.Upstream)
	}
	if l.Outputs && !slices.Contains(e.Reads, l.Upstream) {
		e.Reads = append(e.Reads, l.Upstream)
	}
}

// leadsTo reports whether one workspace is another, or follows it by any way.
func (o *order) leadsTo(from, to string, seen map[string]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(o.byID[from].Follows, func(next string) bool { return o.leadsTo(next, to, seen) })
}

// entries lists the workspaces that a map has, with its values as Touched, and those that follow them.
func (o *order) entries(touched map[string]bool) (list []Entry) {
	included := map[string]bool{}
	var visit func(id string) bool
	visit = func(id string) bool {
		if is, visited := included[id]; visited {
			return is
		}
		e := *o.byID[id]
		e.Touched, included[id] = touched[id]
		for _, upstream := range e.Follows {
			if visit(upstream) {
				included[id] = true
			}
		}
		if included[id] {
			list = append(list, e)
		}
		return included[id]
	}
	for _, w := range o.workspaces {
		visit(w.ID)
	}
	return list
}
