package tls

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	rootPassword = "root's secret"
	onlyRoot     = "rootPasswordFile: root\n"
	withApp      = onlyRoot + "users: [{name: app, passwordFile: app, readWrite: [/app/], read: [/shared/]}]\n"
)

// declare gives a host its own auth file, in which app's password is the given one.
func declare(t *testing.T, h *harness.Host, users, password string) {
	t.Helper()
	dir := filepath.Dir(h.Dir)
	harness.WriteFile(t, filepath.Join(dir, "root"), rootPassword+"\n")
	harness.WriteFile(t, filepath.Join(dir, "app"), password)
	h.Env = []string{"AUTOETCD_AUTH_FILE=" + harness.WriteFile(t, filepath.Join(dir, "users.yaml"), users)}
}

func declareOnAll(t *testing.T, c *harness.Cluster, users, password string) {
	t.Helper()
	for _, h := range c.Hosts {
		declare(t, h, users, password)
	}
	c.User, c.Password = "root", rootPassword
}

// call posts to the JSON gateway, and returns the body of its answer.
func call(h *harness.Host, secure *tls.Config, path, token, body string) (string, error) {
	request, err := http.NewRequest(http.MethodPost, h.ClientURL()+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", token)
	}
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(string(answer))
	}
	return string(answer), err
}

func logIn(h *harness.Host, secure *tls.Config, password string) (string, error) {
	answer, err := call(h, secure, "/v3/auth/authenticate", "", fmt.Sprintf(`{"name":"app","password":%q}`, password))
	_, token, _ := strings.Cut(answer, `"token":"`)
	return strings.TrimRight(token, `"}`), err
}

func awaitLogin(t *testing.T, h *harness.Host, secure *tls.Config, password string) (token string) {
	t.Helper()
	harness.Eventually(t, "app to log in", func() (err error) {
		token, err = logIn(h, secure, password)
		return err
	})
	return token
}

// These put /app/k and /shared/k.
const putOwn, putShared = `{"key":"L2FwcC9r"}`, `{"key":"L3NoYXJlZC9r"}`

// keepTryingWithoutLogin sends each host every kind of request until stop is called, which returns how many were refused for it.
func keepTryingWithoutLogin(t *testing.T, c *harness.Cluster) (stop func() int64) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var refused atomic.Int64
	var trying sync.WaitGroup
	for _, h := range c.Hosts {
		config := c.ClientConfig(h)
		config.Username, config.Password = "", ""
		client, err := clientv3.New(config)
		harness.Must(t, err)
		t.Cleanup(func() { _ = client.Close() })
		for kind, try := range map[string]func() error{
			"put": func() error { _, err := client.Put(ctx, "key", "stranger"); return err },
			"get": func() error { _, err := client.Get(ctx, "key", clientv3.WithSerializable()); return err },
			"watch": func() error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				if answer := <-client.Watch(ctx, "key", clientv3.WithCreatedNotify()); !answer.Created || answer.Canceled {
					return errors.New("not created")
				}
				return nil
			},
			"JSON get": func() error { _, err := call(h, nil, "/v3/kv/range", "", putOwn); return err },
			"v2 get":   func() error { _, err := call(h, nil, "/v2/keys/key", "", ""); return err },
		} {
			trying.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
					if err := try(); err == nil {
						t.Errorf("%s served a %s with no login", h, kind)
						return
					} else if errors.Is(err, rpctypes.ErrUserEmpty) {
						refused.Add(1)
					}
				}
			})
		}
	}
	t.Cleanup(trying.Wait)
	return func() int64 {
		cancel()
		trying.Wait()
		return refused.Load()
	}
}

func TestNoRequestIsServedWithoutALogin(t *testing.T) {
	t.Parallel()
	open := harness.StartCluster(t, 1)
	open.Hosts[0].Put("key", "from a cluster without auth")
	snapshot := open.Hosts[0].SaveSnapshot()
	open.Stop()

	c := harness.NewCluster(t, 3, "--bcrypt-cost=4", "--enable-v2")
	declareOnAll(t, c, withApp, "one")
	stop := keepTryingWithoutLogin(t, c)
	c.Start()
	before := c.AwaitHealthy()
	c.Hosts[0].Put("key", "value")

	c.Hosts[1].Kill().Wipe().Start()
	harness.ExpectRenewed(t, before, c.AwaitHealthy(), c.Hosts[1])
	c.ExpectKey("key", "value")

	c.AwaitRequest(c.Hosts[0].Admin("restore", "--backup", snapshot, "--yes", "--allow-auth-off", "--user", "root:"+rootPassword).Expect(0))
	c.ExpectKey("key", "from a cluster without auth")
	awaitLogin(t, c.Hosts[2], nil, "one")
	err := c.Hosts[0].Try(harness.Patience, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.AuthDisable(ctx)
		return err
	})
	harness.Mentions(t, fmt.Sprint(err), "auth stays on")
	if stop() == 0 {
		t.Error("no request was refused for want of a login")
	}
}

func TestUsersFollowTheFile(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, "--bcrypt-cost=4")
	declareOnAll(t, c, withApp, "one")
	c.Start()
	c.AwaitHealthy()
	first, root := c.Hosts[0], c.Client()
	_, err := root.UserAdd(t.Context(), "by-hand", "x")
	harness.Must(t, err)

	token := awaitLogin(t, first, nil, "one")
	c.Stop()
	c.Start()
	c.AwaitHealthy()
	for _, h := range c.Hosts {
		_, err = call(h, nil, "/v3/kv/put", token, putOwn)
		harness.Must(t, err)
	}
	_, err = call(first, nil, "/v3/kv/range", token, putShared)
	harness.Must(t, err)
	_, err = call(first, nil, "/v3/kv/put", token, putShared)
	harness.Mentions(t, fmt.Sprint(err), "permission denied")
	_, claim, _ := strings.Cut(token, "-")
	_, err = call(first, nil, "/v3/kv/put", fmt.Sprintf("%x-%s", "root", claim), putShared)
	harness.Mentions(t, fmt.Sprint(err), "invalid auth token")

	// The first host is the one that makes the changes.
	declare(t, first, withApp, "two")
	for _, h := range c.Hosts {
		h.AwaitStatus("name the disagreement", harness.WarnsOf("declare different users", first.Address()+" against"))
	}
	harness.Throughout(t, 2*time.Second, "the old password", func() error { _, err := logIn(first, nil, "one"); return err })
	declareOnAll(t, c, withApp, "two")
	for _, h := range c.Hosts {
		awaitLogin(t, h, nil, "two")
		_, err = call(h, nil, "/v3/kv/put", token, putOwn)
		harness.Mentions(t, fmt.Sprint(err), "invalid auth token")
	}

	declareOnAll(t, c, "users: [", "two")
	first.Stop().Start()
	c.AwaitHealthy()
	for _, h := range c.Hosts {
		h.AwaitStatus("name the bad file", harness.WarnsOf("last good users", "users.yaml"))
		awaitLogin(t, h, nil, "two")
	}

	declareOnAll(t, c, onlyRoot, "two")
	root = c.Client()
	harness.Eventually(t, "app to be deleted", func() error {
		list, err := root.UserList(t.Context())
		if err == nil && !slices.Equal(list.Users, []string{"by-hand", "root"}) {
			err = fmt.Errorf("the users are %v", list.Users)
		}
		return err
	})
	for _, h := range c.Hosts {
		if h.AwaitStatus("drop its warnings", func(s status.Status) bool { return len(s.Warnings) == 0 }); strings.Contains(h.Process.Log(), rootPassword) {
			t.Errorf("%s has logged a password", h)
		}
	}
}

func TestARootPasswordVariableTurnsAuthOn(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, filepath.Join(t.TempDir(), "password"), "hunter2\r\n")
	for i, variable := range []string{"ETCD_ROOT_PASSWORD=hunter2", "ETCD_ROOT_PASSWORD_FILE=" + file} {
		c := harness.NewCluster(t, 1)
		h := c.Hosts[0]
		if h.Env = []string{variable}; i == 0 {
			h.Argv = append([]string{harness.Link(t, "etcd")}, h.StockFlags(h)...)
		}
		c.User, c.Password = "root", "hunter2"
		h.Start().Put("key", "value")
		_, err := call(h, nil, "/v3/kv/range", "", putOwn)
		harness.Mentions(t, fmt.Sprint(err), "user name is empty")
	}
}

func TestABadAuthFileStopsABlankHost(t *testing.T) {
	t.Parallel()
	h := harness.NewCluster(t, 1).Hosts[0]
	declare(t, h, withApp, "")
	h.Start().Wait().Expect(2, "users.yaml", "line 2", "the password is empty")
	harness.ExpectNoData(t, h)
}

func TestAJSONClientLogsInUnderTLS(t *testing.T) {
	t.Parallel()
	for _, serverOnly := range []bool{false, true} {
		c, caDir := harness.NewTLSCluster(t, 1, "--bcrypt-cost=4", fmt.Sprint("--server-only-tls=", serverOnly))
		declareOnAll(t, c, withApp, "one")
		out := t.TempDir()
		harness.Run(t, "pki", "issue", "--ca-dir", caDir, "--name", "app", "--no-common-name", "--out", out).Expect(0)
		secure := harness.ClientTLS(t, filepath.Join(out, "tls.crt"), filepath.Join(out, "tls.key"), filepath.Join(out, "ca.crt"))
		anonymous := &tls.Config{RootCAs: secure.RootCAs, MinVersion: tls.VersionTLS12}
		h := c.Hosts[0].Start()
		_, err := call(h, secure, "/v3/kv/put", awaitLogin(t, h, secure, "one"), putOwn)
		harness.Must(t, err)
		if _, err := logIn(h, anonymous, "one"); (err == nil) != serverOnly {
			t.Errorf("with --server-only-tls=%v, a client with no certificate gets %v", serverOnly, err)
		}
	}
}
