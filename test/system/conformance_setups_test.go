//go:build system && linux

package system

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/autoetcd/autoetcd/test/harness"
)

// spell lists the hosts by a format, which gets each one's name and address.
func (s *scenario) spell(format string) string {
	var entries []string
	for _, h := range s.Hosts {
		entries = append(entries, fmt.Sprintf(format, h.Name, h.IP))
	}
	return strings.Join(entries, ",")
}

// Kubespray writes an environment file for systemd, and says "existing" in it from the second run on.
func TestConformanceAnEnvironmentFileInKubespraysStyle(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		certs := issue(s.t, s.t.TempDir(), s.addresses()...)
		s.TLS = certs.client
		start := func(h *harness.Host, state string) {
			h.Env = strings.Fields(strings.NewReplacer(
				"@name", h.Name, "@ip", h.IP, "@dir", h.Dir, "@state", state, "@cluster", s.spell("%s=https://%s:2380"),
				"@ca", certs.ca, "@cert", certs.cert, "@key", certs.key,
			).Replace(`
				ETCD_NAME=@name ETCD_DATA_DIR=@dir ETCD_PROXY=off ETCD_METRICS=basic ETCD_LOG_LEVEL=info ETCD_ENABLE_V2=true
				ETCD_LISTEN_CLIENT_URLS=https://@ip:2379,https://127.0.0.1:2379 ETCD_ADVERTISE_CLIENT_URLS=https://@ip:2379
				ETCD_LISTEN_PEER_URLS=https://@ip:2380 ETCD_INITIAL_ADVERTISE_PEER_URLS=https://@ip:2380
				ETCD_INITIAL_CLUSTER=@cluster ETCD_INITIAL_CLUSTER_STATE=@state ETCD_INITIAL_CLUSTER_TOKEN=k8s_etcd
				ETCD_ELECTION_TIMEOUT=5000 ETCD_HEARTBEAT_INTERVAL=250 ETCD_AUTO_COMPACTION_RETENTION=8 ETCD_SNAPSHOT_COUNT=10000
				ETCD_QUOTA_BACKEND_BYTES=2147483648 ETCD_MAX_REQUEST_BYTES=1572864 ETCD_MAX_SNAPSHOTS=5 ETCD_MAX_WALS=5
				ETCD_TRUSTED_CA_FILE=@ca ETCD_CERT_FILE=@cert ETCD_KEY_FILE=@key ETCD_CLIENT_CERT_AUTH=true
				ETCD_PEER_TRUSTED_CA_FILE=@ca ETCD_PEER_CERT_FILE=@cert ETCD_PEER_KEY_FILE=@key ETCD_PEER_CLIENT_CERT_AUTH=True
				ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=True ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=5s
				ETCDCTL_ENDPOINTS=https://127.0.0.1:2379 ETCDCTL_CACERT=@ca ETCDCTL_CERT=@cert ETCDCTL_KEY=@key`))
			s.run(h)
		}
		for _, h := range s.Hosts {
			start(h, "new")
		}
		s.fill(s.Hosts...)
		start(s.Hosts[1].Kill(), "existing")
		s.ExpectBatch("/kept/")
		s.expectHealing(s.Hosts[0], s.Hosts[1])
	})
}

// rke2 starts one server alone, and adds each other as a learner. Its ports 2381 and 2382 are taken.
func TestConformanceAConfigFileInRKE2sStyle(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		certs := issue(s.t, s.t.TempDir(), s.addresses()...)
		s.TLS = certs.client
		start := func(i int, state string) {
			h := s.Hosts[i]
			cluster := strings.Join(strings.Split(s.spell("%s=https://%s:2380"), ",")[:i+1], ",")
			security := fmt.Sprintf("{cert-file: %q, key-file: %q, trusted-ca-file: %q, client-cert-auth: true}", certs.cert, certs.key, certs.ca)
			file := strings.NewReplacer("\t", "", "@name", h.Name, "@ip", h.IP, "@dir", h.Dir, "@state", state, "@cluster", cluster, "@security", security).Replace(`
				name: @name
				data-dir: @dir
				advertise-client-urls: https://@ip:2379
				listen-client-urls: https://127.0.0.1:2379,https://@ip:2379
				listen-client-http-urls: https://127.0.0.1:2382
				listen-metrics-urls: http://127.0.0.1:2381
				listen-peer-urls: https://127.0.0.1:2380,https://@ip:2380
				initial-advertise-peer-urls: https://@ip:2380
				initial-cluster: @cluster
				initial-cluster-state: @state
				client-transport-security: @security
				peer-transport-security: @security
				election-timeout: 5000
				heartbeat-interval: 500
				snapshot-count: 10000
				experimental-initial-corrupt-check: true
				experimental-watch-progress-notify-interval: 5000000000
				socket-options: {reuse-address: true, reuse-port: true}
				logger: zap
				log-outputs: [stderr]`)
			s.run(h, "--config-file="+harness.WriteFile(s.t, filepath.Join(s.t.TempDir(), "config"), file))
		}
		first := s.Hosts[0]
		start(0, "new")
		s.fill(first)
		for i, h := range s.Hosts[1:] {
			id := s.addAt(first, "https://"+h.Address(), true)
			start(i+1, "existing")
			s.promote(first, id)
			s.ExpectBatch("/kept/", h)
		}
		s.expectHealing(s.Hosts[1], first)
	})
}

// A Compose service's name enters DNS only some time after its container starts.
func TestConformanceComposeServicesWhoseNamesResolveLate(t *testing.T) {
	for _, advertised := range []string{"name", "IP"} {
		t.Run("advertising the "+advertised, func(t *testing.T) {
			conform(t, 3, func(s *scenario) {
				for _, h := range s.Hosts {
					own := map[string]string{"name": h.Name, "IP": h.IP}[advertised]
					s.run(h, "--name="+h.Name, "--data-dir="+h.Dir, "--initial-cluster="+s.spell("%[1]s=http://%[1]s:2380"),
						"--listen-peer-urls=http://0.0.0.0:2380", "--initial-advertise-peer-urls=http://"+own+":2380",
						"--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://"+own+":2379",
						"--initial-cluster-token=compose", "--initial-cluster-state=new")
				}
				for _, h := range s.Hosts {
					h.Process.AwaitLog(map[bool]string{true: "does not resolve", false: "lookup host-"}[s.ours])
				}
				s.resolve(s.Hosts...)
				s.fill(s.Hosts...)
				s.expectHealing(s.Hosts[0], s.Hosts[1])
			})
		})
	}
}

func TestConformanceDiscoveryBySRVRecords(t *testing.T) {
	conform(t, 3, func(s *scenario) {
		s.serveSRV("_etcd-server._tcp.example.test.")
		resolver := harness.WriteFile(s.t, filepath.Join(s.t.TempDir(), "resolv.conf"), "nameserver "+s.gateway())
		for _, h := range s.Hosts {
			h.Wrapper = append(h.Wrapper, "sh", "-ec", `mount --bind "$0" /etc/resolv.conf; exec "$@"`, resolver)
			s.run(h, append(h.StockFlags()[:5], "--initial-advertise-peer-urls=http://"+h.Name+".example.test:2380", "--discovery-srv=example.test")...)
		}
		s.fill(s.Hosts...)
		s.expectHealing(s.Hosts[0], s.Hosts[1])
	})
}

// serveSRV is a name server at the gateway's address, which knows the hosts and one service.
func (s *scenario) serveSRV(service string) {
	conn, err := net.ListenPacket("udp", s.gateway()+":53")
	harness.Must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	var records []dnsmessage.Resource
	for _, h := range s.Hosts {
		name := dnsmessage.MustNewName(h.Name + ".example.test.")
		records = append(records,
			dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}, Body: &dnsmessage.AResource{A: [4]byte(net.ParseIP(h.IP).To4())}},
			dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(service), Type: dnsmessage.TypeSRV, Class: dnsmessage.ClassINET}, Body: &dnsmessage.SRVResource{Port: 2380, Target: name}})
	}
	go func() {
		for packet := make([]byte, 512); ; {
			n, from, err := conn.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:n]) != nil {
				return
			}
			message.Response, message.Authoritative, message.Additionals = true, true, nil
			message.Answers = slices.DeleteFunc(slices.Clone(records), func(r dnsmessage.Resource) bool {
				return r.Header.Type != message.Questions[0].Type || r.Header.Name.String() != message.Questions[0].Name.String()
			})
			reply, _ := message.Pack()
			_, _ = conn.WriteTo(reply, from)
		}
	}()
}
