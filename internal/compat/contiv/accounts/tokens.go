package accounts

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/golang-jwt/jwt/v5"
)

const (
	tokenLifetime = 10 * time.Hour
	issuer        = "auth_proxy"
)

// The ways in which a token fails, in the contract's words.
var (
	ErrBadToken     = RefusedError("Bad token")
	ErrInvalidUser  = UnauthorizedError("Invalid user")
	ErrDisabledUser = UnauthorizedError("User account disabled")
)

// UnauthorizedError is a request that the contract answers with 401 and this text.
type UnauthorizedError string

func (e UnauthorizedError) Error() string { return string(e) }

// Caller is whoever a valid token belongs to.
type Caller struct {
	Name  string
	Local bool
	Rights
}

type claims struct {
	jwt.RegisteredClaims
	Username   string `json:"username"`
	Principals string `json:"principals"`
	Role       string `json:"role,omitempty"`
	// Groups repeats the principals if one of them has a semicolon.
	Groups []string `json:"groups,omitempty"`
	// Session names the password and epoch of a local user, or the epoch of the directory.
	Session string `json:"sid,omitempty"`
}

// MarshalJSON escapes the characters that would put - or _ into the token, which Contiv's UI cannot decode.
func (c claims) MarshalJSON() ([]byte, error) {
	type plain claims
	text, err := json.Marshal(plain(c))
	var safe []byte
	for _, unit := range utf16.Encode([]rune(string(text))) {
		if unit >= '~' || unit == '?' {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		} else {
			safe = append(safe, byte(unit))
		}
	}
	return safe, err
}

// session changes with the epoch and with every new hash, even of the same password, and tells nothing about it.
func session(secret []byte, user User) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write(append([]byte("sid "), user.PasswordHash...))
	mac.Write([]byte(user.Epoch))
	return hex.EncodeToString(mac.Sum(nil)[:12])
}

// LocalToken is for a local user who has just logged in.
func (s *State) LocalToken(ctx context.Context, user User) (string, error) {
	return s.sign(ctx, user.Username, Principals{Local: true, Names: []string{user.Username}}, func(secret []byte) string { return session(secret, user) })
}

// DirectoryToken freezes a directory user's groups.
func (s *State) DirectoryToken(ctx context.Context, dn string, groups []string) (string, error) {
	if IsLocalName(dn) {
		return "", ErrDenied
	}
	stored, err := s.storedDirectory()
	if err != nil {
		return "", err
	}
	return s.sign(ctx, dn, Principals{Names: groups}, func([]byte) string { return stored.Epoch })
}

func (s *State) sign(ctx context.Context, name string, principals Principals, sessionFor func(secret []byte) string) (string, error) {
	secret, err := s.signingSecret(ctx)
	if err != nil {
		return "", err
	}
	c := claims{
		RegisteredClaims: jwt.RegisteredClaims{Issuer: issuer, ExpiresAt: jwt.NewNumericDate(time.Now().Add(tokenLifetime))},
		Username:         name, Principals: strings.Join(principals.Names, ";"), Role: s.RightsOf(principals).Role,
		Session: sessionFor(secret),
	}
	if slices.ContainsFunc(principals.Names, func(name string) bool { return strings.Contains(name, ";") }) {
		c.Groups = principals.Names
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(secret)
}

// Authenticate takes the rights from this state, never from the token.
func (s *State) Authenticate(ctx context.Context, token string) (Caller, error) {
	secret, err := s.signingSecret(ctx)
	if err != nil {
		return Caller{}, err
	}
	var c claims
	_, err = jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return secret, nil },
		jwt.WithValidMethods([]string{"HS256", "HS384", "HS512"}), jwt.WithExpirationRequired())
	if err != nil {
		return Caller{}, ErrBadToken
	}
	if !IsLocalName(c.Username) {
		// The original gave tokens to names such as ./admin. A directory user's is a DN.
		if !strings.Contains(c.Username, "=") {
			return Caller{}, ErrBadToken
		}
		if stored, err := s.storedDirectory(); err != nil || c.Session != stored.Epoch {
			return Caller{}, ErrInvalidUser
		}
		if c.Groups == nil {
			c.Groups = strings.Split(c.Principals, ";")
		}
		return Caller{Name: c.Username, Rights: s.RightsOf(Principals{Names: c.Groups})}, nil
	}

	user, err := s.User(ctx, c.Username)
	switch {
	case errors.Is(err, ErrNotFound):
		return Caller{}, ErrInvalidUser
	case err != nil:
		return Caller{}, err
	case user.Disable:
		return Caller{}, ErrDisabledUser
	// The original's tokens name no password. They hold until the user is bound.
	case (c.Session != "" || user.Bound) && c.Session != session(secret, user):
		return Caller{}, ErrInvalidUser
	}
	return Caller{Name: c.Username, Local: true, Rights: s.RightsOf(Principals{Local: true, Names: []string{c.Username}})}, nil
}
