//go:build system && linux

package system

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/directory"
	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	ldapSettingsPath = harness.ProxyAPI + "/ldap_configuration/"
	ldapGrantsPath   = harness.ProxyAPI + "/authorizations/"
)

// ldapProxy is a proxy that logs users in against a slapd of its own.
type ldapProxy struct {
	*harness.Proxy
	t     *testing.T
	store *harness.Host
	slapd slapd
	admin string
}

func startLDAPProxy(t *testing.T) ldapProxy {
	t.Helper()
	t.Parallel()
	p := ldapProxy{t: t, slapd: startSlapd(t), store: harness.StartCluster(t, 1, "--enable-v2").Hosts[0]}
	for _, name := range []string{"admin", "ops", "alice"} {
		p.store.SeedProxyUser(name, name+"-throwaway")
	}
	p.Proxy = harness.NewProxy(t, p.store)
	p.Flags = []string{"--debug"}
	p.admin = p.Start().Login("admin", "admin-throwaway")
	p.configure(func(*directory.Settings) {})
	return p
}

func (p ldapProxy) configure(change func(*directory.Settings)) {
	p.t.Helper()
	settings := p.slapd.settings()
	change(&settings)
	body, err := json.Marshal(settings)
	harness.Must(p.t, err)
	p.Expect(http.StatusOK, p.admin, http.MethodPut, ldapSettingsPath, string(body))
}

func (p ldapProxy) makeAdmin(group string) {
	p.t.Helper()
	p.Expect(http.StatusCreated, p.admin, http.MethodPost, ldapGrantsPath, fmt.Sprintf(`{"principalName":%q,"local":false,"role":"admin"}`, group))
}

func (p ldapProxy) expectLogin(status int, name, password string) {
	p.t.Helper()
	if reply := p.TryLogin(name, password); reply.Status != status {
		p.t.Fatalf("the login of %q: want %d, got %s", name, status, reply)
	}
}

// expectGroups logs in, and checks the DN and the groups in the token.
func (p ldapProxy) expectGroups(name, password, cn string, groups ...string) (token string) {
	p.t.Helper()
	token = p.Login(name, password)
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	harness.Must(p.t, err)
	var claims struct{ Username, Principals string }
	harness.Must(p.t, json.Unmarshal(payload, &claims))
	var want []string
	for _, group := range groups {
		want = append(want, inBase(group))
	}
	got := slices.Sorted(strings.SplitSeq(claims.Principals, ";"))
	if claims.Username != inBase(cn) || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		p.t.Fatalf("%s: want %s in %q, got %+v", name, cn, want, claims)
	}
	return token
}

func TestProxyLDAPActiveDirectory(t *testing.T) {
	p := startLDAPProxy(t)
	token := p.expectGroups("DANA", "dana-throwaway", "Dana", "Team", "NetOps")
	p.Expect(http.StatusForbidden, token, http.MethodGet, ldapGrantsPath, "")
	p.makeAdmin(inBase("NetOps"))
	p.Expect(http.StatusOK, token, http.MethodGet, ldapGrantsPath, "")

	p.expectLogin(http.StatusUnauthorized, "dana", "wrong")
	p.expectLogin(http.StatusBadRequest, "dana", "")
	p.expectLogin(http.StatusUnauthorized, "nobody", "dana-throwaway")
	p.expectLogin(http.StatusUnauthorized, "solo", "solo-throwaway")
	p.expectLogin(http.StatusUnauthorized, "twin", "twin-throwaway")
}

func TestProxyLDAPOpenLDAP(t *testing.T) {
	p := startLDAPProxy(t)
	p.expectLogin(http.StatusUnauthorized, "omar", "omar-throwaway")
	p.Expect(http.StatusOK, p.admin, http.MethodPatch, ldapSettingsPath, `{"schema":"openldap"}`)
	p.makeAdmin(inBase("unique"))
	token := p.expectGroups("Omar", "omar-throwaway", "Omar (ops)", "named", "posix", "unique")
	p.Expect(http.StatusOK, token, http.MethodGet, ldapGrantsPath, "")
	p.expectLogin(http.StatusUnauthorized, "omar", "wrong")
}

func TestProxyLDAPCountsThePrimaryGroup(t *testing.T) {
	p := startLDAPProxy(t)
	p.makeAdmin(inBase("Domain Users"))
	// The group is not below the base DN.
	p.configure(func(s *directory.Settings) { s.BaseDN = inBase("Pia") })
	p.Expect(http.StatusOK, p.expectGroups("pia", "pia-throwaway", "Pia", "Domain Users", "Team", "NetOps"), http.MethodGet, ldapGrantsPath, "")
	p.configure(func(s *directory.Settings) { s.Schema = directory.OpenLDAP })
	p.expectGroups("gil", "gil-throwaway", "Gil", "posix")
}

func TestProxyLDAPTestsSettingsWithoutSavingThem(t *testing.T) {
	p := startLDAPProxy(t)
	for patch, cause := range map[string]string{
		`{"service_account_password":"wrong"}`:                "bind as the service account",
		`{"base_dn":"cn=nowhere,` + ldapBase + `"}`:           "search the base DN",
		`{"start_tls":true,"tls_cert_issued_to":"ldap.test"}`: "certificate",
	} {
		harness.Mentions(t, p.Expect(http.StatusBadRequest, p.admin, http.MethodPost, ldapSettingsPath+"test/", patch).Body, cause)
	}
	p.Expect(http.StatusOK, p.admin, http.MethodPost, ldapSettingsPath+"test/", "{}")
	p.Expect(http.StatusForbidden, p.Login("dana", "dana-throwaway"), http.MethodPost, ldapSettingsPath+"test/", "{}")
}

func TestProxyLDAPVerifiesTLS(t *testing.T) {
	p := startLDAPProxy(t)
	_, _, otherCA := selfSigned(t)
	for _, ldaps := range []bool{false, true} {
		for _, c := range []struct {
			ca, name string
			status   int
		}{
			{strings.ReplaceAll(otherCA+p.slapd.ca, "\n", "\r\n"), "ldap.test", http.StatusOK},
			{p.slapd.ca, "other.test", http.StatusServiceUnavailable},
			{otherCA, "ldap.test", http.StatusServiceUnavailable},
			{"", "ldap.test", http.StatusServiceUnavailable},
			{"", "", http.StatusOK},
		} {
			p.configure(func(s *directory.Settings) {
				s.StartTLS, s.LDAPS = !ldaps, ldaps
				s.CACertificate, s.TLSCertIssuedTo, s.InsecureSkipVerify = c.ca, c.name, c.name == ""
				if ldaps {
					s.Port++
				}
			})
			p.expectLogin(c.status, "dana", "dana-throwaway")
		}
	}
	p.expectNoBindInClear()
}

// expectNoBindInClear stops slapd, whose log gives the strength of each bind's encryption.
func (p ldapProxy) expectNoBindInClear() {
	p.t.Helper()
	p.slapd.Kill()
	harness.Mentions(p.t, p.slapd.Log(), "mech=SIMPLE bind_ssf=0 ssf=")
	if strings.Contains(p.slapd.Log(), "bind_ssf=0 ssf=0") {
		p.t.Fatal("a password was sent in clear")
	}
}

func TestProxyLDAPOutageIsNoBadPassword(t *testing.T) {
	p := startLDAPProxy(t)
	for cause, change := range map[string]func(*directory.Settings){
		"bind as the service account": func(s *directory.Settings) { s.ServiceAccountPassword = "stale" },
		"search the base DN":          func(s *directory.Settings) { s.BaseDN = inBase("missing") },
		"connection refused":          func(s *directory.Settings) { s.Port += 2 },
	} {
		p.configure(change)
		p.expectLogin(http.StatusServiceUnavailable, "dana", "dana-throwaway")
		p.Process.AwaitLog(cause)
		p.expectLogin(http.StatusOK, "alice", "alice-throwaway")
	}
}

func TestProxyLDAPDefect03NameIsEscaped(t *testing.T) {
	p := startLDAPProxy(t)
	p.expectGroups("odd (*)", "odd-throwaway", "Odd", "Team", "NetOps")
	for _, name := range []string{"da*", "dana)(cn=Dana", `\64ana`, "dana)"} {
		p.expectLogin(http.StatusUnauthorized, name, "dana-throwaway")
	}
	p.configure(func(s *directory.Settings) { s.Schema = directory.OpenLDAP })
	p.expectLogin(http.StatusUnauthorized, "om*", "omar-throwaway")
}

func TestProxyLDAPDefect10PatchKeepsTLS(t *testing.T) {
	p := startLDAPProxy(t)
	const flags = `"start_tls":true,"insecure_skip_verify":true`
	for _, patch := range []string{"{" + flags + "}", "{" + flags + "}", fmt.Sprintf(`{"port":%d}`, p.slapd.port)} {
		harness.Mentions(t, p.Expect(http.StatusOK, p.admin, http.MethodPatch, ldapSettingsPath, patch).Body, flags)
		p.expectLogin(http.StatusOK, "dana", "dana-throwaway")
	}
	p.expectNoBindInClear()
}

func TestProxyLDAPDefect11LocalPasswordStaysLocal(t *testing.T) {
	p := startLDAPProxy(t)
	p.expectLogin(http.StatusUnauthorized, "alice", "mistyped")
	p.expectLogin(http.StatusUnauthorized, "alice", "alice-in-directory")
	p.Expect(http.StatusOK, p.admin, http.MethodPatch, harness.ProxyAPI+"/local_users/alice/", `{"disable":true}`)
	p.expectLogin(http.StatusUnauthorized, "alice", "alice-throwaway")

	p.expectLogin(http.StatusOK, "dana", "dana-throwaway")
	p.slapd.AwaitLog("sAMAccountName=dana")
	if strings.Contains(strings.ToLower(p.slapd.Log()), "alice") {
		t.Fatal("the directory was asked about a local user")
	}
}

func TestProxyLDAPLocalUserHidesEverySpelling(t *testing.T) {
	p := startLDAPProxy(t)
	p.Expect(http.StatusOK, p.admin, http.MethodPatch, harness.ProxyAPI+"/local_users/alice/", `{"disable":true}`)
	for _, name := range []string{"Alice", " alice ", "\uff41lice"} {
		p.expectLogin(http.StatusUnauthorized, name, "alice-in-directory")
	}
	// Only the directory knows that this is another name of hers.
	p.configure(func(s *directory.Settings) { s.Schema = directory.OpenLDAP })
	p.expectLogin(http.StatusUnauthorized, "a.example", "alice-in-directory")

	p.expectLogin(http.StatusOK, " OMAR ", "omar-throwaway")
	p.slapd.AwaitLog(`BIND dn="cn=Omar`)
	if log := p.slapd.Log(); strings.Contains(log, `BIND dn="cn=Ali`) || strings.Contains(strings.ToLower(log), "lice") {
		t.Fatal("the directory was sent a local user's name or password")
	}
}

func TestProxyLDAPTokensEndWithTheirDirectory(t *testing.T) {
	p := startLDAPProxy(t)
	p.makeAdmin(inBase("NetOps"))
	dana := p.Login("dana", "dana-throwaway")
	p.configure(func(s *directory.Settings) { s.StartTLS, s.InsecureSkipVerify = true, true })
	p.Expect(http.StatusOK, dana, http.MethodGet, ldapGrantsPath, "")

	p.Expect(http.StatusNoContent, p.admin, http.MethodDelete, ldapSettingsPath, "")
	p.Expect(http.StatusUnauthorized, dana, http.MethodGet, ldapGrantsPath, "")
	p.configure(func(*directory.Settings) {})
	p.Expect(http.StatusUnauthorized, dana, http.MethodGet, ldapGrantsPath, "")

	dana = p.Login("dana", "dana-throwaway")
	p.Expect(http.StatusOK, dana, http.MethodGet, ldapGrantsPath, "")
	p.configure(func(s *directory.Settings) { s.BaseDN = inBase("Team") })
	p.Expect(http.StatusUnauthorized, dana, http.MethodGet, ldapGrantsPath, "")
}

func TestProxyLDAPDefect21SemicolonSplitsNoGroup(t *testing.T) {
	p := startLDAPProxy(t)
	p.makeAdmin(inBase("NetOps"))
	token := p.Login("semi", "semi-throwaway")
	p.Expect(http.StatusForbidden, token, http.MethodGet, ldapGrantsPath, "")
	p.makeAdmin(inBase(`Guests\;cn=NetOps`))
	p.Expect(http.StatusOK, token, http.MethodGet, ldapGrantsPath, "")
}

func TestProxyLDAPDefect21MissingGroupEndsItsChain(t *testing.T) {
	startLDAPProxy(t).expectGroups("lost", "lost-throwaway", "Lost", "Gone", "svc", "Team", "NetOps")
}

func TestProxyLDAPDefect21SecretsStayHidden(t *testing.T) {
	p := startLDAPProxy(t)
	token := p.Login("dana", "dana-throwaway")
	p.expectLogin(http.StatusUnauthorized, "dana", "dana-mistyped")
	p.Expect(http.StatusForbidden, token, http.MethodGet, ldapSettingsPath, "")
	shown := p.Expect(http.StatusOK, p.admin, http.MethodGet, ldapSettingsPath, "").Body + p.Stop().Process.Log()
	for _, secret := range []string{token, p.admin, "dana-throwaway", "dana-mistyped", ldapServicePassword} {
		if strings.Contains(shown, secret) {
			t.Errorf("%q is in the log or in the settings", secret)
		}
	}
}
