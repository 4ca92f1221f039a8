package api

import (
	"cmp"
	"context"
	"time"

	"loam/internal/server/identity/auth"
)

// usualTokenLimit is what HCP Terraform begins with once limits are switched on.
const usualTokenLimit = 2 * 365 * 24 * time.Hour

// PeopleAttributes are those of an organization that are kept with its team of owners and its limits on tokens.
type PeopleAttributes struct {
	OwnersGroup  *string `json:"owners-team-saml-role-id"`
	LimitsTokens *bool   `json:"max-ttl-enabled"`
}

func peopleAttributesOf(c *call, organization string) (PeopleAttributes, error) {
	owners, ownersErr := auth.OwnersOf(c, c.api.DB, organization)
	limits, limitsErr := auth.TokenLimits{Accounts: c.api.Accounts}.List(c, c.who, organization)
	return PeopleAttributes{&owners.SSOGroup, new(len(limits) > 0)}, cmp.Or(ownersErr, limitsErr)
}

// store changes those that a request has given.
func (p PeopleAttributes) store(ctx context.Context, accounts *auth.Service, who *auth.Subject, organization string) error {
	if p.OwnersGroup != nil {
		owners, err := auth.OwnersOf(ctx, accounts.DB, organization)
		if err != nil {
			return err
		}
		if err := (auth.Groups{Accounts: accounts}).Map(ctx, who, owners.ID, *p.OwnersGroup); err != nil {
			return err
		}
	}
	if p.LimitsTokens == nil {
		return nil
	}
	tokenLimits := auth.TokenLimits{Accounts: accounts}
	limits, err := tokenLimits.List(ctx, who, organization)
	if err != nil || *p.LimitsTokens == (len(limits) > 0) {
		return err
	}
	for i := range limits {
		limits[i].Milliseconds = 0
	}
	if *p.LimitsTokens {
		for _, kind := range auth.TokenKinds {
			limits = append(limits, auth.TokenLimit{Kind: kind, Milliseconds: usualTokenLimit.Milliseconds()})
		}
	}
	return tokenLimits.Set(ctx, who, organization, limits...)
}
