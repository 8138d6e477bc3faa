//go:build system && linux

package system

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestConformanceBehindAFirewall(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		rules := harness.WriteFile(s.t, s.t.TempDir()+"/rules.nft", onlyEtcdsPorts)
		for _, h := range s.Hosts {
			s.ip("netns exec %s nft -f %s", s.namespace(h), rules)
		}
		s.found(s.Hosts)
		s.expectHealing(s.Hosts[0], s.Hosts[1])
	})
}

// Each member has the ports after the last one's, which so count as another program's too.
func TestConformanceThreeMembersOnOneAddress(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		for i, h := range s.Hosts {
			h.IP, h.Wrapper = s.Hosts[0].IP, s.Hosts[0].Wrapper
			h.ClientPort, h.PeerPort = 2379+2*i, 2380+2*i
		}
		s.found(s.Hosts)
		s.expectHealing(s.Hosts[0], s.Hosts[1])

		s.Kill()
		s.Wipe()
		for i, h := range s.Hosts {
			h.ClientPort, h.PeerPort = 4001+i, 7001+i
		}
		s.found(s.Hosts)
	})
}

func TestConformanceAPeerPortThatTheKernelChooses(t *testing.T) {
	conform(t, 1, func(s *scenario) {
		h := s.Hosts[0]
		s.fill(s.run(h, append(h.StockFlags()[1:4], "--listen-peer-urls=http://127.0.0.1:0")...))
	})
}

func TestConformancePeersOnUnixSockets(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		const list = "--initial-cluster=host-a=unix://host-a:1,host-b=unix://host-b:1,host-c=unix://host-c:1"
		for _, h := range s.Hosts {
			h.Wrapper[len(h.Wrapper)-1] = filepath.Dir(s.Hosts[0].Dir) // the sockets are in the working directory
			own := "unix://" + h.Name + ":1"
			s.run(h, append(h.StockFlags()[:4], "--listen-peer-urls="+own, "--initial-advertise-peer-urls="+own, list)...)
		}
		s.fill(s.Hosts...)
		s.expectHealing(s.Hosts[0], s.Hosts[1])
	})
}

func TestConformancePlainPeersWithAServersCertificate(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		certs := issue(s.t, s.t.TempDir(), s.addresses()...)
		s.TLS = certs.client
		s.found(s.Hosts, "--cert-file="+certs.serverOnly, "--key-file="+certs.key, "--trusted-ca-file="+certs.ca, "--client-cert-auth")
		s.expectHealing(s.Hosts[0], s.Hosts[1])
	})
}

func TestConformanceSevenVoters(t *testing.T) {
	conform(t, 7, func(s *scenario) {
		s.found(s.Hosts)
		s.expectMembers(s.Hosts[0], "a b c d e f g")
	})
}

func TestConformanceProxies(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		a, proxy, gateway := s.Hosts[0], s.Hosts[1], s.Hosts[2]
		s.found(s.Hosts[:1])
		s.run(proxy, "grpc-proxy", "start", "--endpoints="+a.ClientURL(), "--listen-addr="+proxy.IP+":2379")
		s.run(gateway, "gateway", "start", "--endpoints="+a.IP+":2379", "--listen-addr="+gateway.IP+":2379")
		s.ExpectBatch("/kept/", proxy, gateway)
	})
}

func TestConformanceHealthRoutes(t *testing.T) {
	conform(t, 2, func(s *scenario) {
		a := s.Hosts[0]
		s.found(s.Hosts, "--listen-metrics-urls=http://0.0.0.0:2381")
		expect := func(path string, code int, text string) {
			s.t.Helper()
			harness.Eventually(s.t, path, func() error {
				if got, body, err := harness.Fetch(a.StatusURL() + path); got != code || !strings.Contains(body, text) {
					return fmt.Errorf("%d %q (%w), want %d %q", got, body, err, code, text)
				}
				return nil
			})
		}
		expect("/health", http.StatusOK, `{"health":"true","reason":""}`)
		expect("/readyz?verbose", http.StatusOK, "[+]linearizable_read ok")
		expect("/livez/serializable_read", http.StatusOK, "ok")
		expect("/readyz/unknown", http.StatusNotFound, "")
		expect("/metrics", http.StatusOK, "etcd_server_has_leader 1")

		s.Hosts[1].Kill()
		expect("/readyz/linearizable_read", http.StatusServiceUnavailable, "[-]linearizable_read failed")
		expect("/readyz?exclude=linearizable_read", http.StatusOK, "ok")
		expect("/readyz/data_corruption", http.StatusOK, "ok")
		expect("/health?serializable=true", http.StatusOK, `"true"`)
	})
}

func TestConformanceTheLog(t *testing.T) {
	conform(t, 1, func(s *scenario) {
		const ready = "ready to serve client requests"
		h, path := s.Hosts[0], filepath.Join(s.t.TempDir(), "etcd.log")
		s.found(s.Hosts)
		h.Process.AwaitLog(ready)

		h.Kill()
		h.Argv = append(h.Argv, "--log-outputs="+path)
		s.ExpectBatch("/kept/", h.Start())
		log, err := os.ReadFile(path)
		harness.Must(s.t, err)
		if harness.Mentions(s.t, string(log), ready); h.Process.Log() != "" {
			s.t.Errorf("it also printed %s", h.Process.Log())
		}
		for line := range strings.Lines(string(log[:strings.LastIndexByte(string(log), '\n')])) {
			var entry struct{ Level, TS, Caller, Msg string }
			if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Level == "" || entry.TS == "" || entry.Caller == "" || entry.Msg == "" {
				s.t.Fatalf("this is not in etcd's format: %s", line)
			}
		}
	})
}

// Neither forms a cluster, since Raft obeys the variable.
func TestConformanceADeadProxyIsNamed(t *testing.T) {
	conform(t, 2, func(s *scenario) {
		proxy := s.gateway() + ":1"
		for _, h := range s.Hosts {
			h.Env = []string{"HTTP_PROXY=http://" + proxy}
			s.run(h, h.StockFlags(s.Hosts...)...)
		}
		s.Hosts[0].Process.AwaitLog(proxy)
		if s.ours {
			s.Hosts[0].AwaitStatus("name the proxy", func(st status.Status) bool { return strings.Contains(st.Next, proxy) })
		}
	})
}

func TestConformanceReadinessForSystemd(t *testing.T) {
	conform(t, 2, func(s *scenario) {
		a, b := s.Hosts[0], s.Hosts[1]
		dir, err := os.MkdirTemp("", "notify") // a socket's path is short
		harness.Must(s.t, err)
		defer os.RemoveAll(dir)
		systemd, err := net.ListenPacket("unixgram", dir+"/socket")
		harness.Must(s.t, err)
		defer systemd.Close()
		awaitReady := func() (before string) {
			harness.Must(s.t, systemd.SetReadDeadline(time.Now().Add(harness.Patience)))
			for message := make([]byte, 4096); ; {
				n, _, err := systemd.ReadFrom(message)
				if harness.Must(s.t, err); string(message[:n]) == "READY=1" {
					return before
				}
				before = string(message[:n])
			}
		}
		a.Env = []string{"NOTIFY_SOCKET=" + dir + "/socket"}
		s.found(s.Hosts)
		awaitReady()

		if s.ours { // stock holds the boot up until its unit times out
			s.Kill(a, b)
			a.Start()
			harness.Mentions(s.t, awaitReady(), "STATUS=no-quorum", b.Address())
		}
	})
}
