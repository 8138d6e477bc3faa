package pki

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

func identity(t *testing.T, a *Authority, hosts ...string) *Identity {
	id := must(NewIdentity(a, 3*time.Hour, hosts))
	t.Cleanup(func() { check(t, id.Close()) })
	return id
}

func (p Paths) pair() tls.Certificate { return must(tls.LoadX509KeyPair(p.Cert, p.Key)) }

func (p Paths) roots() []*x509.Certificate { return must(decode(must(os.ReadFile(p.CA)))).certs }

func (p Paths) config() *tls.Config {
	roots := poolOf(p.roots())
	return &tls.Config{Certificates: []tls.Certificate{p.pair()}, RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}
}

func issueTo(t *testing.T, a *Authority, lifetime time.Duration) Paths {
	dir := t.TempDir()
	check(t, WriteDir(dir, must(a.IssueClient("app", lifetime, time.Now()))))
	return Paths{Cert: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key"), CA: filepath.Join(dir, "ca.crt")}
}

func TestRefreshReissuesOnlyWhenDue(t *testing.T) {
	all := history(1)
	first, second := must(Parse(all[0])), must(Parse(all[1]))
	one, two := []string{"10.0.0.1"}, []string{"10.0.0.1", "Etcd.example."}
	id, start := identity(t, first, one...), time.Now()
	for _, step := range []struct {
		why     string
		a       *Authority
		hosts   []string
		after   time.Duration
		reissue bool
	}{
		{"nothing is due", first, one, 59 * time.Minute, false},
		{"a third is gone", first, one, time.Hour, true},
		{"a new host", first, two, time.Hour, true},
		{"fewer hosts", first, one, time.Hour, false},
		{"a new version", second, two, time.Hour, true},
		{"the clock went back", second, two, 0, true},
	} {
		before := id.Peer.pair().Leaf
		check(t, id.Refresh(step.a, step.hosts, "", start.Add(step.after)))
		leaf := id.Peer.pair().Leaf
		if state := id.State(); leaf.Equal(before) == step.reissue || state.Issuer != step.a.Versions()[0] || !state.NotAfter.Equal(leaf.NotAfter) {
			t.Errorf("%s: reissued is %v, with %+v", step.why, !leaf.Equal(before), state)
		}
	}
	leaf := id.Client.pair().Leaf
	check(t, leaf.VerifyHostname("etcd.example"))
	check(t, leaf.VerifyHostname("10.0.0.1"))
	if leaf.Subject.CommonName != "" {
		t.Errorf("the gateway would lend the user %q", leaf.Subject.CommonName)
	}
	if n := testing.AllocsPerRun(10, func() { check(t, id.Refresh(second, two, "", start)) }); n > 0 {
		t.Errorf("an idle Refresh allocates %v times", n)
	}
}

func TestHostsAsPeopleWriteThem(t *testing.T) {
	a := must(Parse(history(0)[0]))
	leaf := identity(t, a, "", "0.0.0.0", "[::1]", "fe80::1%eth0", "*.etcd.svc", "my_host", "bücher.example").Client.pair().Leaf
	if got, want := fmt.Sprint(leaf.IPAddresses, leaf.DNSNames), "[::1 fe80::1] [*.etcd.svc my_host xn--bcher-kva.example]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	_, err := NewIdentity(a, day, []string{"etcd:2379"})
	expectError(t, err, "etcd:2379", "port")
}

func TestTrustFollowsTheMinVersion(t *testing.T) {
	a := must(Parse(history(2)[2]))
	id, names := identity(t, a), a.Versions()
	for minVersion, want := range map[string]int{"": 3, "unknown": 3, names[2]: 3, names[1]: 2, names[0]: 1} {
		check(t, id.Refresh(a, nil, minVersion, time.Now()))
		if got := id.State().Trusted; !slices.Equal(got, names[:want]) || len(id.Peer.roots()) != want || len(id.Client.roots()) != want {
			t.Errorf("minVersion %q trusts %v, want %v", minVersion, got, names[:want])
		}
	}
}

func serveHealth(t *testing.T, config *tls.Config, options ...grpc.ServerOption) (dial func(*tls.Config) healthpb.HealthClient) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer(append(options, grpc.Creds(grpccredentials.NewTLS(config)))...)
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return func(config *tls.Config) healthpb.HealthClient {
		conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithNoProxy(), grpc.WithTransportCredentials(grpccredentials.NewTLS(config))))
		t.Cleanup(func() { _ = conn.Close() })
		return healthpb.NewHealthClient(conn)
	}
}

func TestAdminTLSKnowsItsOwnCluster(t *testing.T) {
	all := history(1)
	for i, members := range []Files{all[0], all[1], history(0)[0]} {
		dial := serveHealth(t, identity(t, must(Parse(members))).Peer.config())
		for _, admins := range all {
			_, err := dial(must(must(Parse(admins)).AdminTLS())).Check(t.Context(), nil)
			if i < len(all) {
				check(t, err)
			} else {
				expectError(t, err, "not from this peer-ca.crt")
			}
		}
	}
}

func TestOldClients(t *testing.T) {
	all := history(2)
	first, second, third := must(Parse(all[0])), must(Parse(all[1])), must(Parse(all[2]))
	id, start := identity(t, first, "127.0.0.1"), time.Now()
	chainFrom := func(a *Authority) []*x509.Certificate {
		chain, _, err := readCerts(issueTo(t, a, day).Cert)
		check(t, err)
		return chain
	}
	expect := func(why string, at time.Duration, want bool) {
		t.Helper()
		if got := id.clients.anyOld(start.Add(at)); got != want {
			t.Fatalf("%s: got %v", why, got)
		}
	}
	old := chainFrom(first)
	visit := func(at time.Duration) { id.clients.depart(id.clients.arrive(old, start.Add(at)), start.Add(at)) }

	watcher := id.clients.arrive(chainFrom(first), start)
	id.clients.arrive(chainFrom(second), start)
	id.clients.arrive(chainFrom(third), start)
	expect("one version", 0, false)

	check(t, id.Refresh(second, nil, "", start))
	expect("a connection from before the rotation", time.Hour, true)
	id.clients.depart(watcher, start.Add(time.Hour))
	expect("it has just closed", time.Hour, true)
	expect("only new clients are left", time.Hour+leastPatience, false)

	visit(2 * time.Hour)
	expect("a single command", 2*time.Hour+time.Second, true)
	expect("it has not come back", 2*time.Hour+leastPatience, false)
	visit(2*time.Hour + 5*time.Minute)
	expect("a job that runs every five minutes", 2*time.Hour+14*time.Minute, true)
	expect("it has missed two turns", 2*time.Hour+15*time.Minute, false)
}

func TestCheckFiles(t *testing.T) {
	a := must(Parse(history(0)[0]))
	own, other, lasting := issueTo(t, a, 90*day), issueTo(t, a, day), issueTo(t, a, caLifetime)
	for _, c := range []struct {
		files            Paths
		host             string
		after            time.Duration
		warning, failure string
	}{
		{files: own, host: "0.0.0.0"},
		{files: Paths{Cert: own.Cert, Key: own.Key}},
		{files: own, host: "10.0.0.1", warning: own.Cert + " has no SAN for 10.0.0.1"},
		{files: own, after: 61 * day, warning: own.Cert + " expires on"},
		{files: lasting, after: caLifetime - day, warning: lasting.CA + " expires on"},
		{files: own, after: 91 * day, failure: own.Cert + " expired on"},
		{files: own, after: -day, failure: own.Cert + " is not valid until"},
		{files: Paths{CA: own.CA}, after: caLifetime + day, failure: own.CA + " expired on"},
		{files: Paths{Cert: own.Cert, Key: other.Key}, failure: other.Key + " does not match"},
		{files: Paths{Cert: own.Key, Key: own.Cert}, failure: own.Key + " holds no PEM certificate"},
		{files: Paths{Cert: own.Cert}, failure: "half of a pair"},
		{files: Paths{CA: own.CA + "x"}, failure: "no such file"},
	} {
		warnings, err := CheckFiles(c.files.Cert, c.files.Key, c.files.CA, []string{c.host}, time.Now().Add(c.after))
		if c.failure != "" {
			expectError(t, err, c.failure)
		} else if text := strings.Join(warnings, "\n"); err != nil || !strings.Contains(text, c.warning) || (text == "") != (c.warning == "") {
			t.Errorf("%+v: got %q, %v", c, warnings, err)
		}
	}
}
