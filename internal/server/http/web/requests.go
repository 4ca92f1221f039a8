package web

import (
	"strconv"

	"loam/internal/server/vcs/account"
	"loam/internal/server/vcs/flow"
)

type requestPages struct{ Flow *flow.Service }

func (s *requestPages) requestRoutes() []Route {
	return []Route{
		page("GET /requests/{request}", s.showRequest),
		page("POST /requests/{request}/allow", func(v *visit) error {
			return v.back(s.Flow.Allow(v, v.who, v.param("request"), v.field("commit")), "You have allowed this commit to be planned.")
		}),
		page("GET "+flow.AccountsPath("{org}"), inOrganization(s.showForgeAccounts)),
		page("POST /forge-accounts/{connection}", func(v *visit) error {
			return v.back(failure(s.Flow.Accounts.Claim(v, v.who, v.param("connection"), v.trimmed("account"))), "Now post the comment below from that account.")
		}),
		page("POST /forge-accounts/{connection}/drop", func(v *visit) error {
			return v.back(s.Flow.Accounts.Drop(v, v.who, v.param("connection")), "That account no longer speaks for you.")
		}),
	}
}

func (s *requestPages) showRequest(v *visit) error {
	p, err := s.Flow.Page(v, v.who, v.param("request"))
	if err != nil {
		return err
	}
	v.org = p.Organization
	return v.show("request", p.Repository+" #"+strconv.Itoa(p.Number), p)
}

func (s *requestPages) showForgeAccounts(v *visit) error {
	ties, err := s.Flow.Accounts.List(v, v.who, v.org)
	if err != nil {
		return err
	}
	return v.show("forge_accounts", "Your accounts at forges", struct{ Ties []account.Tie }{ties})
}
