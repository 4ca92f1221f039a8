package web

import (
	"strings"

	"loam/internal/server/auth"
)

const usersPath = "/app/settings/users"

func (s *Site) userRoutes() []Route {
	return []Route{
		page("GET "+usersPath, s.showUsers),
		page("POST "+usersPath, func(v *visit) error {
			return v.back(failure(s.Accounts.CreateUser(v, v.who,
				strings.TrimSpace(v.field("username")), v.field("email"), v.field("password"), v.checked("admin"))))
		}),
		page("POST /users/{user}/admin", func(v *visit) error {
			return v.back(failure(s.Accounts.SetAdmin(v, v.who, v.param("user"), v.checked("admin"))))
		}),
		page("POST /users/{user}/password", func(v *visit) error {
			return v.back(s.Sessions.ResetPassword(v, v.who, v.param("user"), v.field("password")))
		}),
		page("POST /users/{user}/delete", func(v *visit) error { return v.back(s.Accounts.DeleteUser(v, v.who, v.param("user"))) }),
	}
}

func (s *Site) showUsers(v *visit) error {
	users, err := s.Accounts.Users(v, v.who, v.query("q"), v.page())
	if err != nil {
		return err
	}
	return v.show("users", "Users", struct {
		listing[auth.User]
		Self string
	}{list(v, users), v.who.ID})
}
