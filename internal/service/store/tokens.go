package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Role is what a token may do. Each includes those before it.
type Role string

// The roles.
const (
	Submitter Role = "submit"
	Analyst   Role = "analyst"
	Admin     Role = "admin"
)

var roles = []Role{Submitter, Analyst, Admin}

// Caller is the holder of a token.
type Caller struct {
	Name string `json:"name" minLength:"1" maxLength:"100"`
	Role Role   `json:"role" enum:"submit,analyst,admin"`
}

// May reports whether the caller has a role.
func (c Caller) May(role Role) bool { return slices.Index(roles, c.Role) >= slices.Index(roles, role) }

func callerFields(c *Caller) []any { return []any{&c.Name, &c.Role} }

// hashed is all that is kept of a secret. The ones made here have 128 random bits, so a slow hash would add nothing.
func hashed(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

const firstName = "admin"

// FirstToken makes sure that someone can log in. A given secret becomes the token
// called admin. Without one, and with no token yet, it makes one and returns it.
func (s *Store) FirstToken(ctx context.Context, secret string) (made string, err error) {
	if secret != "" {
		return "", s.write(ctx, `INSERT INTO tokens (name, hash, role) VALUES ($1, $2, 'admin') ON CONFLICT (name) DO UPDATE SET hash = $2, role = 'admin'`, firstName, hashed(secret))
	}
	if all, err := s.Tokens(ctx); err != nil || len(all) > 0 {
		return "", err
	}
	made, err = s.NewToken(ctx, "malkin", Caller{firstName, Admin})
	if errors.Is(err, ErrConflict) { // another server made it
		return "", nil
	}
	return made, err
}

// NewToken makes a token, which cannot be seen again.
func (s *Store) NewToken(ctx context.Context, actor string, c Caller) (secret string, err error) {
	if !slices.Contains(roles, c.Role) {
		return "", fmt.Errorf("%w: a token needs one of the roles %v", ErrInvalid, roles)
	}
	secret = "mk_" + rand.Text()
	return secret, s.Tx(ctx, func(tx Tx) error {
		if err := tx.lockTable(ctx, "tokens"); err != nil {
			return err
		}
		holders, err := list(ctx, tx, itself[string], `SELECT name FROM tokens`)
		if err != nil {
			return err
		}
		if err := checkNewName(c, holders); err != nil {
			return err
		}
		err = tx.exec(ctx, `INSERT INTO tokens (name, hash, role) VALUES ($1, $2, $3)`, c.Name, hashed(secret), string(c.Role))
		if err != nil {
			return err
		}
		return tx.audit(ctx, Event{Actor: actor, Event: "token-create", Subject: c.Name, Detail: string(c.Role)})
	})
}

// Revoke deletes a token, which also ends its sessions.
func (s *Store) Revoke(ctx context.Context, actor, name string) error {
	if actor == name {
		return fmt.Errorf("%w: a token cannot revoke itself", ErrConflict)
	}
	return s.decide(ctx, Event{Actor: actor, Event: "token-revoke", Subject: name}, fmt.Errorf("%w: there is no such token", ErrNotFound), `DELETE FROM tokens WHERE name = $1`, clean(name))
}

// Tokens lists the tokens' holders.
func (s *Store) Tokens(ctx context.Context) ([]Caller, error) {
	return list(ctx, s, callerFields, `SELECT name, role FROM tokens ORDER BY name`)
}

// ByToken finds the holder of a token.
func (s *Store) ByToken(ctx context.Context, secret string) (Caller, error) {
	return one(ctx, s, "token", callerFields, `SELECT name, role FROM tokens WHERE hash = $1`, hashed(secret))
}

// SessionLength is how long a login to the web page lasts.
const SessionLength = 12 * time.Hour

// LogIn starts a session for the holder of a token.
func (s *Store) LogIn(ctx context.Context, token string) (session string, err error) {
	session = rand.Text()
	return session, s.Tx(ctx, func(tx Tx) error {
		if err := tx.exec(ctx, `DELETE FROM sessions WHERE expires < $1`, time.Now().UnixMilli()); err != nil {
			return err
		}
		return tx.exec(ctx, `INSERT INTO sessions (hash, token, expires) VALUES ($1, $2, $3)`, hashed(session), hashed(token), time.Now().Add(SessionLength).UnixMilli())
	})
}

// BySession finds who is logged in.
func (s *Store) BySession(ctx context.Context, session string) (Caller, error) {
	return one(ctx, s, "session", callerFields, `SELECT t.name, t.role FROM sessions s JOIN tokens t ON t.hash = s.token WHERE s.hash = $1 AND s.expires > $2`,
		hashed(session), time.Now().UnixMilli())
}

// LogOut ends a session.
func (s *Store) LogOut(ctx context.Context, session string) error {
	return s.write(ctx, `DELETE FROM sessions WHERE hash = $1`, hashed(session))
}
