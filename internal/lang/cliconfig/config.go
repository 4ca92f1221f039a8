// Package cliconfig reads the CLI configuration: the settings of a user or a
// machine, kept in the files and variables where OpenTofu looks for them.
package cliconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"strconv"
	"time"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/environ"
	"loam/internal/base/syntax"
	"loam/internal/base/text"
)

// Config is all the CLI configuration files and variables, merged.
type Config struct {
	// Env is the environment that the configuration was read in. Paths may be relative to its folder.
	Env environ.Env
	// PluginCacheDir is where working directories share providers, or empty.
	PluginCacheDir string
	// PluginCacheMayBreakLockFile lets a cached provider be used before the lock file vouches for it.
	PluginCacheMayBreakLockFile bool
	// Installation is nil without a provider_installation block; ImpliedMirrors then applies.
	Installation *Installation
	// DevOverrides maps providers to folders whose executable is run with no version or hash check.
	DevOverrides map[addr.Provider]string
	// Services holds the host blocks, which replace discovery: host, then service ID, to URL.
	Services map[string]map[string]string
	// Logins holds the service login.v1 of those host blocks that have it.
	Logins map[string]*Login
	// Retries is how often a failed request is repeated, and Timeout bounds a request for metadata.
	Retries int
	Timeout time.Duration

	// tokens and tokenFiles are by host.
	tokens, tokenFiles map[string]string
	helper             *Helper
	oci                ociSettings
}

// Login is the service login.v1: how a host gives out tokens by OAuth.
type Login struct {
	Client     string   `hcl:"client"      json:"client"`
	GrantTypes []string `hcl:"grant_types" json:"grant_types"`
	Authz      string   `hcl:"authz"       json:"authz"`
	Token      string   `hcl:"token"       json:"token"`
	// Ports is the first and the last port to which the host will redirect.
	Ports  []int    `hcl:"ports"  json:"ports"`
	Scopes []string `hcl:"scopes" json:"scopes"`
}

// Default is the configuration of a user who has set nothing.
func Default() *Config {
	return &Config{
		DevOverrides: map[addr.Provider]string{},
		Services:     map[string]map[string]string{},
		Logins:       map[string]*Login{},
		Retries:      2,
		Timeout:      10 * time.Second,
		tokens:       map[string]string{},
		tokenFiles:   map[string]string{},
	}
}

// ChosenFile is the file that the environment names in place of all others, or "".
func (c *Config) ChosenFile() string {
	return cmp.Or(c.Env.Get("TF_CLI_CONFIG_FILE"), c.Env.Get("TERRAFORM_CONFIG"))
}

// Load reads the configuration of the current user. The result is never nil.
func Load(env environ.Env) (*Config, hcl.Diagnostics) {
	c := Default()
	c.Env = env
	var diags hcl.Diagnostics
	if path := c.ChosenFile(); path != "" {
		diags = c.readFile(path)
	} else {
		for _, path := range c.userFiles() {
			diags = append(diags, c.readFile(path)...)
		}
	}
	c.readEnvironment()
	return c, diags
}

func (c *Config) readFile(path string) hcl.Diagnostics {
	src, err := text.ReadFile(c.Env.Path(path))
	if errors.Is(err, fs.ErrNotExist) {
		return diag.Warningf(diag.Nowhere, "CLI configuration file not found", "There is no file %s, so the defaults apply.", path)
	}
	if err != nil {
		return diag.FromError("Cannot read the CLI configuration", err)
	}
	if diags := syntax.Check(path, src); diags.HasErrors() {
		return diags
	}
	return c.parse(path, src)
}

func (c *Config) readEnvironment() {
	c.PluginCacheDir = cmp.Or(c.Env.Get("TF_PLUGIN_CACHE_DIR"), c.PluginCacheDir)
	if v := c.Env.Get("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"); v != "" && v != "0" {
		c.PluginCacheMayBreakLockFile = true
	}
	for _, name := range []string{"TF_REGISTRY_DISCOVERY_RETRY", "TF_PROVIDER_DOWNLOAD_RETRY"} {
		if n, err := strconv.Atoi(c.Env.Get(name)); err == nil && n >= 0 {
			c.Retries = n
		}
	}
	if n, err := strconv.Atoi(c.Env.Get("TF_REGISTRY_CLIENT_TIMEOUT")); err == nil && n > 0 {
		c.Timeout = time.Duration(n) * time.Second
	}
	c.readTokenVariables()
}

// PluginCachePath is PluginCacheDir as the process can open it, or empty.
func (c *Config) PluginCachePath() string {
	if c.PluginCacheDir == "" {
		return ""
	}
	return c.Env.Path(c.PluginCacheDir)
}
