package initer

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/roster"
)

const kubespray = "contiv_etcd1=http://10.0.0.2:6667,contiv_etcd2=http://10.0.0.20:6667"

var machine = roster.Machine{
	IPs: []netip.Addr{netip.MustParseAddr("10.0.0.20"), netip.MustParseAddr("fd00::20")},
	Resolve: func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("10.0.0.20")}, nil
	},
}

// argsWith returns the line for Kubespray's variables, with some changed.
func argsWith(changes ...string) (string, error) {
	env := map[string]string{"ARGSFILE": "args", "CLUSTER": kubespray, "LISTEN_PORT": "6666", "PEER_PORT": "6667", "DATA_DIR": "/var/lib/etcd/contiv-data"}
	for _, change := range changes {
		name, value, _ := strings.Cut(change, "=")
		env[name] = value
	}
	s, err := Read(func(name string) (string, bool) {
		value, ok := env[strings.TrimPrefix(name, prefix)]
		return value, ok
	})
	if err != nil {
		return "", err
	}
	m, _ := s.Find(context.Background(), machine)
	return m.Args, nil
}

func TestArguments(t *testing.T) {
	const whole = "--name contiv_etcd2 --initial-advertise-peer-urls http://10.0.0.20:6667 --listen-peer-urls http://10.0.0.20:6667 " +
		"--advertise-client-urls http://10.0.0.20:6666 --listen-client-urls http://10.0.0.20:6666,http://127.0.0.1:6666 " +
		"--initial-cluster " + kubespray + " --data-dir /var/lib/etcd/contiv-data\n"
	for change, want := range map[string]string{
		"LISTEN_PROTOCOL=": whole,
		"CLUSTER=" + strings.ReplaceAll(kubespray, ",", ", ") + "\r\n": whole,
		"LISTEN_ON_LOCALHOST=true":                                     "--listen-client-urls http://10.0.0.20:6666 --initial",
		"LISTEN_PROTOCOL=HTTPS":                                        "https://10.0.0.20:6666,https://127.0.0.1:6666",
		"LISTEN_LOCALHOST_PORT=1":                                      ",http://127.0.0.1:1 ",
		"CLUSTER=z=https://[fd00::20]:1,a=http://10.0.0.20:1":          "--name z --initial-advertise-peer-urls http://[fd00::20]:6667 ",
		"CLUSTER=a=http://master.example:6667":                         "http://master.example:6667 --listen-peer-urls http://10.0.0.20:6667 ",
	} {
		if got, err := argsWith(change); err != nil || !strings.Contains(got, want) {
			t.Errorf("%q: got %q, %v; want %q", change, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, change := range []string{
		"LISTEN_PORT=", "PEER_PORT=70000", "ARGSFILE=", "LISTEN_PEER_PROTOCOL=ftp", "DATA_DIR=/a b", "DATA_DIR=/a;b", "DATA_DIR=/*",
		"CLUSTER=$(id)=http://10.0.0.20:1", "CLUSTER=[a]=http://10.0.0.20:1", "CLUSTER=http://10.0.0.20:1",
	} {
		name, _, _ := strings.Cut(change, "=")
		if _, err := argsWith(change); err == nil || !strings.Contains(err.Error(), prefix+name) {
			t.Errorf("%q: got %v", change, err)
		}
	}
}

func FuzzArgumentsStayFourteenWords(f *testing.F) {
	f.Add(kubespray, "/data")
	f.Add("a=http://[fd00::20]:1, b=host", "/a b")
	f.Fuzz(func(t *testing.T, cluster, dir string) {
		line, _ := argsWith("CLUSTER="+cluster, "DATA_DIR="+dir)
		if line != "" && (len(strings.Fields(line)) != 14 || strings.ContainsAny(line, "$`;&|<>()*?'\"\\#")) {
			t.Errorf("the shell would misread %q", line)
		}
	})
}
