package cluster

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestBadUsageIsRefused(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, flags, cause string }{
		{"port that is not a number", "--peers=SELF,127.0.0.1:http2", "127.0.0.1:http2"},
		{"port out of range", "--peers=SELF,127.0.0.1:70000", "127.0.0.1:70000"},
		{"unknown scheme", "--peers=SELF,ftp://OTHER", "ftp"},
		{"unclosed bracket", "--peers=SELF,[::1", "[::1"},
		{"duplicate address", "--peers=SELF,OTHER,OTHER", "OTHER"},
		{"duplicate name", "--peers=twin=SELF,twin=OTHER", "twin"},
		{"unknown flag", "--pears=SELF", "pears"},
		{"malformed duration", "--replace-after=soon", "replace-after"},
		{"no voters", "--max-voters=0", "max-voters"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, 2)
			h := c.Hosts[0]
			fill := strings.NewReplacer("SELF", h.Address(), "OTHER", c.Hosts[1].Address()).Replace
			h.Peers, h.Flags = "", []string{fill(test.flags)}
			harness.ExpectRefusal(t, h, 2, fill(test.cause))
		})
	}
}

func TestATokenOptionThatEtcdWouldRefuseIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	harness.ExpectRefusal(t, harness.NewCluster(t, 1, "--auth-token=jwt,sign-method=HS256").Hosts[0], 1, "--auth-token")
}

func TestAPortInUseIsRefused(t *testing.T) {
	t.Parallel()
	for offset, name := range []string{"client", "peer", "status"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.NewCluster(t, 1).Hosts[0]
			address := harness.Loopback(h.ClientPort + offset)
			squatter, err := net.Listen("tcp", address)
			harness.Must(t, err)
			defer squatter.Close()
			h.Flags = []string{"--listen-metrics-urls=" + h.StatusURL()}
			harness.ExpectRefusal(t, h, 1, address, "in use")
		})
	}
}

func TestALockedDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	for _, holder := range []string{"autoetcd", "stock etcd"} {
		t.Run(holder, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, 1)
			owner, intruder := c.Hosts[0], c.Add()
			if holder == "stock etcd" {
				owner.Argv = append([]string{harness.StockEtcd(t)}, owner.StockFlags(owner)...)
			}
			owner.Start().Put("key", "value")
			owner.Freeze() // So that any change on disk is the intruder's.

			intruder.Dir = owner.Dir
			harness.ExpectRefusal(t, intruder, 1, owner.Dir, "lock")
			c.ExpectKey("key", "value", owner.Thaw())
		})
	}
}

// Root reads every directory, so the case of permissions is among the system tests.
func TestADataDirectoryThatIsAFileIsRefused(t *testing.T) {
	t.Parallel()
	h := harness.NewCluster(t, 1).Hosts[0]
	harness.WriteFile(t, h.Dir, "somebody's notes")
	harness.ExpectRefusal(t, h, 1, h.Dir, "not a directory")
}

func TestAHostOfAnotherClusterIsNotAdmitted(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, "--cluster=blue")
	before := c.AwaitHealthy()
	member := c.Hosts[0]
	outsider := c.Add(member)
	outsider.Flags = []string{"--cluster=green"}
	outsider.Start().AwaitStatus("name the other cluster", func(s status.Status) bool {
		return s.State == "waiting" && strings.Contains(s.Reason, member.Address()) && strings.Contains(s.Reason, "blue")
	})
	c.ExpectNoService(outsider)
	harness.ExpectNoData(t, outsider)
	harness.ExpectSameMembers(t, before, c.AwaitHealthy(member))
}

func TestDataOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	h := harness.StartCluster(t, 1, "--cluster=blue").Hosts[0].Stop()
	h.Flags = []string{"--cluster=green"}
	harness.ExpectRefusal(t, h, 1, "blue", "green")
}

func TestBadAgentRequestsAreRefused(t *testing.T) {
	t.Parallel()
	// A host that waits for its peer writes nothing, so any change is the requests' doing.
	c := harness.NewCluster(t, 2)
	h := c.Hosts[0].Start()
	h.AwaitState("waiting", c.Hosts[1])
	pid := h.MemberPID()
	expectUntouched := harness.Unchanged(t, h.Dir)

	for _, test := range []struct {
		name, body string
		want       int
	}{
		{"oversized", `{"padding":"` + strings.Repeat("x", 1<<20) + `"}`, http.StatusRequestEntityTooLarge},
		{"not JSON", "\x00\xffhello", http.StatusBadRequest},
		{"cut short", `{"cluster":"def`, http.StatusBadRequest},
		{"of another shape", `[1, 2, 3]`, http.StatusBadRequest},
		{"empty", "", http.StatusBadRequest},
	} {
		response, err := http.Post(h.AgentURL()+"/v1/exchange", "application/json", strings.NewReader(test.body))
		harness.Must(t, err)
		cause, err := io.ReadAll(response.Body)
		harness.Must(t, errors.Join(err, response.Body.Close()))
		if response.StatusCode != test.want || len(cause) == 0 {
			t.Errorf("a request that is %s gives %d %q, want %d and a cause", test.name, response.StatusCode, cause, test.want)
		}
	}

	expectUntouched()
	c.Start()
	c.AwaitHealthy()
	if h.MemberPID() != pid {
		t.Error("the requests crashed the member")
	}
}
