package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

const testTimeout = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// freeAddress is below the ports that the kernel hands out, and those of the process tests.
func freeAddress() string {
	for {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(3000+mathrand.N(7000))); err == nil {
			defer listener.Close()
			return listener.Addr().String()
		}
	}
}

func urls(texts ...string) (all []url.URL) {
	for _, text := range texts {
		all = append(all, *must(url.Parse(text)))
	}
	return all
}

// member is one host's settings and ports.
type member struct {
	t            *testing.T
	config       *embed.Config
	client, peer string
	log          *observer.ObservedLogs
	ports        *Ports
	etcd         *Etcd
}

func newMember(t *testing.T) *member {
	m := &member{t: t, config: embed.NewConfig(), client: freeAddress(), peer: freeAddress()}
	core, log := observer.New(zap.InfoLevel)
	c := m.config
	m.log, c.ZapLoggerBuilder = log, embed.NewZapLoggerBuilder(zap.New(core))
	c.Dir, c.UnsafeNoFsync, c.BcryptCost, c.EnableGRPCGateway = t.TempDir(), true, 4, true
	m.schemes("http", "http")
	return m
}

func (m *member) schemes(client, peer string) {
	c := m.config
	c.ListenClientUrls, c.ListenPeerUrls = urls(client+"://"+m.client), urls(peer+"://"+m.peer)
	c.AdvertiseClientUrls, c.AdvertisePeerUrls = c.ListenClientUrls, c.ListenPeerUrls
	c.InitialCluster = c.InitialClusterFromName(c.Name)
}

// hello answers for the agents, and says what CheckSANs found.
var hello = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if err := CheckSANs(r); err != nil {
		_, _ = io.WriteString(w, err.Error())
		return
	}
	_, _ = io.WriteString(w, "hello")
})

const needsTLS = "this needs TLS"

var refusePlain = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, needsTLS, http.StatusBadRequest) })

func (m *member) listen(agents Agents) *member {
	m.t.Helper()
	check(m.t, m.config.Validate())
	m.ports = must(Listen(m.config))
	m.t.Cleanup(func() { check(m.t, m.ports.Close()) })
	m.ports.ServePeers(refusePlain)
	check(m.t, m.ports.AdmitPeers(m.config, agents))
	return m
}

func (m *member) start() *member {
	if m.ports == nil {
		m.listen(Agents{Handler: hello})
	}
	etcd := must(m.ports.Start(*m.config))
	m.t.Cleanup(func() { etcd.Stop(0) })
	m.etcd = etcd
	return m
}

func (m *member) ready() *member {
	m.t.Helper()
	select {
	case <-m.etcd.Server.ReadyNotify():
	case <-time.After(testTimeout):
		m.t.Fatal("etcd did not get ready")
	}
	return m
}

func connect(t *testing.T, endpoint string, secure *tls.Config) *clientv3.Client {
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: secure, Logger: zap.NewNop()}))
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// web speaks the HTTP versions that it is given, and offers only those.
func web(t *testing.T, secure *tls.Config, http1, http2 bool) *http.Client {
	carrier := &http.Transport{TLSClientConfig: secure.Clone(), Protocols: new(http.Protocols)}
	carrier.Protocols.SetHTTP1(http1)
	carrier.Protocols.SetHTTP2(http2)
	t.Cleanup(carrier.CloseIdleConnections)
	return &http.Client{Transport: carrier, Timeout: testTimeout}
}

type answer struct {
	code, version int
	header        http.Header
	body          string
	err           error
}

// ask posts the body or, without one, gets. The header is names and values in turn.
func ask(client *http.Client, target, body string, header ...string) answer {
	request := must(http.NewRequest(http.MethodGet, target, nil))
	if body != "" {
		request = must(http.NewRequest(http.MethodPost, target, strings.NewReader(body)))
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.ProtoMajor, response.Header, string(text), err}
}

func (a answer) want(t *testing.T, code int, text string) answer {
	t.Helper()
	if a.err != nil || a.code != code || !strings.Contains(a.body, text) {
		t.Fatalf("got %d %.300q, error %v; want %d with %q", a.code, a.body, a.err, code, text)
	}
	return a
}

type authority struct {
	dir  string
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func newAuthority(t *testing.T) *authority {
	a := &authority{dir: t.TempDir(), key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: a.dir}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	a.cert = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key))))
	a.write("ca", "CERTIFICATE", a.cert.Raw)
	return a
}

func (a *authority) write(name, kind string, der []byte) string {
	path := filepath.Join(a.dir, name)
	must(0, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func (a *authority) issue(name, ip string) transport.TLSInfo {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: a.cert.NotAfter, IPAddresses: []net.IP{net.ParseIP(ip)}}
	file := rand.Text()
	return transport.TLSInfo{
		CertFile:      a.write(file+".crt", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key))),
		KeyFile:       a.write(file+".key", "EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key))),
		TrustedCAFile: filepath.Join(a.dir, "ca"), ClientCertAuth: true,
	}
}

// caller is a client's settings, with a new certificate for this machine.
func (a *authority) caller(name string) *tls.Config {
	return must(a.issue(name, "127.0.0.1").ClientConfig())
}

// revoke returns a CRL file.
func (a *authority) revoke(info transport.TLSInfo) string {
	serial := must(tls.LoadX509KeyPair(info.CertFile, info.KeyFile)).Leaf.SerialNumber
	list := &x509.RevocationList{
		Number: serial, NextUpdate: a.cert.NotAfter,
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: serial, RevocationTime: time.Now()}},
	}
	path := filepath.Join(a.dir, "crl")
	must(0, os.WriteFile(path, must(x509.CreateRevocationList(rand.Reader, list, a.cert, a.key)), 0o600))
	return path
}
