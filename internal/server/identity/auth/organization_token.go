package auth

import (
	"context"
	"strings"

	"loam/internal/server/base/store"
)

const organizationPrefix = "organization-"

// OrganizationID stands for an organization as the owner of its one token, and as the actor that uses it.
func OrganizationID(name string) string { return organizationPrefix + name }

// IsOrganization reports whether the subject is an organization's token. That has the rights of
// an owner over settings, but has no part in runs, and neither locks nor writes a state.
func (s *Subject) IsOrganization() bool { return strings.HasPrefix(s.ID, organizationPrefix) }

func (p Power) deniedToOrganizations() bool {
	return p.action == Govern.action || p.action == OverridePolicies.action
}

func describeOrganization(ctx context.Context, db *store.DB, who *Subject) error {
	owners, err := OwnersOf(ctx, db, strings.TrimPrefix(who.ID, organizationPrefix))
	who.Name, who.Teams = owners.Organization, []Team{owners}
	return err
}

// tokensOf returns the condition that a token is an organization's own, or one of its teams'.
func tokensOf(organization string, args *store.Args) string {
	return `(owner_id = ` + args.Add(OrganizationID(organization)) + ` OR owner_id IN (SELECT id FROM teams WHERE organization = ` + args.Add(organization) + `))`
}

// deleteTokensOf removes an organization's tokens and its limits on them, which no reference ties to it.
func deleteTokensOf(ctx context.Context, db *store.DB, organization string) error {
	var args store.Args
	query := `DELETE FROM tokens WHERE ` + tokensOf(organization, &args)
	if err := db.Exec(ctx, query, args...); err != nil {
		return err
	}
	return db.Exec(ctx, `DELETE FROM token_limits WHERE organization = $1`, organization)
}
