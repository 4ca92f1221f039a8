package crossroot

import (
	"loam/internal/base/addr"
	"loam/internal/engine/duplicate"
	"loam/internal/model/plan"
)

// DestroyedImport is an object that one root imports and another destroys.
type DestroyedImport struct {
	Importer, Destroyer *Root
	Import, Destroy     *plan.Change
}

// DestroyedImports finds them among planned roots. The planner finds those within one root.
func DestroyedImports(roots []*Root) (found []DestroyedImport) {
	type key struct {
		provider     addr.Provider
		typeName, id string
	}
	type imported struct {
		root   *Root
		change *plan.Change
		record duplicate.Record
	}
	imports := map[key][]imported{}
	for _, root := range roots {
		for _, change := range root.Plan.Changes {
			if change.Import == nil {
				continue
			}
			if record, ok := recordOf(root.Plan, change); ok {
				at := key{change.Provider.Provider, change.Addr.Type, record.ID()}
				imports[at] = append(imports[at], imported{root, change, record})
			}
		}
	}
	if len(imports) == 0 {
		return nil
	}
	for _, root := range roots {
		for _, change := range root.Plan.Changes {
			if !change.Action.Deletes() {
				continue
			}
			record, ok := recordOf(root.Plan, change)
			if !ok {
				continue
			}
			for _, other := range imports[key{change.Provider.Provider, change.Addr.Type, record.ID()}] {
				if other.root != root && other.record.SameObject(record, false) {
					found = append(found, DestroyedImport{Importer: other.root, Import: other.change, Destroyer: root, Destroy: change})
				}
			}
		}
	}
	return found
}

// recordOf describes the object that a change starts from, if anything names it.
func recordOf(p *plan.Plan, change *plan.Change) (duplicate.Record, bool) {
	record := duplicate.Record{Shape: p.Schemas.Resource(change.Provider.Provider, change.Addr.Resource), Value: change.Before.Value}
	if record.Shape == nil || record.Value.IsNull() {
		return record, false
	}
	if stored := p.Prior.Objects[change.Addr]; stored != nil {
		record.Identity, _ = stored.DecodeIdentity(record.Shape) // Without one, the attributes decide.
	}
	if change.Import != nil {
		record.ImportID = change.Import.ID
	}
	return record, record.ID() != ""
}
