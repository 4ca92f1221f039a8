package auth

import "loam/internal/server/store"

// User is a person's account.
type User struct {
	ID       string `db:"id"`
	Username string `db:"username"`
	Email    string `db:"email"`
	// PasswordHash is empty for a user who cannot sign in by password.
	PasswordHash string     `db:"password_hash"`
	Admin        bool       `db:"admin"`
	CreatedAt    store.Time `db:"created_at"`
}
