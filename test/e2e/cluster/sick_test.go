package cluster

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestAMemberThatHangsIsLeftByTheGatewayAndRestarted(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	before, gateway := c.AwaitHealthy(), c.StartGateway()
	config := c.ClientConfig()
	config.Endpoints = []string{gateway}
	client, err := clientv3.New(config)
	harness.Must(t, err)
	defer client.Close()
	served, err := client.Get(t.Context(), "any")
	harness.Must(t, err)
	var hung *harness.Host
	for h, id := range before.Voters {
		if id == fmt.Sprintf("%x", served.Header.MemberId) {
			hung = h
		}
	}

	pid := hung.MemberPID()
	harness.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	seen := c.Others(hung)[0].AwaitStatus("miss it", func(s status.Status) bool { return harness.MemberAt(t, s, hung).Cause == status.Unreachable })
	harness.Mentions(t, seen.Reason, hung.Address()+" does not answer")
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	harness.Must(t, harness.Read(ctx, client))
	if strings.Contains(hung.Process.Log(), "killing") {
		t.Fatal("the client moved only when the member was killed")
	}

	hung.Process.AwaitLog("killing the member, which hangs")
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
}

func TestALogThatNobodyReadsStopsNoWrite(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "log")
	harness.Must(t, syscall.Mkfifo(pipe, 0o600))
	unread, err := os.OpenFile(pipe, os.O_RDWR, 0)
	harness.Must(t, err)
	defer unread.Close()
	c := harness.NewCluster(t, 1, "--log-level=debug", "--unsafe-no-fsync")
	h := c.Hosts[0]
	h.Wrapper = []string{"sh", "-c", `exec "$@" >"$0" 2>&1`, pipe}
	h.Start()
	c.AwaitHealthy()

	// At this level each request is logged with its key, so these are several megabytes.
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for client, i := c.Client(), 0; i < 300; i++ {
		_, err := client.Put(ctx, strings.Repeat("k", 10_000), "value")
		harness.Must(t, err)
	}
	h.Stop()
}

func TestAReadThatCannotFitIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, "--unsafe-no-fsync", "--snapshot-count=10", "--snapshot-catchup-entries=10")
	h := c.Hosts[0]
	h.Env = []string{"GOMEMLIMIT=100MiB"}
	h.Start()
	c.AwaitHealthy()
	const mebibytes = 80
	client, pid := c.Client(), h.MemberPID()
	for i := range mebibytes {
		h.Put(fmt.Sprintf("/large/%02d", i), strings.Repeat("v", 1<<20))
	}
	all := clientv3.OpGet("/large/", clientv3.WithPrefix())
	for name, op := range map[string]clientv3.Op{
		"a range":       all,
		"every key":     clientv3.OpGet("", clientv3.WithFromKey()),
		"a sorted page": clientv3.OpGet("/large/", clientv3.WithPrefix(), clientv3.WithLimit(1), clientv3.WithSort(clientv3.SortByModRevision, clientv3.SortDescend)),
		"a transaction": clientv3.OpTxn(nil, []clientv3.Op{clientv3.OpTxn(nil, nil, []clientv3.Op{all})}, nil),
	} {
		_, err := client.Do(t.Context(), op)
		if grpcstatus.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "pages") {
			t.Errorf("%s ended with %v", name, err)
		}
	}
	for want, option := range map[int]clientv3.OpOption{15: clientv3.WithLimit(15), mebibytes: clientv3.WithKeysOnly(), 0: clientv3.WithCountOnly()} {
		if got := h.Get("/large/", clientv3.WithPrefix(), option); len(got.Kvs) != want || got.Count != mebibytes {
			t.Errorf("got %d keys of %d, want %d", len(got.Kvs), got.Count, want)
		}
	}
	if h.MemberPID() != pid {
		t.Error("the member was restarted")
	}

	h.Env = nil
	if got := h.Stop().Start().Get("/large/", clientv3.WithPrefix()); len(got.Kvs) != mebibytes {
		t.Errorf("without a limit it gives %d keys", len(got.Kvs))
	}
}

func TestProbesAnswerBesideIdleConnections(t *testing.T) {
	t.Parallel()
	h := harness.StartCluster(t, 1).Hosts[0]
	for range 1100 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(h.StatusURL(), "http://"))
		harness.Must(t, err)
		defer conn.Close()
		_, _ = fmt.Fprint(conn, "GET /livez HTTP/1.1\r\nHost: any\r\n\r\n") // it may have been closed to make room
	}
	for range 20 {
		harness.ExpectProbe(t, h, "/livez", http.StatusOK)
	}
}

// etcd-io/etcd#13524
func TestAMemberThatStartsWithoutAQuorumShowsItsData(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	h := c.Hosts[0]
	h.Put("key", "value")
	c.Stop()
	h.Start()
	if found := h.Get("key", clientv3.WithSerializable()).Kvs; len(found) != 1 {
		t.Fatalf("a serializable read gives %v", found)
	}
	harness.Run(t, "etcdutl", "snapshot", "status", harness.SaveAsRoot(t, h, nil)).Expect(0)
	c.ExpectNoService(h)
	h.AwaitState(status.NoQuorum, c.Hosts[1], c.Hosts[2])
}
