package tls

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

// agentCall is a request to the agent of one of the test's own hosts.
type agentCall struct {
	tls            *tls.Config
	user, password string
	caller         string
}

func (c agentCall) post(t *testing.T, h *harness.Host, path string, message any) (int, string) {
	t.Helper()
	body, err := json.Marshal(message)
	harness.Must(t, err)
	url := h.AgentURL() + path
	if c.tls != nil {
		url = strings.Replace(url, "http:", "https:", 1)
	}
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	harness.Must(t, err)
	request.Header.Set("Autoetcd-Cluster", h.Status().Cluster)
	request.Header.Set("Autoetcd-Caller", c.caller)
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: c.tls, DisableKeepAlives: true}}
	response, err := client.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return response.StatusCode, string(answer)
}

func (c agentCall) expectCopy(t *testing.T, h *harness.Host, want int) {
	t.Helper()
	code, body := c.post(t, h, "/v1/snapshot", h.Status().ClusterID)
	if leaked := strings.Contains(body, "a secret"); code != want || leaked != (want == http.StatusOK) {
		t.Errorf("a copy for user %q and caller %q: status %d with the data: %v, want %d", c.user, c.caller, code, leaked, want)
	}
}

// startWithAuth returns the flags that log in as root. The user "app" has no role.
func startWithAuth(t *testing.T, c *harness.Cluster) (asRoot []string) {
	t.Helper()
	c.Start()
	c.AwaitHealthy()
	c.Hosts[0].Put("key", "a secret")
	harness.Must(t, c.Hosts[0].Try(harness.Patience, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.UserAdd(ctx, "app", "the app's own")
		return err
	}))
	anonymous := slices.Clone(c.AdminFlags)
	c.EnableAuth()
	c.AdminFlags = anonymous
	c.ExpectKey("key", "a secret")
	return []string{"--user", c.User + ":" + c.Password}
}

func TestWithAuthOnOrdersAndCopiesNeedRoot(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	for _, h := range c.Hosts {
		h.Argv = slices.Concat([]string{harness.Link(t, "etcd"), "--bcrypt-cost=4"}, h.StockFlags(c.Hosts...))
		h.Env = []string{"AUTOETCD_BACKUP=file://" + filepath.Join(filepath.Dir(c.Hosts[0].Dir), "backup")}
	}
	asRoot := startWithAuth(t, c)
	before, h := c.AwaitHealthy(), c.Hosts[0]
	snapshot := harness.SaveAsRoot(t, h, asRoot)

	agentCall{}.expectCopy(t, h, http.StatusUnauthorized)
	agentCall{user: "app", password: "the app's own"}.expectCopy(t, h, http.StatusUnauthorized)
	agentCall{caller: c.Hosts[1].Address() + " made-up"}.expectCopy(t, h, http.StatusForbidden)
	agentCall{user: c.User, password: c.Password}.expectCopy(t, h, http.StatusOK)
	for _, path := range []string{"/v1/upload", "/v1/request", "/v1/hold", "/v1/backup", "/v1/login", "/v1/set-aside/delete"} {
		if code, body := (agentCall{caller: c.Hosts[1].Address() + " made-up"}).post(t, h, path, struct{}{}); code != http.StatusUnauthorized {
			t.Errorf("%s with no credentials gives %d: %s", path, code, body)
		}
	}
	for _, command := range [][]string{
		{"restore", "--backup", snapshot, "--yes"}, {"recover", "--yes"}, {"member", "remove", c.Hosts[2].Address(), "--yes"}, {"backup", "now"}, {"set-aside"},
	} {
		h.Admin(command...).Expect(1, "auth is on", "--user")
	}
	h.Admin("restore", "--backup", snapshot, "--yes", "--user", "root:a wrong guess").Expect(1, "authentication failed")
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())

	for _, asked := range c.Hosts { // two of them pass it on
		asked.Admin("backup", "now", "--user", c.User, "--password", c.Password).Expect(0)
	}
	h.Admin(append([]string{"restore", "--backup", snapshot, "--yes"}, asRoot...)...).Expect(0)
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "a secret")
	if log := h.Process.Log(); strings.Contains(log, c.Password) || strings.Contains(log, "a wrong guess") {
		t.Error("a password is in the log")
	}
}

func TestThePasswordIsAskedForAndGuessesAreBounded(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, "--bcrypt-cost=4")
	startWithAuth(t, c)
	h := c.Hosts[0]
	h.Admin("set-aside", "--user", "root").Expect(1, "no password was read")
	h.Admin("set-aside", "--password", "alone").Expect(2, "--user")
	remove := harness.Command(harness.Binary(t), "member", "remove", c.Hosts[1].Address(), "--member", h.Address(), "--user", "root")
	remove.Stdin = strings.NewReader(c.Password + "\r\nyes\n")
	harness.Spawn(t, "remove", remove).Wait().Expect(0, "Password:", "Removed")

	harness.Eventually(t, "wrong passwords to be turned away unchecked", func() error {
		if code, _ := (agentCall{user: "root", password: "wrong"}).post(t, h, "/v1/set-aside/list", struct{}{}); code != http.StatusTooManyRequests {
			return fmt.Errorf("status %d", code)
		}
		return nil
	})
}

func TestRootIsCheckedWithoutQuorumAndOnABlankHost(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, "--bcrypt-cost=4", "--recover-after=0")
	asRoot := startWithAuth(t, c)
	before, survivor, blank := c.AwaitHealthy(), c.Hosts[0], c.Hosts[1]
	c.Kill(c.Others(survivor)...)
	survivor.AwaitState("no-quorum")
	blank.Wipe().Start().AwaitState("no-quorum")

	for _, h := range []*harness.Host{survivor, blank} {
		h.Admin("recover", "--yes").Expect(1, "auth is on")
		h.Admin("recover", "--yes", "--user", "app:the app's own").Expect(1, "authentication failed")
	}
	survivor.Kill()
	blank.AwaitStatus("miss the survivor", func(s status.Status) bool { return s.State == status.Waiting })
	blank.Admin("recover", "--yes").Expect(1, "auth is on")
	blank.Admin(append([]string{"recover", "--yes"}, asRoot...)...).Expect(1, survivor.Address(), "--member")

	survivor.Start()
	blank.AwaitState("no-quorum")
	survivor.AwaitState("no-quorum")
	blank.Admin(append([]string{"recover", "--yes"}, asRoot...)...).Expect(0)
	c.AwaitSuccessor(before)
	c.ExpectKey("key", "a secret")
}

func TestRootIsCheckedAgainstTheDatabaseAtRest(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, "--bcrypt-cost=4")
	asRoot := startWithAuth(t, c)
	retired := c.Hosts[1]
	c.Hosts[0].Admin(append([]string{"member", "remove", retired.Address(), "--yes"}, asRoot...)...).Expect(0)
	retired.AwaitState("retired")
	c.Stop()

	retired.Start().AwaitState("retired")
	retired.Admin("set-aside").Expect(1, "auth is on")
	retired.Admin("set-aside", "--user", "root:wrong").Expect(1, "authentication failed")
	retired.Admin(append([]string{"set-aside"}, asRoot...)...).Expect(0)
}

func TestWithAuthOnAReportMustComeFromItsHost(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, "--bcrypt-cost=4")
	startWithAuth(t, c)
	before, h, other := c.AwaitHealthy(), c.Hosts[0], c.Hosts[1]

	// Anyone is told a host's report. Here it goes on to another, with a retirement added.
	nobody := harness.Loopback(harness.Ports(t, 1))
	_, text := agentCall{}.post(t, other, "/v1/exchange", map[string]any{
		"instance": "1", "report": map[string]any{"address": nobody, "name": "nobody", "disk": "blank", "offer": "1", "peer_urls": []string{"http://" + nobody}},
	})
	var greeting map[string]any
	harness.Must(t, json.Unmarshal([]byte(text), &greeting))
	greeting["instance"] = "1"
	greeting["report"].(map[string]any)["retired"] = []string{before.Voters[c.Hosts[2]]}
	harness.Throughout(t, 2*time.Second, "three voters", func() error {
		agentCall{caller: other.Address() + " made-up"}.post(t, h, "/v1/exchange", greeting)
		if members := h.Status().Members; len(members) != 3 {
			return fmt.Errorf("the members are %+v", members)
		}
		return nil
	})
	harness.ExpectSameMembers(t, before, c.AwaitHealthy())
}

func TestWithAuthOnAnUnlistedHostGetsNoSeatInARecovery(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1, "--bcrypt-cost=4")
	asRoot := startWithAuth(t, c)
	before, h := c.AwaitHealthy(), c.Hosts[0]
	outsider := c.Add(h).Start()
	outsider.AwaitStatus("hear the member", func(s status.Status) bool { return s.ClusterID != "" })

	c.AdminEnv = []string{"AUTOETCD_USER=" + c.User, "AUTOETCD_PASSWORD=" + c.Password}
	h.Admin("restore", "--backup", harness.SaveAsRoot(t, h, asRoot), "--yes").Expect(0)
	c.AwaitSuccessor(before, h)
	harness.ExpectNoData(t, outsider)
}

// secureSide serves one side, "--" or "--peer-", with TLS by stock flags.
func secureSide(h *harness.Host, side string, flags ...string) {
	for i, flag := range h.Argv {
		if peer := strings.Contains(flag, "peer-urls") || strings.HasPrefix(flag, "--initial-cluster="); peer == (side == "--peer-") {
			h.Argv[i] = strings.ReplaceAll(flag, "http://", "https://")
		}
	}
	for _, flag := range flags {
		h.Argv = append(h.Argv, side+flag)
	}
}

func TestWithAuthOnAClientCertificateCountsAsItsUser(t *testing.T) {
	t.Parallel()
	for name, peerAutoTLS := range map[string]bool{"plain peers": false, "self-signed peers": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			caDir, c := harness.NewCADir(t), harness.NewCluster(t, 3)
			files := newOwnFiles(t, caDir, year, "127.0.0.1")
			c.TLS = harness.IssueClient(t, caDir, "root")
			for _, h := range c.Hosts {
				h.Argv = slices.Concat([]string{harness.Link(t, "etcd"), "--bcrypt-cost=4"}, h.StockFlags(c.Hosts...))
				secureSide(h, "--", "cert-file="+files.cert, "key-file="+files.key, "trusted-ca-file="+files.ca, "client-cert-auth")
				h.Argv = append(h.Argv, "--listen-metrics-urls="+h.StatusURL())
				if peerAutoTLS {
					secureSide(h, "--peer-", "auto-tls")
				}
			}
			startWithAuth(t, c)
			before, h := c.AwaitHealthy(), c.Hosts[0]
			as := func(config *tls.Config) agentCall {
				config = config.Clone()
				config.InsecureSkipVerify = peerAutoTLS
				return agentCall{tls: config}
			}
			as(harness.IssueClient(t, caDir, "app")).expectCopy(t, h, http.StatusForbidden)
			as(c.TLS).expectCopy(t, h, http.StatusOK)
			if peerAutoTLS {
				as(&tls.Config{}).expectCopy(t, h, http.StatusUnauthorized)
				as(harness.IssueClient(t, harness.NewCADir(t), "root")).expectCopy(t, h, http.StatusUnauthorized)
			}

			c.Hosts[2].Kill().Wipe().Start()
			harness.ExpectRenewed(t, before, c.AwaitHealthy(), c.Hosts[2])
		})
	}
}

func TestWithAuthOnAPeerCertificateMustNameItsHost(t *testing.T) {
	t.Parallel()
	caDir, c := harness.NewCADir(t), harness.NewCluster(t, 1)
	h, here, elsewhere := c.Hosts[0], newOwnFiles(t, caDir, year, "127.0.0.1"), newOwnFiles(t, caDir, year, "127.0.0.9")
	here.useOn(t, c, h)
	c.TLS = harness.IssueClient(t, caDir, "app")
	asRoot := startWithAuth(t, c)

	agentCall{tls: harness.ClientTLS(t, here.cert, here.key, here.ca)}.expectCopy(t, h, http.StatusOK)
	agentCall{tls: harness.ClientTLS(t, elsewhere.cert, elsewhere.key, here.ca)}.expectCopy(t, h, http.StatusUnauthorized)
	c.AdminFlags = []string{"--cacert", here.ca, "--cert", elsewhere.cert, "--key", elsewhere.key}
	h.Admin("set-aside").Expect(1, "--user", "SAN")
	h.Admin(append([]string{"set-aside"}, asRoot...)...).Expect(0)
}

func TestWithAuthOnTheCADirectoryNeedsNoPassword(t *testing.T) {
	t.Parallel()
	c, _ := harness.NewTLSCluster(t, 3, "--bcrypt-cost=4")
	startWithAuth(t, c)
	before, leaver := c.AwaitHealthy(), c.Hosts[2]
	harness.RemoveMember(c.Hosts[0], leaver.Address()).Expect(0)
	leaver.AwaitState("retired")
	leaver.Stop().Wipe().Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), leaver)
}
