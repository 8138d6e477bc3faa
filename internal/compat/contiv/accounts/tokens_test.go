package accounts

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"
	v2 "go.etcd.io/etcd/client/v2"
)

// stateWith needs no store, since its signing key exists already.
func stateWith(t testing.TB, grants ...Grant) *State {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	keyring := &Keyring{}
	if err != nil || keyring.Use(key) != nil {
		t.Fatal("no key could be made:", err)
	}
	return &State{store: &Store{keyring: keyring}, grants: grants, nodes: map[string]*v2.Node{
		signingKey:     {Value: keyring.seal(rand.Text())},
		settingsKey:    {Value: `{"server":"ldap.example"}`},
		userKey(Admin): {Value: `{"username":"admin"}`},
	}}
}

func tenantGrant(group, tenant string) Grant {
	return Grant{Principal: group, Claim: tenantPrefix + tenant, Role: RoleOps}
}

func TestDefect21AGroupWithASemicolonStaysWhole(t *testing.T) {
	const group = `cn=guests\;cn=staff,dc=example`
	s := stateWith(t, tenantGrant(group, "blue"), tenantGrant("cn=staff,dc=example", "red"))
	token, err := s.DirectoryToken(t.Context(), "cn=alice,dc=example", []string{group})
	if err != nil {
		t.Fatal(err)
	}
	if caller, err := s.Authenticate(t.Context(), token); err != nil || !maps.Equal(caller.Tenants, map[string]bool{"blue": true}) {
		t.Fatalf("got %+v, %v", caller, err)
	}
}

func TestOnlyCurrentSignedTokensPass(t *testing.T) {
	s := stateWith(t)
	secret, err := s.signingSecret(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	const future = 1 << 33
	for name, c := range map[string]struct {
		method jwt.SigningMethod
		key    any
		claims jwt.MapClaims
		want   error
	}{
		"the original's":  {jwt.SigningMethodHS256, secret, jwt.MapClaims{"username": Admin, "exp": future}, nil},
		"expired":         {jwt.SigningMethodHS256, secret, jwt.MapClaims{"username": Admin, "exp": 1}, ErrBadToken},
		"endless":         {jwt.SigningMethodHS256, secret, jwt.MapClaims{"username": Admin}, ErrBadToken},
		"path for a name": {jwt.SigningMethodHS256, secret, jwt.MapClaims{"username": "./admin", "exp": future}, ErrBadToken},
		"another key":     {jwt.SigningMethodHS256, []byte(rand.Text()), jwt.MapClaims{"username": Admin, "exp": future}, ErrBadToken},
		"unsigned":        {jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, jwt.MapClaims{"username": Admin, "exp": future}, ErrBadToken},
	} {
		token, err := jwt.NewWithClaims(c.method, c.claims).SignedString(c.key)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := s.Authenticate(t.Context(), token); !errors.Is(err, c.want) {
			t.Errorf("%s: want %v, got %v", name, c.want, err)
		}
	}
}

// FuzzToken checks that any name and group survive a token that Contiv's UI can
// read, and that no other payload passes under its signature.
func FuzzToken(f *testing.F) {
	f.Add("cn=alice", "cn=staff", `{"username":"admin","exp":8589934592}`)
	f.Add("cn=Zoë ???>>>~~~", `cn=a\;cn=😀`, "e30.e30.")
	s := stateWith(f)
	f.Fuzz(func(t *testing.T, name, group, forged string) {
		if name = "cn=" + name; !utf8.ValidString(name) || !utf8.ValidString(group) {
			t.Skip("a DN is UTF-8")
		}
		s.grants = []Grant{tenantGrant(group, "blue")}
		token, err := s.DirectoryToken(t.Context(), name, []string{group})
		if err != nil {
			t.Fatal(err)
		}
		caller, err := s.Authenticate(t.Context(), token)
		if err != nil || caller.Name != name || caller.Local || !caller.Tenants["blue"] {
			t.Fatalf("%s gave %+v, %v", token, caller, err)
		}
		parts := strings.Split(token, ".")
		if strings.ContainsAny(parts[1], "-_") {
			t.Fatalf("the UI cannot decode %s", parts[1])
		}
		for _, other := range []string{forged, parts[0] + "." + base64.RawURLEncoding.EncodeToString([]byte(forged)) + "." + parts[2]} {
			if caller, err := s.Authenticate(t.Context(), other); other != token && !errors.Is(err, ErrBadToken) {
				t.Fatalf("%s gave %+v, %v", other, caller, err)
			}
		}
	})
}
