package github

import "context"

// GitPassword is what Git needs to act as the installation, for some minutes at least.
func (a *app) GitPassword(ctx context.Context) (string, error) { return a.installationToken(ctx) }
