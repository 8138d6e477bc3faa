package compat

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	proxySigningKey   = "/auth_proxy/token_signing_key"
	proxyDirectoryKey = "/auth_proxy/ldap_configuration"
)

// startProxyWithSecrets names a directory on a closed port of loopback.
func startProxyWithSecrets(t *testing.T) *proxyBed {
	t.Helper()
	b := startProxyBed(t)
	b.Expect(http.StatusOK, b.admin, http.MethodPut, harness.ProxyAPI+"/ldap_configuration/",
		fmt.Sprintf(`{"server":"127.0.0.1","port":%d,"base_dn":"dc=test","service_account_dn":"cn=svc","service_account_password":"secret"}`, harness.Ports(t, 1)))
	return b
}

func (b *proxyBed) storedSecrets() map[string]string {
	return map[string]string{
		proxySigningKey:   b.store.V2(http.MethodGet, proxySigningKey, "").Node.Value,
		proxyDirectoryKey: b.store.V2(http.MethodGet, proxyDirectoryKey, "").Node.Value,
	}
}

func (b *proxyBed) awaitResealed(before map[string]string) {
	b.t.Helper()
	harness.Eventually(b.t, "both secrets to be sealed anew", func() error {
		for key, value := range b.storedSecrets() {
			if value == before[key] {
				return errors.New(key + " is as before")
			}
		}
		return nil
	})
}

// expectSecretsOpen takes a call to the directory as proof that its password opened.
func (b *proxyBed) expectSecretsOpen(p *harness.Proxy) {
	b.t.Helper()
	p.Expect(http.StatusOK, b.admin, http.MethodGet, usersRoute, "")
	p.TryLogin("dana", "password")
	p.Process.AwaitLog("directory login is unavailable")
	if log := p.Process.Log(); !strings.Contains(log, "connection refused") || strings.Contains(log, "does not open") {
		b.t.Fatal("the directory's password did not open")
	}
}

func (b *proxyBed) replicaWithOwnKeyFiles() *harness.Proxy {
	p := harness.NewProxy(b.t, b.store)
	for from, to := range map[string]string{b.CertFile: p.CertFile, b.KeyFile: p.KeyFile} {
		text, err := os.ReadFile(from)
		harness.Must(b.t, err)
		harness.WriteFile(b.t, to, string(text))
	}
	return p
}

func TestProxyNewKeyOnOneReplicaLeavesTheOthersWorking(t *testing.T) {
	t.Parallel()
	b := startProxyWithSecrets(t)
	other, before := b.replicaWithOwnKeyFiles().Start(), b.storedSecrets()
	b.NewRSAKey()
	b.awaitResealed(before)
	b.expectSecretsOpen(other)
	b.expectSecretsOpen(b.Stop().Start())

	// The new key was a mistake, and is gone.
	b.Stop()
	b.expectSecretsOpen(other.Stop().Start())

	// No earlier seal brings a deleted signing key back.
	b.store.V2(http.MethodDelete, proxySigningKey, "")
	b.Start().Login("admin", passwordOf("admin"))
	other.Expect(http.StatusBadRequest, b.admin, http.MethodGet, usersRoute, "")
}

func TestProxyResealsAStoreThatWasRolledBack(t *testing.T) {
	t.Parallel()
	b := startProxyWithSecrets(t)
	before := b.storedSecrets()
	b.NewECKey()
	b.awaitResealed(before)
	for key, value := range before {
		b.store.V2(http.MethodPut, key, "value="+url.QueryEscape(value))
	}
	b.awaitResealed(before)
	b.expectSecretsOpen(b.Stop().Start())
}

func TestProxyResealsWhenItIsRestartedRightAfterANewKey(t *testing.T) {
	t.Parallel()
	b := startProxyWithSecrets(t)
	b.NewECKey()
	b.expectSecretsOpen(b.Stop().Start())
}

func TestProxySaysWhenTheStoreMissedANewKey(t *testing.T) {
	t.Parallel()
	b := startProxyWithSecrets(t)
	before := b.storedSecrets()
	b.link.breakAfter(2) // in the middle of the change
	b.NewECKey()
	b.Process.AwaitLog("may still need the old TLS key")
	b.link.mend()
	b.awaitResealed(before)
	b.expectSecretsOpen(b.Stop().Start())
}
