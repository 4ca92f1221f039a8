package command

import (
	"net/url"
	"os"
	"strings"

	"loam/internal/server"
	"loam/internal/server/identity/signin"
)

// A flag would show the secret to every user of the machine.
const oidcSecretEnv = "LOAM_OIDC_CLIENT_SECRET"

func oidcFlags(in *invocation, config *server.Config) {
	o := &config.OIDC
	o.CheckEvery, o.TrustFor = signin.DefaultCheckEvery, signin.DefaultTrustFor
	in.StringVar(&o.Issuer, "oidc-issuer", "", "the `URL` of an OpenID provider whose users may sign in")
	in.StringVar(&o.ClientID, "oidc-client-id", "", "this server's `ID` at that provider; its secret, if any, is in "+oidcSecretEnv)
	in.StringVar(&o.Scopes, "oidc-scopes", "", "the `scopes` to ask for, with spaces between (default: profile and email, and groups and offline_access if the provider offers them)")
	in.StringVar(&o.GroupsClaim, "oidc-groups-claim", signin.DefaultGroupsClaim, "the `claim` that lists a user's groups")
	durationFlag(in, &o.CheckEvery, "oidc-check-every", "the `time` after which the provider is asked again whether it knows a user")
	durationFlag(in, &o.TrustFor, "oidc-trust-for", "the `time` for which a user keeps access after the provider last confirmed them")
	in.BoolVar(&config.NoPasswords, "no-passwords", false, "take and set no passwords, so that users sign in only through that provider")
	o.ClientSecret = strings.TrimSpace(os.Getenv(oidcSecretEnv))
}

func checkOIDC(config *server.Config) error {
	o := config.OIDC
	issuer, err := url.Parse(o.Issuer)
	switch {
	case o == signin.OIDC{GroupsClaim: signin.DefaultGroupsClaim, CheckEvery: signin.DefaultCheckEvery, TrustFor: signin.DefaultTrustFor} && !config.NoPasswords:
		return nil
	case o.Issuer == "" || o.ClientID == "":
		return usageErrorOf("single sign-on needs both --oidc-issuer and --oidc-client-id, and so does --no-passwords")
	case o.TrustFor <= o.CheckEvery:
		return usageErrorOf("--oidc-trust-for must be longer than --oidc-check-every")
	case err != nil || !isSecure(issuer):
		return usageErrorOf("--oidc-issuer must be an https URL, unless the provider is on this machine")
	}
	return nil
}
