package harness

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// ProxyAPI is the root of the proxy's own routes.
const ProxyAPI = "/api/v1/auth_proxy"

// Proxy is Contiv's API proxy on loopback. Changes to its fields take effect at the next Start.
type Proxy struct {
	Address, StoreURL string
	// Netmaster is host:port. Empty means a closed port, and no check at the start.
	Netmaster string
	// CertFile and KeyFile start as an EC pair. Replicas share a key by sharing them.
	CertFile, KeyFile string
	// AdminPassword is for a new store; empty leaves the proxy to generate one.
	AdminPassword string
	// Flags and Env are added to the usual ones.
	Flags, Env []string
	// Client accepts any certificate and follows no redirect.
	Client *http.Client
	// Process is the latest that was started.
	Process *Process

	t          testing.TB
	closedPort int
}

// ProxyReply is a whole answer of the proxy.
type ProxyReply struct {
	Status int
	Header http.Header
	Body   string
}

func (r ProxyReply) String() string { return fmt.Sprintf("%d %.500s", r.Status, r.Body) }

// NewProxy prepares a proxy over a host that has --enable-v2, and does not start it.
func NewProxy(t testing.TB, store *Host) *Proxy {
	t.Helper()
	port, dir := Ports(t, 1), t.TempDir()
	p := &Proxy{
		Address: Loopback(port), StoreURL: store.ClientURL(), AdminPassword: "first-admin-password",
		CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "local.key"),
		Client: &http.Client{
			Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 16},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       Patience,
		},
		t: t, closedPort: port + 1,
	}
	t.Cleanup(p.Client.CloseIdleConnections)
	p.NewECKey()
	return p
}

// NewECKey replaces the key and the certificate.
func (p *Proxy) NewECKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(p.t, err)
	p.writePair(key)
	return key
}

// NewRSAKey replaces the key and the certificate.
func (p *Proxy) NewRSAKey() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Must(p.t, err)
	p.writePair(key)
	return key
}

// writePair makes a certificate like Kubespray's: self-signed, with no SAN.
func (p *Proxy) writePair(key crypto.Signer) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "proxy.test"}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(p.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	Must(p.t, err)
	WriteFile(p.t, p.KeyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	WriteFile(p.t, p.CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
}

// URL is the proxy's root, with no final slash.
func (p *Proxy) URL() string { return "https://" + p.Address }

// Launch starts the process and does not wait for it.
func (p *Proxy) Launch() *Proxy {
	p.t.Helper()
	netmaster, env := p.Netmaster, []string{}
	if netmaster == "" {
		netmaster, env = Loopback(p.closedPort), append(env, "NO_NETMASTER_STARTUP_CHECK=1")
	}
	if p.AdminPassword != "" {
		env = append(env, "AUTOETCD_ADMIN_PASSWORD="+p.AdminPassword)
	}
	cmd := Command(append([]string{
		Binary(p.t), "proxy", "--listen-address=" + p.Address, "--netmaster-address=" + netmaster,
		"--tls-certificate=" + p.CertFile, "--tls-key-file=" + p.KeyFile,
		"--data-store-driver=etcd", "--data-store-address=" + p.StoreURL,
		// On a busy machine, hashing passwords can outlast the default.
		fmt.Sprint("--client-write-timeout=", Patience.Seconds()),
	}, p.Flags...)...)
	cmd.Env = append(append(cmd.Env, env...), p.Env...)
	p.Process = Spawn(p.t, "the proxy at "+p.Address, cmd)
	return p
}

// Start starts the process and waits until it is ready.
func (p *Proxy) Start() *Proxy {
	p.t.Helper()
	return p.Launch().AwaitReady()
}

// AwaitReady waits for a 200 from /readyz.
func (p *Proxy) AwaitReady() *Proxy {
	p.t.Helper()
	Eventually(p.t, "the proxy to be ready", func() error {
		if p.Process.Exited() {
			p.t.Fatal("the proxy exited")
		}
		reply, err := p.Try("", http.MethodGet, "/readyz", "")
		if err == nil && reply.Status != http.StatusOK {
			err = fmt.Errorf("/readyz gave %s", reply)
		}
		return err
	})
	return p
}

// Stop sends SIGTERM, and expects a clean exit.
func (p *Proxy) Stop() *Proxy {
	p.t.Helper()
	p.Client.CloseIdleConnections()
	p.Process.Signal(syscall.SIGTERM)
	p.Process.Wait().Expect(0)
	return p
}

// Send makes one attempt at a request with these headers. A refusal is a reply, not an error.
func (p *Proxy) Send(header http.Header, method, path, body string) (ProxyReply, error) {
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.URL()+path, strings.NewReader(body))
	if err != nil {
		return ProxyReply{}, err
	}
	request.Header = header
	response, err := p.Client.Do(request)
	if err != nil {
		return ProxyReply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return ProxyReply{response.StatusCode, response.Header, string(text)}, err
}

// Try is Send with a token, or with none if that is empty.
func (p *Proxy) Try(token, method, path, body string) (ProxyReply, error) {
	header := http.Header{}
	if token != "" {
		header.Set("X-Auth-Token", token)
	}
	return p.Send(header, method, path, body)
}

// Do makes a request that must be answered.
func (p *Proxy) Do(token, method, path, body string) ProxyReply {
	p.t.Helper()
	reply, err := p.Try(token, method, path, body)
	Must(p.t, err)
	return reply
}

// Expect makes a request that must get this status.
func (p *Proxy) Expect(status int, token, method, path, body string) ProxyReply {
	p.t.Helper()
	reply := p.Do(token, method, path, body)
	if reply.Status != status {
		p.t.Fatalf("%s %.200s: want %d, got %s", method, path, status, reply)
	}
	return reply
}

// TryLogin returns the answer to a login, whatever it is.
func (p *Proxy) TryLogin(name, password string) ProxyReply {
	p.t.Helper()
	body, err := json.Marshal(map[string]string{"username": name, "password": password})
	Must(p.t, err)
	return p.Do("", http.MethodPost, ProxyAPI+"/login/", string(body))
}

// Login returns the token of a login that must succeed.
func (p *Proxy) Login(name, password string) string {
	p.t.Helper()
	reply := p.TryLogin(name, password)
	var answer struct{ Token string }
	if err := json.Unmarshal([]byte(reply.Body), &answer); err != nil || answer.Token == "" {
		p.t.Fatalf("the login of %s gave %s", name, reply)
	}
	return answer.Token
}

// SeedProxyUser stores a local user of the proxy, with a hash that is quick to check.
func (h *Host) SeedProxyUser(name, password string) {
	h.t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	Must(h.t, err)
	user := fmt.Sprintf(`{"username":%q,"first_name":"","last_name":"","disable":false,"password_hash":%q}`, name, base64.StdEncoding.EncodeToString(hash))
	h.V2(http.MethodPut, "/auth_proxy/local_users/"+name, "value="+url.QueryEscape(user))
}
