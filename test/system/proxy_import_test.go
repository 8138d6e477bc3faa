//go:build system && linux

package system

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	storedSigningKey = "/auth_proxy/token_signing_key"
	storedDirectory  = "/auth_proxy/ldap_configuration"
)

// proxyOverContivsDump imports the dump, and prepares a proxy whose netmaster has two tenants.
func proxyOverContivsDump(t *testing.T) (*harness.Proxy, *harness.Host) {
	store := harness.StartCluster(t, 1, "--enable-v2").Hosts[0]
	dump := contivRecording(t, "v2-dump.json", startRecordedDirectory(t))
	harness.Run(t, "import-v2", "--from", harness.WriteFile(t, filepath.Join(t.TempDir(), "dump.json"), dump), "--to", store.ClientURL()).Expect(0)

	netmaster := startRecordedNetmaster(t, netmasterCall{Method: http.MethodGet, Path: "/version", Status: http.StatusOK, Reply: `{"Version":"1.2.1"}`})
	netmaster.play([]netmasterCall{{
		Method: http.MethodGet, Path: "/api/v1/tenants/", Status: http.StatusOK,
		Reply: `[{"key":"blue","tenantName":"blue"},{"key":"red","tenantName":"red"}]`,
	}})
	p := harness.NewProxy(t, store)
	p.Netmaster = netmaster.Listener.Addr().String()
	return p, store
}

func expectTenantsSeen(t *testing.T, p *harness.Proxy, token, want string) {
	t.Helper()
	var tenants []struct{ Key string }
	harness.Must(t, json.Unmarshal([]byte(p.Expect(http.StatusOK, token, http.MethodGet, "/api/v1/tenants/", "").Body), &tenants))
	var got []string
	for _, tenant := range tenants {
		got = append(got, tenant.Key)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%s sees the tenants %q, not %q", tokenPart(t, token, 1)["username"], got, want)
	}
}

func TestProxyAdmitsImportedUsersUnderANewKey(t *testing.T) {
	t.Parallel()
	p, _ := proxyOverContivsDump(t)
	p.NewRSAKey()
	p.Start()

	admin := p.Login("admin", "admin")
	expectTenantsSeen(t, p, admin, "blue red")
	expectTenantsSeen(t, p, p.Login("alice", "alice-throwaway"), "blue")
	expectTenantsSeen(t, p, p.Login("bob", "bob-throwaway-3"), "")
	expectTenantsSeen(t, p, p.Login("ops", "ops"), "")
	p.Process.AwaitLog("admin: it still has the default password")
	p.Process.AwaitLog("ops: it still has the default password")

	if reply := p.TryLogin("carol@example.test", "carol-throwaway"); reply.Status != http.StatusUnauthorized {
		t.Errorf("the disabled user's login gave %s", reply)
	}
	p.Expect(http.StatusOK, admin, http.MethodPatch, harness.ProxyAPI+"/local_users/carol@example.test/", `{"disable":false}`)
	p.Login("carol@example.test", "carol-throwaway")

	// The directory's password went with the old key. That is an outage, until it is typed again.
	if reply := p.TryLogin("dana", "dana-throwaway"); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("a directory login without the service account's password gave %s", reply)
	}
	p.Expect(http.StatusOK, admin, http.MethodPatch, harness.ProxyAPI+"/ldap_configuration/", `{"service_account_password":"svc-throwaway"}`)
	expectTenantsSeen(t, p, p.Login("dana", "dana-throwaway"), "red")
}

func TestProxyKeepsSecretsSealedUnderItsKey(t *testing.T) {
	t.Parallel()
	p, store := proxyOverContivsDump(t)
	key, signingKey := p.NewRSAKey(), strings.Repeat(rand.Text(), 5)[:128]
	sealedKey := sealAsContiv(t, key, signingKey)
	store.V2(http.MethodPut, storedSigningKey, "value="+url.QueryEscape(sealedKey))
	settings := storedSettings(t, store)
	settings["service_account_password"] = sealAsContiv(t, key, "svc-throwaway")
	text, err := json.Marshal(settings)
	harness.Must(t, err)
	store.V2(http.MethodPut, storedDirectory, "value="+url.QueryEscape(string(text)))
	p.Start()

	alice := tokenAsContiv(signingKey, "alice", "alice")
	expectTenantsSeen(t, p, alice, "blue")
	expectTenantsSeen(t, p, tokenAsContiv(signingKey, "CN=Dana,"+recordedBase, "CN=Team,"+recordedBase+";CN=NetOps,"+recordedBase), "red")
	dana := p.Login("dana", "dana-throwaway")
	expectTenantsSeen(t, p, dana, "red")

	// An old proxy beside this one can still read the store, and check our tokens.
	if signed := dana[:strings.LastIndex(dana, ".")]; dana != signAsContiv(signingKey, signed) {
		t.Error("a new token is not signed with the stored key")
	}
	if store.V2(http.MethodGet, storedSigningKey, "").Node.Value != sealedKey {
		t.Error("the signing key was rewritten")
	}
	admin := tokenAsContiv(signingKey, "admin", "admin")
	p.Expect(http.StatusOK, admin, http.MethodPatch, harness.ProxyAPI+"/ldap_configuration/", `{"service_account_password":"another"}`)
	sealed, err := base64.StdEncoding.DecodeString(fmt.Sprint(storedSettings(t, store)["service_account_password"]))
	harness.Must(t, err)
	if password, err := rsa.DecryptOAEP(md5.New(), nil, key, sealed, nil); string(password) != "another" {
		t.Errorf("the new directory password unseals as %q: %v", password, err)
	}

	// The old proxy's tokens end with their password, as ours do.
	p.Expect(http.StatusOK, admin, http.MethodPatch, harness.ProxyAPI+"/local_users/alice/", `{"password":"alice-throwaway-2"}`)
	if reply := p.Do(alice, http.MethodGet, "/api/v1/tenants/", ""); reply.Status != http.StatusUnauthorized {
		t.Errorf("an old token outlives its password: %s", reply)
	}
}

func storedSettings(t *testing.T, store *harness.Host) (settings map[string]any) {
	harness.Must(t, json.Unmarshal([]byte(store.V2(http.MethodGet, storedDirectory, "").Node.Value), &settings))
	return settings
}

// The functions below follow the contract, and share no code with the proxy.

func sealAsContiv(t *testing.T, key *rsa.PrivateKey, secret string) string {
	sealed, err := rsa.EncryptOAEP(md5.New(), rand.Reader, &key.PublicKey, []byte(secret), nil)
	harness.Must(t, err)
	return base64.StdEncoding.EncodeToString(sealed)
}

func tokenAsContiv(signingKey, username, principals string) string {
	claims := fmt.Appendf(nil, `{"exp":%d,"iss":"auth_proxy","principals":%q,"username":%q}`, time.Now().Add(time.Hour).Unix(), principals, username)
	encode := base64.RawURLEncoding.EncodeToString
	return signAsContiv(signingKey, encode([]byte(`{"alg":"HS256","typ":"JWT"}`))+"."+encode(claims))
}

func signAsContiv(signingKey, text string) string {
	mac := hmac.New(sha256.New, []byte(signingKey))
	mac.Write([]byte(text))
	return text + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
