package providers

import (
	"context"
	"fmt"
	"slices"

	"loam/internal/base/addr"
	"loam/internal/lang/cliconfig"
	"loam/internal/project/install/lockfile"
)

// withholds reports whether a provider may not be downloaded from its registry. Loam
// asks Terraform's only for what the user has named, in the configuration or in a direct block.
func (in *Installer) withholds(p addr.Provider) bool {
	namesRegistry := func(m cliconfig.Method) bool {
		return m.Kind == cliconfig.Direct && m.Serves(p) &&
			slices.ContainsFunc(m.Include, func(pattern addr.Provider) bool { return pattern.Host == addr.TerraformHost })
	}
	return p.Host == addr.TerraformHost && !in.Named[p] &&
		(in.CLI.Installation == nil || !slices.ContainsFunc(in.CLI.Installation.Methods, namesRegistry))
}

// sourcesOf lists the places that may be asked for a provider.
func (in *Installer) sourcesOf(p addr.Provider) (sources, error) {
	if !in.withholds(p) {
		return sourcesFor(in.CLI.Env, p, in.Methods, in.Client)
	}
	var mirrors []cliconfig.Method
	for _, m := range in.Methods {
		// For Terraform, a pattern without a host means its own registry.
		if m.Kind != cliconfig.Direct && (m.Serves(p) || m.Serves(p.AtRegistry(addr.DefaultHost))) {
			m.Include, m.Exclude = nil, nil
			mirrors = append(mirrors, m)
		}
	}
	if len(mirrors) == 0 {
		return sources{names: []string{"any mirror"}}, nil
	}
	return sourcesFor(in.CLI.Env, p, mirrors, in.Client)
}

// withheldHint follows the error of a provider that was looked for only in mirrors.
func (in *Installer) withheldHint(p addr.Provider) string {
	if !in.withholds(p) {
		return ""
	}
	return fmt.Sprintf("\n\nTerraform manages this folder, and Loam does not download from %[1]s unless you name it. Let Terraform install "+
		"the provider, or write the host in its source, or add direct { include = [\"%[1]s/*/*\"] } to the provider_installation "+
		"block of the CLI configuration. To use OpenTofu's registry instead, run \"loam providers switch opentofu\".", addr.TerraformHost)
}

// CanInstall reports whether a pinned provider is installed, cached or mirrored, or else may be downloaded.
// A mirror that fails counts as having it, so that the failure is reported and not worked around.
func (in *Installer) CanInstall(ctx context.Context, dataDir string, p addr.Provider, entry lockfile.Entry) bool {
	if !in.withholds(p) {
		return true
	}
	r := release{p, entry.Version, Platform}
	for _, root := range []string{installRoot(dataDir), in.CLI.PluginCacheDir} {
		if hash, err := hasherFor(in.CLI).dir(r.dir(in.CLI.Env.Path(root)), useCache); err == nil && slices.Contains(entry.Hashes, hash) {
			return true
		}
	}
	from, err := in.sourcesOf(p)
	return err != nil || slices.ContainsFunc(from.list, func(mirror source) bool {
		found, err := mirror.locate(ctx, r)
		return found != nil || err != nil
	})
}
