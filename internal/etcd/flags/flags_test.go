package flags

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/features"
)

// parse takes a line as a shell would, variables first. FILE stands for a file that holds text.
func parse(t *testing.T, line, text string) (*Result, error) {
	t.Helper()
	var args, environ []string
	for word := range strings.FieldsSeq(line) {
		if before, ok := strings.CutSuffix(word, "FILE"); ok {
			word = before + writeFile(t, text)
		}
		if strings.HasPrefix(word, "ETCD_") {
			environ = append(environ, word)
		} else {
			args = append(args, word)
		}
	}
	return Parse(nil, args, environ)
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "etcd.yml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustParse(t *testing.T, line, text string) *Result {
	t.Helper()
	r, err := parse(t, line, text)
	if err == nil {
		err = Check(r.Config)
	}
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return r
}

func wantWarnings(t *testing.T, r *Result, want ...string) {
	t.Helper()
	all := strings.Join(r.Warnings, "\n")
	for _, w := range want {
		if !strings.Contains(all, w) {
			t.Errorf("no warning has %q", w)
		}
	}
	if len(r.Warnings) != len(want) || t.Failed() {
		t.Errorf("want %d warnings, got:\n%s", len(want), all)
	}
}

func TestFlagsAndVariablesCombine(t *testing.T) {
	r := mustParse(t, "ETCD_NAME=a ETCD_MAX_WALS=7 ETCD_WAL_DIR= -name a --snapshot-count=9 --peer-cert-allowed-cn x,y "+
		"--feature-gates=InitialCorruptCheck=true --feature-gates=CompactHashCheck=true", "")
	c := r.Config
	if c.Name != "a" || c.MaxWalFiles != 7 || c.SnapshotCount != 9 || len(c.PeerTLSInfo.AllowedCNs) != 2 ||
		!c.ServerFeatureGate.Enabled(features.InitialCorruptCheck) || !c.ServerFeatureGate.Enabled(features.CompactHashCheck) {
		t.Errorf("got %+v", c)
	}
	if !r.IsSet("max-wals") || r.IsSet("wal-dir") {
		t.Errorf("set: %v", r.settings)
	}
	wantWarnings(t, r)
}

func TestFileReplacesFlagsAndVariables(t *testing.T) {
	r := mustParse(t, "ETCD_CONFIG_FILE=FILE ETCD_MAX_WALS=7 --name flag", "\ufeffName: file\r\ncert-file: c\r\ncolour: red\r\n")
	if r.Config.Name != "file" || r.IsSet("max-wals") || r.IsSet("cert-file") {
		t.Errorf("set: %v", r.settings)
	}
	wantWarnings(t, r, "ETCD_MAX_WALS is ignored", "--name is ignored", "only as cert-file under client-transport-security", "no such key")
	wantWarnings(t, mustParse(t, "--config-file FILE", ""), "sets nothing")
}

func TestUnknownVariables(t *testing.T) {
	r := mustParse(t, "ETCD_ROOT_PASSWORD= ETCD_OTHER_PASSWORD=hunter2 ETCD_VERSION=3.5 ETCD_UNSUPPORTED_ARCH=arm64 ETCD_INIT_ARGSFILE=/a "+
		"ETCD_PORT=tcp://10.96.0.1:2379 ETCD_PORT_2379_TCP=tcp://10.96.0.1:2379 ETCD_PORT_2379_TCP_ADDR=10.96.0.1 "+
		"ETCD_CLIENT_SERVICE_HOST=10.96.0.1 ETCD_SERVICE_PORT=2379 ETCD_CLIENT_SERVICE_PORT_ETCD_CLIENT_PORT=2379", "")
	wantWarnings(t, r, "ETCD_OTHER_PASSWORD is ignored")
	if strings.Contains(r.Warnings[0], "hunter2") {
		t.Error("the warning shows the value")
	}
}

func TestFileIsReadAsStockReadsIt(t *testing.T) {
	const text = `
name: a
data-dir: /d
wal-dir:
quota-backend-bytes: 8589934592
grpc-keepalive-timeout: 3000000000
auto-compaction-retention: "2"
strict-reconfig-check: false
max-concurrent-streams: 50
listen-peer-urls: https://10.0.0.2:2380, https://10.0.0.1:2380
listen-client-urls: https://10.0.0.1:2379
listen-client-http-urls: https://10.0.0.1:2378
initial-advertise-peer-urls: https://a:2380
advertise-client-urls: https://a:2379
initial-cluster: a=https://a:2380
initial-cluster-state: existing
cors: https://a:1
host-whitelist: a,b
log-outputs: [stderr]
cipher-suites: [TLS_AES_128_GCM_SHA256]
feature-gates: InitialCorruptCheck=true
socket-options: {reuse-port: true, reuse-address: true}
client-transport-security: {cert-file: a, key-file: b, client-cert-file: c, client-key-file: d, trusted-ca-file: e,
  client-cert-auth: true, auto-tls: true, allowed-hostname: [f]}
peer-transport-security: {cert-file: g, key-file: h, client-cert-file: i, client-key-file: j, trusted-ca-file: k,
  client-cert-auth: true, auto-tls: true, allowed-hostname: [l], allowed-cn: [m, o], skip-client-san-verification: true}
log-level: error
`
	r := mustParse(t, "--config-file FILE", text)
	wantWarnings(t, r)
	stock, err := embed.ConfigFromFile(r.File)
	if err != nil {
		t.Fatal(err)
	}
	stock.ClientTLSInfo.HandshakeFailure, stock.PeerTLSInfo.HandshakeFailure = nil, nil
	if got, want := r.Config.ServerFeatureGate.String(), stock.ServerFeatureGate.String(); got != want {
		t.Errorf("gates: got %s, want %s", got, want)
	}
	got, want := reflect.ValueOf(*r.Config), reflect.ValueOf(*stock)
	for field := range got.Type().Fields() {
		if !field.IsExported() || slices.Contains([]string{"ZapLoggerBuilder", "ServerFeatureGate", "FlagsExplicitlySet", "DiscoveryCfg"}, field.Name) {
			continue
		}
		g, w := got.FieldByIndex(field.Index).Interface(), want.FieldByIndex(field.Index).Interface()
		// As text, an empty list equals a missing one.
		if g, w := fmt.Sprintf("%+v", g), fmt.Sprintf("%+v", w); g != w {
			t.Errorf("%s: got %s, stock has %s", field.Name, g, w)
		}
	}
}

func TestOldSpellingsInEverySource(t *testing.T) {
	for line, text := range map[string]string{
		"--debug --peer-ca-file ca --experimental-initial-corrupt-check --experimental-corrupt-check-time 1m":                    "",
		"ETCD_DEBUG=1 ETCD_PEER_CA_FILE=ca ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=True ETCD_EXPERIMENTAL_CORRUPT_CHECK_TIME=1m": "",
		"--config-file FILE": "debug: true\npeer-transport-security: {ca-file: ca}\n" +
			"experimental-initial-corrupt-check: true\nexperimental-corrupt-check-time: 60000000000",
	} {
		r := mustParse(t, line, text)
		c := r.Config
		if c.LogLevel != "debug" || c.PeerTLSInfo.TrustedCAFile != "ca" || c.CorruptCheckTime != time.Minute ||
			!c.ServerFeatureGate.Enabled(features.InitialCorruptCheck) {
			t.Errorf("%s: set %v", line, r.settings)
		}
		wantWarnings(t, r, "--log-level=debug", "--peer-trusted-ca-file=ca", "InitialCorruptCheck=true", "--corrupt-check-time=")
	}
}

func TestEverySuccessorExists(t *testing.T) {
	stock := newFlagSet(&Result{Config: embed.NewConfig()})
	for name, old := range legacyFlags {
		switch {
		case old.gate != "":
			if _, err := parse(t, "--"+name, ""); err != nil {
				t.Error(err)
			}
		case old.successor != "":
			f := stock.Lookup(old.successor)
			if f == nil || old.whenTrue == "" && isBoolFlag(f) != old.isBool {
				t.Errorf("--%s does not fit its successor %v", name, f)
			}
		}
	}
}

func TestHarmlessLeftovers(t *testing.T) {
	r := mustParse(t, "--config-file FILE", `
proxy: off
discovery:
discovery-srv: ""
discovery-fallback: proxy
proxy-read-timeout: 0
force-new-cluster: false
debug: false
logger: capnslog
enable-v2: true
`)
	if !r.EnableV2 || r.IsSet("log-level") {
		t.Errorf("set: %v", r.settings)
	}
	wantWarnings(t, r, "discovery-fallback", "proxy-read-timeout", "zap")
}

func TestErrors(t *testing.T) {
	for _, c := range []struct{ line, text, want string }{
		{"ETCD_PROXY=maybe", "", `ETCD_PROXY: "maybe" is neither on nor off`},
		{"--proxy readonly", "", "cannot be read-only"},
		{"--experimental-enable-v2v3 /v2", "", "v2 API"},
		{"ETCD_NAME=a --name b", "", "--name and ETCD_NAME disagree"},
		{"--ca-file a --trusted-ca-file b", "", "old spelling of --trusted-ca-file"},
		{"--experimental-initial-corrupt-check --feature-gates InitialCorruptCheck=false", "", "says otherwise"},
		{"--feature-gates Nope=true", "", "unrecognized feature gate"},
		{"--nope", "", "unknown flag --nope"},
		{"--name", "", "--name needs a value"},
		{"--pre-vote false", "", `unexpected argument "false"`},
		{"ETCD_MAX_WALS=many", "", `ETCD_MAX_WALS: invalid value "many": expected a whole number`},
		{"--config-file FILE", "listen-peer-urls: 10.0.0.1", "listen-peer-urls in "},
		{"--config-file FILE", "cors: nope", "cors in "},
		{"--config-file FILE", "ETCD_NAME=a", "key: value"},
		{"--config-file FILE", "peer-transport-security: x", "indented"},
		{"--config-file FILE", "name: a\n b: c", "line 2"},
		{"--config-file FILE", strings.Repeat("#", MaxFileBytes+1), "larger than 1 MiB"},
		{"--log-level loud", "", "--log-level"},
		{"--auto-compaction-retention 1d", "", "--auto-compaction-retention"},
		{"--cipher-suites ROT13", "", "--cipher-suites"},
		{"--cert-file c", "", "--key-file"},
		{"--heartbeat-interval 1000", "", "--election-timeout"},
		{"--initial-cluster-state old", "", "old"},
	} {
		r, err := parse(t, c.line, c.text)
		if err == nil {
			err = Check(r.Config)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %.40q: got %v, want %q", c.line, c.text, err, c.want)
		}
	}
	for line, want := range map[string]error{"-h": ErrHelp, "--help": ErrHelp, "--version": ErrVersion} {
		if _, err := parse(t, line, ""); !errors.Is(err, want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add("name: a\nlog-outputs: [a, b]\nlog-level: warn\ncors: '*'\npeer-transport-security: {auto-tls: true}")
	f.Add("experimental-corrupt-check-time: 5\ndebug: true\nfeature-gates: AllAlpha=true\ntls-min-version: TLS1.3")
	f.Fuzz(func(t *testing.T, text string) {
		r := &Result{Config: embed.NewConfig()}
		stock := newFlagSet(r)
		var err error
		if r.settings, err = r.parseFile(stock, []byte(text)); err != nil || r.modernize() != nil || r.apply(stock) != nil {
			return
		}
		if Check(r.Config) == nil && (r.Config.ForceNewCluster || r.Config.DNSCluster != "" || r.Config.GetLogger() != nil) {
			t.Fatalf("let through %+v", r.Config)
		}
	})
}
