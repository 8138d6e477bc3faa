package cluster

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/autoetcd/autoetcd/test/harness"
)

// startTenants has one on each way to the cluster.
func startTenants(t *testing.T, c *harness.Cluster, round string) (verify func()) {
	t.Helper()
	members := c.ClientAddresses()
	tenants := []*harness.Tenant{
		c.StartTenant(round+"/every-endpoint", members...),
		c.StartTenant(round+"/one-endpoint", c.Leader().ClientURL()),
		c.StartTenant(round+"/gateway", c.StartGateway()),
		c.StartTenant(round+"/balancer", harness.StartBalancer(t, harness.Ports(t, 1), members...).Address),
	}
	return func() {
		t.Helper()
		for _, tenant := range tenants {
			tenant.Verify()
		}
	}
}

// watchOverJSON returns a check that the watch gives the key's next value.
func watchOverJSON(t *testing.T, c *harness.Cluster, h *harness.Host, key string) (verify func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.ClientURL()+"/v3/watch", strings.NewReader(`{"create_request":{"key":"`+encode(key)+`"}}`))
	harness.Must(t, err)
	login, err := c.Client(h).Authenticate(ctx, c.User, c.Password)
	harness.Must(t, err)
	request.Header.Set("Authorization", login.Token)
	response, err := (&http.Transport{}).RoundTrip(request)
	harness.Must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	lines.Scan()
	harness.Mentions(t, lines.Text(), `"created":true`)
	return func() {
		t.Helper()
		h.Put(key, "at last")
		lines.Scan()
		harness.Mentions(t, lines.Text(), encode("at last"))
	}
}

func TestClientsKeepAllThatTheyHoldThroughUpkeep(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.SmallQuota, harness.Unhurried, "--bcrypt-cost=4")
	c.EnableAuth()
	client := c.Client()
	const hour = 3600
	lease, err := client.Grant(t.Context(), hour)
	harness.Must(t, err)
	granted, leader := time.Now(), c.Leader()

	t.Log("a compaction, and a round of defrags with its transfer of leadership")
	verify, verifyJSON := startTenants(t, c, "defrag"), watchOverJSON(t, c, leader, "quiet")
	// With this election timeout a new leader adds 5 s to each lease, and the two are rounded to seconds.
	const allowance = 5 + 2
	harness.Eventually(t, "the lease to run down", func() error {
		if left, err := client.TimeToLive(t.Context(), lease.ID); err != nil || left.TTL > hour-allowance {
			return errors.Join(err, errors.New("it has not"))
		}
		return nil
	})
	c.MakeWaste()
	c.AwaitDefrag()
	verify()
	verifyJSON()
	if c.Leader() == leader {
		t.Fatal("leadership has not moved")
	}
	due := hour - time.Since(granted).Seconds()
	left, err := client.TimeToLive(t.Context(), lease.ID)
	if harness.Must(t, err); float64(left.TTL) > due+allowance || float64(left.TTL) < hour-time.Since(granted).Seconds()-2 {
		t.Fatalf("the lease has %d s left, and should have %.0f", left.TTL, due)
	}
	_, err = client.KeepAliveOnce(t.Context(), lease.ID)
	harness.Must(t, err)
	left, err = client.TimeToLive(t.Context(), lease.ID)
	if harness.Must(t, err); left.TTL < hour-allowance {
		t.Fatalf("a renewal gave it only %d s", left.TTL)
	}

	t.Log("a rolling restart, and a member that rejoins")
	verify = startTenants(t, c, "restart")
	for _, h := range c.Hosts {
		h.Stop().Start()
		c.AwaitHealthy()
	}
	c.Leader().Stop().Wipe().Start()
	c.AwaitHealthy()
	verify()
}

func TestATokenFromBeforeARecoveryIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, "--bcrypt-cost=4")
	h := c.Hosts[0]
	h.PutBatch("/long/log/")
	c.EnableAuth()
	client := c.Client(h)
	login, err := client.Authenticate(t.Context(), c.User, c.Password)
	harness.Must(t, err)
	c.Hosts[1].Kill()
	h.AwaitState("no-quorum")
	h.Admin("recover", "--yes", "--user", c.User+":"+c.Password).Expect(harness.Done)
	c.AwaitHealthy()

	request, err := http.NewRequest(http.MethodPost, h.ClientURL()+"/v3/kv/range", strings.NewReader(`{"key":"aw=="}`))
	harness.Must(t, err)
	request.Header.Set("Authorization", login.Token)
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		t.Fatalf("the old token got %s", response.Status)
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	harness.Must(t, harness.Read(ctx, client))
}

func TestClientsAreToldUnavailableWhenEveryMemberStops(t *testing.T) {
	t.Parallel()
	c, _ := harness.NewTLSCluster(t, 3)
	c.Start()
	c.AwaitHealthy()
	client, progress := c.Client(), c.StartWriter()
	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for i := range 16 {
		writers.Go(func() {
			for ctx.Err() == nil {
				_, err := client.Put(ctx, fmt.Sprint("key ", i), "value")
				code := status.Code(err)
				if etcds, ok := errors.AsType[rpctypes.EtcdError](err); ok {
					code = etcds.Code()
				}
				if ctx.Err() == nil && code != codes.OK && code != codes.Unavailable {
					t.Errorf("a put ended with %s: %v", code, err)
				}
			}
		})
	}
	progress.AwaitProgress()
	c.Stop()
	cancel()
	writers.Wait()
}
