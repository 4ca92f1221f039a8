package remote

import (
	"context"
	"fmt"
	"net/url"
	"sync"

	svchost "github.com/hashicorp/terraform-svchost"
)

// host remembers what is asked once for each host.
type host struct {
	token    func() (string, error)
	services func() (services, error)
}

type services struct {
	// from is the document that relative URLs are read against.
	from *Document
	urls map[string]string
}

func (c *Client) host(ctx context.Context, name string) *host {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hosts[name] == nil {
		c.hosts[name] = &host{
			token:    sync.OnceValues(func() (string, error) { return c.config.Token(ctx, name) }),
			services: sync.OnceValues(func() (services, error) { return c.discover(ctx, name) }),
		}
	}
	return c.hosts[name]
}

func (c *Client) token(ctx context.Context, name string) (string, error) {
	return c.host(ctx, name).token()
}

// Service returns the base URL of a service, such as "modules.v1", on a host.
func (c *Client) Service(ctx context.Context, name, id string) (*url.URL, error) {
	offered, err := c.host(ctx, name).services()
	if err != nil {
		return nil, fmt.Errorf("cannot find out what the host %s offers: %w", name, err)
	}
	if offered.urls[id] == "" {
		return nil, fmt.Errorf("the host %s does not offer the service %s", name, id)
	}
	return offered.from.Resolve(offered.urls[id])
}

// Services returns the base URLs of all that a host offers, by ID.
func (c *Client) Services(ctx context.Context, name string) (map[string]*url.URL, error) {
	offered, err := c.host(ctx, name).services()
	if err != nil {
		return nil, fmt.Errorf("cannot find out what the host %s offers: %w", name, err)
	}
	all := map[string]*url.URL{}
	for id, ref := range offered.urls {
		if at, err := offered.from.Resolve(ref); err == nil {
			all[id] = at
		}
	}
	return all, nil
}

func (c *Client) discover(ctx context.Context, name string) (services, error) {
	ascii, err := svchost.ForComparison(name)
	if err != nil {
		return services{}, err
	}
	at := &url.URL{Scheme: "https", Host: ascii.String(), Path: "/.well-known/terraform.json"}
	if urls, ok := c.config.Services[name]; ok {
		return services{&Document{URL: at}, urls}, nil
	}
	var listed map[string]any
	doc, err := c.GetJSON(ctx, at, name, &listed)
	urls := map[string]string{}
	for id, value := range listed {
		urls[id], _ = value.(string)
	}
	return services{doc, urls}, err
}
