package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
	svchost "github.com/hashicorp/terraform-svchost"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/base/fault"
	"loam/internal/server/base/outbound"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/run"
	"loam/internal/server/workspace"
)

// A configuration's own code could have written the list of its modules, so these bound what is kept of it.
const (
	maxList    = 32 << 20
	maxUses    = 1000
	maxCalls   = 10
	maxAddress = 300
)

// Usage knows which workspaces use which versions.
type Usage struct {
	DB   *store.DB
	Runs *run.Service
	// Hostname is the server's, as a source names it.
	Hostname string
}

// Use says that the configuration in force in a workspace calls a version, at any depth.
type Use struct {
	WorkspaceID string `db:"workspace_id"`
	usedVersion
	// Calls has the addresses of the first few module blocks.
	Calls store.JSON[[]string] `db:"calls"`
	// RunID is the last run that has put it in force, at CreatedAt.
	RunID     string     `db:"run_id"`
	CreatedAt store.Time `db:"created_at"`
}

// usedVersion has the name in lower case.
type usedVersion struct {
	Name       string `db:"name"`
	Provider   string `db:"provider"`
	BareNumber string `db:"bare_number"`
}

// RunChanged implements run.Subscriber. A run's modules are in force from when it becomes the workspace's run.Baseline.
func (u *Usage) RunChanged(ctx context.Context, w *workspace.Workspace, r *run.Run) error {
	if r.AdoptedAt == 0 || r.Status != run.Applying && r.Status != run.PlannedAndFinished {
		return nil
	}
	list, err := u.Runs.Artifact(ctx, auth.System, r.ID, run.Modules)
	if fault.NotFound.Ignore(err) != nil { // The plan of an earlier release has none.
		return err
	}
	configuration, err := u.Runs.Configurations.Get(ctx, auth.System, r.ConfigurationID)
	if err != nil {
		return err
	}
	if err := u.DB.Exec(ctx, `DELETE FROM registry_uses WHERE workspace_id = $1`, w.ID); err != nil {
		return err
	}
	for used, calls := range ownCalls(list, w.Organization, u.Hostname, workerv1.GenericHost, configuration.Host) {
		if err := u.DB.Insert(ctx, "registry_uses", Use{w.ID, used, store.JSON[[]string]{V: calls}, r.ID, store.Now()}); err != nil {
			return err
		}
	}
	return nil
}

// ownCalls picks from a workerv1.Modules the calls of an organization's modules, under any name of the server.
func ownCalls(list []byte, organization string, hosts ...string) map[usedVersion][]string {
	var installed workerv1.Modules
	if len(list) > maxList || json.Unmarshal(list, &installed) != nil || installed.Format != workerv1.ModulesFormat {
		return nil
	}
	own := map[svchost.Hostname]bool{}
	for _, host := range hosts {
		if name, err := svchost.ForComparison(host); err == nil {
			own[name] = true
		}
	}
	calls := map[usedVersion][]string{}
	for _, call := range installed.Calls {
		source, err := tfaddr.ParseModuleSource(call.Source)
		number, ok := parseNumber(call.Version)
		if err != nil || !ok || !own[source.Package.Host] || !strings.EqualFold(source.Package.Namespace, organization) {
			continue
		}
		used := usedVersion{strings.ToLower(source.Package.Name), source.Package.TargetSystem, bare(number)}
		if len(calls) < maxUses && len(calls[used]) < maxCalls {
			calls[used] = append(calls[used], outbound.Line(call.Address, maxAddress))
		}
	}
	return calls
}

// WorkspaceUse is a Use, with the name of its workspace.
type WorkspaceUse struct {
	Use
	Workspace string `db:"workspace"`
}

// Of lists the uses of a module that the subject has been given, in the workspaces that it may read. The highest version comes first.
func (u *Usage) Of(ctx context.Context, who *auth.Subject, m *Module) (uses []WorkspaceUse, err error) {
	args := store.Args{m.Organization, strings.ToLower(m.Name), m.Provider}
	query := `SELECT u.*, w.name AS workspace FROM registry_uses u JOIN workspaces w ON w.id = u.workspace_id
		WHERE w.organization = $1 AND u.name = $2 AND u.provider = $3 AND ` + workspace.Readable(who, m.Organization, "w.id", &args)
	err = u.DB.Select(ctx, &uses, query, args...)
	slices.SortFunc(uses, func(a, b WorkspaceUse) int {
		return cmp.Or(highestFirst(a.BareNumber, b.BareNumber), cmp.Compare(a.Workspace, b.Workspace))
	})
	return uses, err
}

// Counts tells, by the ID of each module of an organization, how many of the workspaces that the subject may read use it.
func (u *Usage) Counts(ctx context.Context, who *auth.Subject, organization string) (map[string]int, error) {
	var rows []struct {
		ID    string `db:"id"`
		Count int    `db:"workspaces"`
	}
	args := store.Args{organization}
	query := `SELECT m.id, COUNT(DISTINCT w.id) AS workspaces FROM registry_modules m
		JOIN registry_uses u ON u.name = LOWER(m.name) AND u.provider = m.provider JOIN workspaces w ON w.id = u.workspace_id
		WHERE m.organization = $1 AND w.organization = $1 AND ` + workspace.Readable(who, organization, "w.id", &args) + ` GROUP BY m.id`
	err := u.DB.Select(ctx, &rows, query, args...)
	counts := map[string]int{}
	for _, row := range rows {
		counts[row.ID] = row.Count
	}
	return counts, err
}
