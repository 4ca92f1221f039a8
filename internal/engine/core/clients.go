package core

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/base/addr"
	"loam/internal/base/diag"
	"loam/internal/base/mark"
	"loam/internal/engine/processes"
	"loam/internal/lang/eval"
	"loam/internal/provider"
)

// Client is a configured instance of a provider.
type Client struct {
	provider.Provider
	Addr addr.ProviderInstance
	// Location is a fingerprint of the settings that decide where it looks for objects.
	Location string
	config   cty.Value
	// configuration is nil for a provider that a test leaves unconfigured. Otherwise it is Provider too, unless that is a mock.
	configuration *processes.Configuration
	// readers counts the goroutines that eachRead has started.
	readers *atomic.Int64
}

// check has the provider take its configuration, unless it has already.
func (c *Client) check() hcl.Diagnostics {
	if c.configuration == nil {
		return nil
	}
	return c.configuration.Check()
}

// Clients holds the providers that one walk has configured.
type Clients struct {
	// DeferUnknown leaves a provider unconfigured if its configuration is not known.
	DeferUnknown bool

	session *Session
	mu      sync.RWMutex
	clients map[addr.ProviderInstance]*Client
	// unknown holds the provider blocks that were left unconfigured.
	unknown map[*eval.Provider]bool
}

func newClients(s *Session) *Clients {
	return &Clients{session: s, clients: map[addr.ProviderInstance]*Client{}, unknown: map[*eval.Provider]bool{}}
}

// configure makes a client for each instance of a provider block, and starts no process. A module that has such blocks has at most one scope.
func (c *Clients) configure(p *eval.Provider, scopes []*eval.Scope) hcl.Diagnostics {
	if p.MissingArguments.HasErrors() && !c.session.Mocks.Unconfigured[p.Addr] {
		return diag.Errorf(p.Range, "Invalid provider configuration",
			"%s cannot work with an empty configuration. %s Give it in a provider block.", p.Addr, p.MissingArguments[0].Detail)
	}
	return Each(1, scopes, func(scope *eval.Scope) hcl.Diagnostics {
		ctx := scope.Context(p.Refs)
		instances, diags := scope.Expand(p.Repetition, ctx)
		if instances.Unknown {
			c.leaveUnconfigured(p)
		}
		if diags.HasErrors() {
			return diags
		}
		return append(diags, Each(1, instances.List, func(instance eval.Instance) hcl.Diagnostics {
			return c.configureInstance(p, instance.Key, instance.Context(ctx))
		})...)
	})
}

func (c *Clients) configureInstance(p *eval.Provider, key addr.Key, ctx *hcl.EvalContext) hcl.Diagnostics {
	marked, diags := p.Body.Value(ctx)
	if diags.HasErrors() {
		return diags
	}
	config, sensitive, ephemeral := mark.Split(marked)
	c.session.registerConfig(p.Body.Schema, config, sensitive, ephemeral)
	if c.DeferUnknown && !config.IsWhollyKnown() {
		c.leaveUnconfigured(p)
		return diags
	}
	client := &Client{
		Addr: addr.ProviderInstance{ProviderConfig: p.Addr, Key: key}, config: config, readers: new(atomic.Int64),
		Location: LocationOf(p.Body.Schema, marked),
	}
	locate := func(diags hcl.Diagnostics) hcl.Diagnostics { return Locate(diags, p.Body, client.Addr) }
	var more hcl.Diagnostics
	if c.session.Mocks.Unconfigured[p.Addr] {
		client.Provider, more = c.session.Unconfigured(p.Addr.Provider)
	} else {
		client.configuration = c.session.processes.Configuration(client.Addr, config, locate)
		client.Provider = client.configuration
	}
	if p.Called { // No task tells when the last of its functions is called.
		c.session.KeepProvider(client.Addr)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients[client.Addr] = client
	return append(diags, locate(more)...)
}

func (c *Clients) leaveUnconfigured(p *eval.Provider) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unknown[p] = true
}

// IsUnknown reports whether a provider block was left unconfigured because its configuration or instances are not known.
func (c *Clients) IsUnknown(p *eval.Provider) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.unknown[p]
}

// Settings gives the configuration of each instance of each provider block that was configured.
func (c *Clients) Settings() map[addr.ProviderConfig][]cty.Value {
	c.mu.RLock()
	defer c.mu.RUnlock()
	settings := map[addr.ProviderConfig][]cty.Value{}
	for at, client := range c.clients {
		settings[at.ProviderConfig] = append(settings[at.ProviderConfig], client.config)
	}
	return settings
}

func (c *Clients) find(at addr.ProviderInstance) *Client {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.clients[at]
}

// For returns the provider instance that an object uses, or its mock. Place is where to report that there is none.
func (c *Clients) For(at addr.ProviderInstance, user addr.Object, place hcl.Range) (*Client, hcl.Diagnostics) {
	client := c.find(at)
	if client == nil {
		return nil, diag.Errorf(place, "Provider configuration not present",
			"%s needs %s, which the configuration does not have. A provider configuration must stay until all "+
				"its objects are destroyed: put it back, apply, and then remove it.", user, at)
	}
	diags := client.check()
	if diags.HasErrors() || c.session.Mocks.StandIn == nil {
		return client, diags
	}
	mocked := *client
	mocked.Provider = c.session.Mocks.StandIn(client.Provider, at.ProviderConfig, user.Instance)
	return &mocked, diags
}

// Locate gives a provider's diagnostics the address of their object, and their place in its body, which may be nil.
func Locate[A fmt.Stringer](diags hcl.Diagnostics, body *eval.Body, at A) hcl.Diagnostics {
	var located hcl.Diagnostics
	for _, d := range diags {
		if d == skipped {
			located = append(located, d)
			continue
		}
		placed := *d
		if d.Subject == nil && body != nil && body.Range.Filename != "" {
			attribute, _ := d.Extra.(diag.Attribute)
			placed.Subject = new(body.RangeOf(attribute.Path))
		}
		switch d.Extra.(type) {
		case diag.Narrow, provider.Deferral:
		default:
			placed.Extra = diag.About{Address: at.String()}
		}
		located = append(located, &placed)
	}
	return located
}

// ProviderFault reports answers that break the protocol's rules.
func ProviderFault(c *Client, summary string, at addr.Object, problems ...error) hcl.Diagnostics {
	var diags hcl.Diagnostics
	for _, problem := range problems {
		diags = append(diags, diag.Errorf(diag.Nowhere, summary,
			"%s gave a wrong answer for %s: %s.\n\nThis is a fault of the provider, to report to its makers.",
			c.Addr, at, diag.Describe(problem))...)
	}
	return diags
}
