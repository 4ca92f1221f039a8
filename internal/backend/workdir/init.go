package workdir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend"
	"loam/internal/backend/cloud"
	"loam/internal/diag"
)

// InitOptions is the flags of init that concern the backend.
type InitOptions struct {
	// Overrides are the -backend-config arguments, in order.
	Overrides                            []string
	Reconfigure, MigrateState, ForceCopy bool
	// Session says how to lock and decrypt the states that are copied.
	Session backend.Options
	Cloud   cloud.Options
	// Ask puts a question to the user and returns the answer. It is nil under -input=false.
	Ask func(question, explanation string) (string, error)
	// Say, if set, shows a line of progress.
	Say func(message string)
}

func (o InitOptions) say(format string, args ...any) {
	if o.Say != nil {
		o.Say(fmt.Sprintf(format, args...))
	}
}

// Init sets up the backend that the configuration asks for, copying states to
// it if told to. The store must be closed. Ask for the Workspace afterwards:
// Init may select another.
func Init(ctx context.Context, c Config, o InitOptions) (*backend.Store, hcl.Diagnostics) {
	o.MigrateState = o.MigrateState || o.ForceCopy
	if o.Reconfigure && o.MigrateState {
		return nil, diag.Errorf(diag.Nowhere, "Conflicting options", "-reconfigure does not copy the state, so it cannot go with -migrate-state or -force-copy.")
	}
	old, err := readRecord()
	if err != nil && !o.Reconfigure {
		return nil, diag.FromError(invalidSettings, err)
	}
	hadRecord := old != nil || err != nil
	if o.Reconfigure {
		old = nil
	}
	next, changed, diags := c.choose(old, o.Overrides)
	if diags.HasErrors() {
		return nil, diags
	}
	if changed && old != nil && !o.MigrateState {
		return nil, diag.Errorf(diag.Nowhere, "Backend configuration changed",
			"The backend is not the one that this folder was set up for (%q, with the settings of the last init). %s", old.Type, migrateOrReconfigure)
	}
	store, more := openSaved(ctx, next, Env{Cloud: o.Cloud})
	if diags = append(diags, more...); diags.HasErrors() {
		return nil, diags
	}
	switch {
	case changed:
		diags = append(diags, o.switchTo(ctx, store, old, next)...)
	case next == nil && hadRecord, next != nil && next.Hash != old.Hash:
		diags = append(diags, diag.FromError(cannotRecord, writeRecord(next))...)
	}
	if next != nil && !diags.HasErrors() {
		diags = append(diags, diag.FromError("Cannot select a workspace", o.settleSelection(ctx, store))...)
	}
	if diags.HasErrors() {
		_ = store.Close() // the error at hand matters more
		return nil, diags
	}
	return store, diags
}

const cannotRecord = "Cannot record the backend"

// choose works out what the record should say, and whether that is another backend than old.
func (c Config) choose(old *savedBackend, overrides []string) (next *savedBackend, changed bool, diags hcl.Diagnostics) {
	if c.Block == nil {
		if len(overrides) > 0 {
			diags = diag.Warningf(diag.Nowhere, "Missing backend configuration",
				`-backend-config has no effect, since the configuration has no backend block. Add one, such as backend "local" {}.`)
		}
		return nil, old != nil, diags
	}
	block, diags := c.decodeBlock()
	if diags.HasErrors() {
		return nil, false, diags
	}
	hash := block.hash()
	if old != nil && old.Hash == hash && len(overrides) == 0 {
		return old, false, diags
	}
	for _, argument := range overrides {
		if argument == "" { // which says to drop the overrides of the last init
			continue
		}
		if diags = append(diags, c.override(block, argument)...); diags.HasErrors() {
			return nil, false, diags
		}
	}
	settings, err := block.kind.Resolve(block.value())
	if err != nil {
		return nil, false, diag.Errorf(c.Block.Range, invalidSettings, "The backend cannot be set up: %s.", err)
	}
	for _, name := range block.kind.Idle(settings) {
		diags = append(diags, diag.Warningf(c.Block.Range, "Backend setting has no effect",
			"As in OpenTofu, %s is used only with %s = true.", name, block.kind.Settings[name].OnlyWith)...)
	}
	next, err = block.saved(hash)
	return next, old == nil || !old.holds(block), append(diags, diag.FromError(invalidSettings, err)...)
}

func (o InitOptions) switchTo(ctx context.Context, to *backend.Store, old, next *savedBackend) hcl.Diagnostics {
	from, diags := openSaved(ctx, old, Env{Cloud: o.Cloud})
	if diags.HasErrors() {
		return diags
	}
	defer func() { _ = from.Close() }() // every write has been confirmed
	m := &migration{InitOptions: o, from: from, to: to}
	if diags = m.run(ctx); diags.HasErrors() {
		return diags
	}
	if err := writeRecord(next); err != nil {
		return append(diags, diag.FromError(cannotRecord, err)...)
	}
	if old == nil {
		diags = append(diags, m.retireLocalFiles()...)
	}
	if next == nil {
		o.say("The %q backend is no longer used. The state is now kept locally.", old.Type)
	} else {
		o.say("Successfully configured the backend %q!", next.Type)
	}
	return diags
}

// settleSelection ends with a workspace selected that exists, on a server too.
func (o InitOptions) settleSelection(ctx context.Context, store *backend.Store) error {
	if err := o.checkSelection(ctx, store); err != nil {
		return err
	}
	server, ok := store.Backend.(*cloud.Backend)
	if !ok {
		return nil
	}
	selected, err := Workspace()
	if err != nil {
		return err
	}
	return server.Ensure(ctx, selected)
}

// nameFirstWorkspace serves a backend that has no workspace yet, and no default.
func (o InitOptions) nameFirstWorkspace(store *backend.Store) error {
	if o.Ask == nil || store.Type != cloud.Type {
		return errors.New(`no workspace matches the configuration yet. Make one with "loam workspace new NAME", and run "loam init" again`)
	}
	name, err := o.askName("No workspace has the tags of the cloud block yet. What should the first be called?")
	if err != nil {
		return err
	}
	return SelectWorkspace(name)
}

func (o InitOptions) askName(question string) (string, error) {
	answer, err := o.Ask(question, "Enter a name of letters, digits, - and _, such as network-production.")
	if err != nil {
		return "", err
	}
	name := strings.TrimSpace(answer)
	return name, CheckWorkspaceName(name)
}

// checkSelection makes sure that the selected workspace exists in the backend.
func (o InitOptions) checkSelection(ctx context.Context, store *backend.Store) error {
	selected, err := Workspace()
	if err != nil {
		return err
	}
	names, err := store.Workspaces(ctx)
	switch {
	case errors.Is(err, backend.ErrNoWorkspaces):
		return nil
	case err != nil || slices.Contains(names, selected):
		return err
	case len(names) <= 1 && os.Getenv(WorkspaceEnv) != "":
		return nil // its first apply makes it
	case len(names) == 0:
		return o.nameFirstWorkspace(store)
	case len(names) == 1:
		return SelectWorkspace(names[0])
	case o.Ask == nil || os.Getenv(WorkspaceEnv) != "":
		return fmt.Errorf("the selected workspace %q does not exist in this backend, which has %s", selected, strings.Join(names, ", "))
	}
	var list strings.Builder
	for i, name := range names {
		fmt.Fprintf(&list, "%d. %s\n", i+1, name)
	}
	answer, err := o.Ask(fmt.Sprintf("The selected workspace %q does not exist. Which should be used? Enter its number.", selected), list.String())
	if err != nil {
		return err
	}
	n, err := strconv.Atoi(strings.TrimSpace(answer))
	if err != nil || n < 1 || n > len(names) {
		return fmt.Errorf("%q is not a number from 1 to %d", answer, len(names))
	}
	return SelectWorkspace(names[n-1])
}
