package connection

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"strings"

	"loam/internal/server/base/fault"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/forge"
	"loam/internal/server/vcs/forge/gitea"
	"loam/internal/server/vcs/forge/github"
	"loam/internal/server/vcs/forge/gitlab"
	"loam/internal/server/vcs/forge/rest"
)

// cachedClient is kept for what it remembers: a rate limit, and the token of a GitHub App.
type cachedClient struct {
	forge.Client
	sealedCredential []byte
}

// Client returns the client through which a repository is reached. It does not call the forge.
func (s *Service) Client(ctx context.Context, r *Repository) (forge.Client, error) {
	var c Connection
	if err := s.DB.Get(ctx, &c, `SELECT * FROM vcs_connections WHERE id = $1`, r.ConnectionID); err != nil {
		return nil, err
	}
	return s.clientOf(&c)
}

// Reach is Repository and Client in one.
func (s *Service) Reach(ctx context.Context, repositoryID string) (*Repository, forge.Client, error) {
	r, err := s.Repository(ctx, repositoryID)
	if err != nil {
		return nil, nil, err
	}
	client, err := s.Client(ctx, r)
	return r, client, err
}

func (s *Service) clientOf(c *Connection) (forge.Client, error) {
	found, _ := s.clients.Load(c.ID)
	if cached, ok := found.(cachedClient); ok && bytes.Equal(cached.sealedCredential, c.SealedCredential) {
		return cached.Client, nil
	}
	credential, err := s.DB.Unseal(c.label(), c.SealedCredential)
	if err != nil {
		return nil, err
	}
	client, err := s.newClient(c.Settings, string(credential))
	if err == nil {
		s.clients.Store(c.ID, cachedClient{client, c.SealedCredential})
	}
	return client, err
}

func (s *Service) newClient(settings Settings, credential string) (forge.Client, error) {
	address, err := url.Parse(strings.TrimRight(settings.APIURL, "/"))
	if err != nil {
		return nil, err
	}
	api := rest.API{URL: address, Transport: s.Outbound.Transport()}
	switch kind := settings.Provider().Kind; {
	case settings.IsApp():
		return github.NewApp(api, settings.AppID, settings.InstallationID, credential)
	case kind == forge.GitHub:
		return github.New(api, credential)
	case kind == forge.GitLab:
		return gitlab.New(api, credential)
	}
	return gitea.New(api, credential), nil
}

// setCredential asks the forge whose a credential is, and seals it into the connection.
func (s *Service) setCredential(ctx context.Context, c *Connection, credential string) error {
	credential = strings.TrimSpace(credential)
	if !c.IsApp() && (credential == "" || strings.ContainsFunc(credential, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return fault.Invalid.Errorf("a connection needs an access token of the forge, which is one word")
	}
	client, err := s.newClient(c.Settings, credential)
	if err != nil {
		return err
	}
	account, err := client.Account(ctx)
	if errors.Is(err, forge.ErrNotFound) || err == nil && account.Name == "" {
		return fault.Invalid.Errorf("no account of %s was found at %s; check that URL", c.Provider().Title, c.APIURL)
	} else if err != nil {
		return refusal(err)
	}
	c.Account, c.SealedCredential = account.Name, s.DB.Seal(c.label(), []byte(credential))
	return nil
}

// refusal shows a forge's failure to the caller. It is no 5xx, since clients repeat those for minutes.
func refusal(err error) error {
	if e, ok := errors.AsType[*forge.Error](err); ok {
		return fault.Invalid.Errorf("%s", e)
	}
	return err
}

// Available asks the forge which repositories could be linked through a connection.
func (s *Service) Available(ctx context.Context, who *auth.Subject, id string) ([]forge.Repository, error) {
	c, err := s.Get(ctx, who, id)
	if err != nil {
		return nil, err
	}
	client, err := s.clientOf(c)
	if err != nil {
		return nil, err
	}
	list, err := client.Repositories(ctx)
	return list, refusal(err)
}
