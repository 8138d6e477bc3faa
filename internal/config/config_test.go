package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/datadriven"

	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/roster"
)

// testMachine is 10.0.0.1 and fd00::1, known to DNS as a.example.
func testMachine() surroundings {
	dns := map[string]string{"a.example": "10.0.0.1", "b.example": "10.0.0.2", "debian": "127.0.1.1"}
	nodeIPs := func(_ context.Context, daemonSet string) ([]netip.Addr, error) {
		switch daemonSet {
		case "ns/here":
			return []netip.Addr{netip.MustParseAddr("fd00::2"), netip.MustParseAddr("fd00::1")}, nil
		case "ns/elsewhere":
			return []netip.Addr{netip.MustParseAddr("10.0.0.2")}, nil
		}
		return nil, errors.New("the API is down")
	}
	return surroundings{hostname: "a", defaultHost: "10.0.0.1", hostsFile: "hosts", nodeIPs: nodeIPs, Machine: roster.Machine{
		IPs: []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::1")},
		Resolve: func(_ context.Context, name string) ([]netip.Addr, error) {
			ip, err := netip.ParseAddr(dns[name])
			return []netip.Addr{ip}, err
		},
	}}
}

// TestScripts loads the command lines in testdata. A case is "run" or "etcd", then variables and
// flags; "file NAME" writes a file. Unless a case names a data directory, it gets one.
func TestScripts(t *testing.T) {
	scripts, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	datadriven.Walk(t, scripts, func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "file" {
				write(t, d.CmdArgs[0].Key, d.Input)
				return ""
			}
			here := testMachine()
			d.MaybeScanArgs(t, "hostname", &here.hostname)
			if d.HasArg("no-route") {
				here.defaultHost = ""
			}
			var args, environ []string
			for word := range strings.FieldsSeq(d.Input) {
				if strings.HasPrefix(word, "ETCD_") || strings.HasPrefix(word, "AUTOETCD_") || strings.HasPrefix(word, "KUBERNETES_") {
					environ = append(environ, word)
				} else {
					args = append(args, word)
				}
			}
			if !d.HasArg("settings") {
				environ = append(environ, "AUTOETCD_DATA_DIR=data")
			}
			m, err := load(map[string]Mode{"run": Run, "etcd": Stock}[d.Cmd], args, environ, here)
			if _, usage := errors.AsType[*UsageError](err); usage {
				return "usage: " + err.Error()
			} else if err != nil {
				return "error: " + err.Error()
			}
			checkInvariants(t, m)
			return summarize(m, d.HasArg("settings"))
		})
	})
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func checkInvariants(t *testing.T, m *Member) {
	t.Helper()
	if canonical, err := roster.ParseAddress(m.Address, 0); canonical != m.Address {
		t.Errorf("address %s is not canonical: %v", m.Address, err)
	}
	if !strings.HasSuffix(m.PeerURLs[0], "://"+m.Address) {
		t.Errorf("peer URLs %v do not start with %s", m.PeerURLs, m.Address)
	}
	if m.Etcd.Dir != m.DataDir || m.Etcd.ListenMetricsUrls != nil || m.Etcd.GetLogger() != nil || m.Etcd.ZapLoggerBuilder != nil {
		t.Errorf("etcd's configuration: %+v", m.Etcd)
	}
}

func summarize(m *Member, settings bool) string {
	var b strings.Builder
	list := func(urls []url.URL) string { return strings.Join(urlStrings(urls), ",") }
	if settings {
		fmt.Fprintf(&b, "cluster=%s data=%s wal=%s voters=%d replace=%v recover=%v join-only=%v v2=%v history=%s log=%s\n",
			m.Cluster, m.DataDir, m.WALDir, m.MaxVoters, m.ReplaceAfter, m.RecoverAfter, m.JoinOnly, m.EnableV2,
			m.Etcd.AutoCompactionRetention, m.Etcd.LogLevel)
	} else {
		if source, ok := m.Roster.(*kube.Source); ok {
			source.Close() // before it has begun to poll
		}
		r, _ := m.Roster.Roster()
		_, listed := r.Find(m.Address)
		fmt.Fprintf(&b, "name=%q listed=%v roster=%s\n", m.Name, listed, strings.Join(r.Addresses(), ","))
		fmt.Fprintf(&b, "peer   %s on %s\n", strings.Join(m.PeerURLs, ","), list(m.Etcd.ListenPeerUrls))
		fmt.Fprintf(&b, "client %s on %s\n", strings.Join(m.ClientURLs, ","), list(m.Etcd.ListenClientUrls))
		fmt.Fprintf(&b, "status %s\n", cmp.Or(list(m.StatusURLs), "none"))
	}
	if m.Backup != "" {
		fmt.Fprintf(&b, "backup %s key=%s retention=%v snapshot=%v verify=%v\n",
			m.Backup, m.BackupKey, m.BackupRetention, m.BackupSnapshotEvery, m.BackupVerifyEvery)
	}
	if m.KubeWitness != "" {
		fmt.Fprintf(&b, "witness %s\n", m.KubeWitness)
	}
	if m.IssuePeer || m.IssueClient {
		fmt.Fprintf(&b, "issue  peer=%v client=%v dir=%s secret=%s lifetime=%v names=%v\n",
			m.IssuePeer, m.IssueClient, m.CADir, m.KubeCASecret, m.CertLifetime, m.CertNames)
	}
	for _, w := range m.Warnings {
		fmt.Fprintf(&b, "warning: %s\n", w)
	}
	return b.String()
}

func TestRosterFileKeepsThisHostsSpelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "peers")
		write(t, path, "10.0.0.2")
		m, err := load(Run, []string{"--insecure", "--address", "10.0.0.1", "--peers", "@" + path}, nil, testMachine())
		if err != nil {
			t.Fatal(err)
		}
		for _, edit := range []struct{ text, wantErr string }{
			{"a.example\n10.0.0.2", ""},
			{"https://10.0.0.3", "speaks http"},
			{"a.example\n10.0.0.1", "more than once"},
			{"10.0.0.", "line 1"},
		} {
			write(t, path, edit.text)
			_, _ = m.Roster.Roster() // starts the lookups
			synctest.Wait()
			r, err := m.Roster.Roster()
			if got := strings.Join(r.Addresses(), ","); got != "10.0.0.1:2380,10.0.0.2:2380" ||
				(err == nil) != (edit.wantErr == "") || !strings.Contains(fmt.Sprint(err), edit.wantErr) {
				t.Errorf("%q: got %s, %v", edit.text, got, err)
			}
		}
	})
}

func TestLoadWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	m, err := Load(Run, strings.Fields("--address 127.0.0.7 --log-outputs etcd.log --auto-tls --peer-auto-tls"), nil)
	if err != nil {
		t.Fatal(err)
	}
	if files, err := os.ReadDir("."); len(files) > 0 || err != nil {
		t.Errorf("found %v, %v", files, err)
	}
	if err := m.Etcd.Validate(); err != nil || m.PeerURLs[0] != "https://127.0.0.7:2380" {
		t.Errorf("got %v, %v", m.PeerURLs, err)
	}
	if _, err := os.Stat("etcd.log"); err != nil {
		t.Errorf("etcd no longer logs where it was told to: %v", err)
	}
}

func TestHelpAndVersion(t *testing.T) {
	for arg, want := range map[string]error{"-h": ErrHelp, "--version": ErrVersion} {
		if _, err := Load(Stock, []string{arg}, nil); !errors.Is(err, want) {
			t.Errorf("%s: got %v", arg, err)
		}
	}
	for _, all := range []bool{false, true} {
		var b strings.Builder
		Usage(&b, all)
		text := b.String()
		if !strings.Contains(text, "--peers HOSTS") || strings.Count(text, "  --data-dir") != 1 ||
			strings.Contains(text, "--snapshot-count") != all || strings.Contains(text, "--ca-file") {
			t.Errorf("Usage(%v):\n%s", all, text)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("--insecure --peers a.example,x=b.example:1 --address 10.0.0.1 --peer-port 2390")
	f.Add("--name a --initial-cluster a=http://c:1,a=http://[fd00::1]:1 --listen-peer-urls http://0.0.0.0:1 --listen-client-urls unix://s")
	f.Add("--initial-advertise-peer-urls http://debian:5 --advertise-client-urls http://a:1 --listen-metrics-urls http://[::]:9")
	f.Add("--kube-statefulset ns/etcd --address etcd-1.peers:7 --ca-dir ca --cert-names *.a,::1 --cert-lifetime 1h")
	f.Add("--backup s3://bucket/a?region=r --backup-retention 1d12h --backup-verify-every 0")
	f.Add("--kube-daemonset ns/here --kube-ca-secret ns/ca --listen-client-urls http://0.0.0.0:1")
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "@") || strings.Contains(line, "config-file") {
			t.Skip("would read a file")
		}
		if m, err := load(Run, strings.Fields(line), nil, testMachine()); err == nil {
			checkInvariants(t, m)
		}
	})
}

func FuzzHostsFile(f *testing.F) {
	f.Add("# Kubernetes-managed hosts file.\r\n10.0.0.1\tEtcd-0.peers.ns.svc.\tetcd-0\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		name := qualify("etcd-0", strings.NewReader(text))
		if host, _, _ := roster.ParseHostPort(name); host != name || name != "" && !strings.HasPrefix(name, "etcd-0.") {
			t.Errorf("got %q", name)
		}
	})
}

func TestMemoryLimit(t *testing.T) {
	for text, want := range map[string]uint64{"0": 0, "512MiB": 512 << 20, "512 mi": 512 << 20, "2GB": 2e9, "1073741824": 1 << 30} {
		m, err := load(Run, []string{"--memory-limit", text}, nil, testMachine())
		if err != nil || m.MemoryLimit != want {
			t.Errorf("%q: got %+v, %v; want %d bytes", text, m, err, want)
		}
	}
	for _, text := range []string{"512", "-1GB", "much", "", "9EiB"} {
		if _, err := load(Run, []string{"--memory-limit", text}, nil, testMachine()); err == nil || !strings.Contains(err.Error(), "such as 512MiB") {
			t.Errorf("%q: got %v, want a refusal with an example", text, err)
		}
	}
}
