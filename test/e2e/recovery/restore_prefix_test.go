package recovery

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

func putBack(url, prefix string, revision int64, more ...string) []string {
	return append([]string{"restore", "--backup", url, "--prefix", prefix, "--to-revision", fmt.Sprint(revision)}, more...)
}

func mustDo(t *testing.T) func(any, error) {
	return func(_ any, err error) { t.Helper(); harness.Must(t, err) }
}

// The model is what the live cluster served at each revision.
func TestAPrefixIsPutBackAsItWasAndNothingElseChanges(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c, url := startWithBackup(t, 1, "--max-txn-ops=4")
		h, client, before := c.Hosts[0], c.Client(), c.AwaitHealthy()
		c.AwaitBackup()
		writer, alive := c.StartWriter(), map[int64]bool{0: true}
		var served []keyspace
		for range 120 {
			key := fmt.Sprintf("/%d/%s", random.IntN(3), harness.Pick(random, strings.Fields("a b c d e f g a/b \xff\x00 é")))
			switch lease := 1 + random.Int64N(4); random.IntN(12) {
			case 0:
				mustDo(t)(client.Delete(t.Context(), key[:3], clientv3.WithPrefix()))
			case 1, 2:
				mustDo(t)(client.Delete(t.Context(), key))
			case 3, 4:
				granted, err := client.Grant(t.Context(), 3600)
				harness.Must(t, err)
				mustDo(t)(client.Put(t.Context(), key, "leased", clientv3.WithLease(granted.ID)))
				if served, alive[int64(granted.ID)] = append(served, readLive(h)), lease > 2; lease <= 2 {
					mustDo(t)(client.Revoke(t.Context(), granted.ID))
				}
			default:
				h.Put(key, strings.Repeat("v", random.IntN(3)))
			}
			served = append(served, readLive(h))
		}
		c.AwaitBackup()

		for range 12 {
			then, now, prefix := harness.Pick(random, served), readLive(h), harness.Pick(random, []string{"/0/", "/1", "/2/a"})
			result := h.Admin(putBack(url, prefix, then.revision, "--yes")...)
			want := maps.Clone(now.keys)
			maps.DeleteFunc(want, func(key string, _ storedKey) bool {
				_, was := then.keys[key]
				return strings.HasPrefix(key, prefix) && !was
			})
			for key, was := range then.keys {
				switch is, exists := now.keys[key]; {
				case !strings.HasPrefix(key, prefix) || exists && is.value == was.value && is.lease == was.lease:
				case alive[was.lease]:
					want[key] = storedKey{value: was.value, lease: was.lease}
				default:
					harness.Mentions(t, result.Output, "its lease has ended")
				}
			}
			got := readLive(h).keys
			for key, is := range got {
				if _, knew := now.keys[key]; strings.HasPrefix(key, writer.Prefix()) && !knew {
					delete(got, key)
				} else if is.modified > now.revision {
					got[key] = storedKey{value: is.value, lease: is.lease}
				}
			}
			if !maps.Equal(got, want) || result.Code != 0 && !strings.Contains(result.Output, "no key begins with") {
				t.Fatalf("%s at revision %d gives %+v\nwant %+v\n%s", prefix, then.revision, got, want, result.Output)
			}
		}
		writer.VerifyNoneFailed()
		harness.ExpectSameMembers(t, before, c.AwaitHealthy())
	})
}

func TestTheLogShowsAMistakeAndARestoreUndoesOnlyThat(t *testing.T) {
	t.Parallel()
	url := "file://" + t.TempDir()
	c, _ := harness.NewTLSCluster(t, 1, "--backup", url, "--bcrypt-cost=4")
	h := c.Hosts[0].Start()
	c.AwaitBackup()
	c.EnableAuth()
	client := c.Client()
	brief, err := client.Grant(t.Context(), 3600)
	harness.Must(t, err)
	for _, key := range []string{"/app/a", "/app/b", "/app/\x1b[2J\n\xff", "/other"} {
		h.Put(key, "hush")
	}
	mustDo(t)(client.Put(t.Context(), "/app/lock", "holder", clientv3.WithLease(brief.ID)))
	good := readLive(h).revision
	mustDo(t)(client.Delete(t.Context(), "/app/", clientv3.WithPrefix()))
	h.Put("/app/new", "value")
	c.AwaitBackup()

	const odd = `"/app/\x1b[2J\n\xff"`
	log := harness.Run(t, "backup", "log", "--backup", url, "--prefix", "/app/", "--since", "1h").Expect(0, "delete  /app/a\n", "delete  "+odd+"\n").Stdout
	if strings.Count(log, "\n") != 9 || strings.Contains(log, "hush") {
		t.Errorf("the log is\n%s", log)
	}
	var first struct {
		Revision int64
		Key      []byte `json:"key_base64"`
		Value    string
	}
	harness.Must(t, json.NewDecoder(strings.NewReader(harness.Run(t, "backup", "log", "--backup", url, "--prefix", odd, "--values", "-o", "json").Expect(0).Stdout)).Decode(&first))
	if first.Revision != good-2 || string(first.Key) != "/app/\x1b[2J\n\xff" || first.Value != "hush" {
		t.Errorf("the first change is %+v", first)
	}
	harness.Run(t, "backup", "log", "--backup", url, "--until", "1h").Expect(0, "no such change")

	h.Admin("restore", "--backup", url, "--prefix", "", "--yes").Expect(2, "--prefix is empty")
	h.Admin("restore", "--backup", url, "--prefix", "/app/", "--yes").Expect(2, "needs --to-revision or --to-time")
	h.Admin(putBack(url, "/ap/", good, "--yes")...).Expect(1, "no key begins with /ap/")
	h.Admin(putBack(url, "/app/", good, "--user", "root:wrong")...).Expect(1, "authentication failed")
	h.Admin(putBack(url, "/app/", good, "--dry-run")...).Expect(0, "4 keys are created, 0 changed and 1 deleted", odd, "dry run")

	question := h.Ask(putBack(url, "/app/", good)...)
	h.Put("/app/b", "written meanwhile")
	mustDo(t)(client.Revoke(t.Context(), brief.ID))
	question.Confirm().Wait().Expect(3, "3 of 5 keys were put back", "left as they are:\n  /app/b\n", "/app/lock: its lease has ended")
	c.ExpectKey("/app/a", "hush")
	c.ExpectKey("/app/b", "written meanwhile")

	// A user who may write just that prefix finishes the job, through the client port alone.
	mustDo(t)(client.RoleAdd(t.Context(), "app"))
	mustDo(t)(client.RoleGrantPermission(t.Context(), "app", "/app/", "/app0", clientv3.PermissionType(clientv3.PermReadWrite)))
	mustDo(t)(client.UserAdd(t.Context(), "app", "password"))
	mustDo(t)(client.UserGrantRole(t.Context(), "app", "app"))
	asUser := append([]string{"--endpoints", h.ClientURL(), "--user", "app:password", "--yes"}, c.AdminFlags...)
	harness.Run(t, putBack(url, "/", good, asUser...)...).Expect(1, "permission denied")
	harness.Run(t, putBack(url, "/app/", good, asUser...)...).Expect(0, "0 keys are created, 1 changed and 0 deleted", "Put back 1 of 1 key")
	c.ExpectKey("/app/b", "hush")
}

func TestAnInterruptedRestoreOfAPrefixIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1, "--max-txn-ops=2")
	h, client := c.Hosts[0], c.Client()
	c.AwaitBackup()
	const keys = 600
	for i := range keys {
		mustDo(t)(client.Put(t.Context(), fmt.Sprint("/app/", i), "value"))
	}
	good := c.AwaitBackup()
	deleted, err := client.Delete(t.Context(), "/app/", clientv3.WithPrefix())
	harness.Must(t, err)
	written := client.Watch(t.Context(), "/app/", clientv3.WithPrefix(), clientv3.WithRev(deleted.Header.GetRevision()+1))
	command := h.StartAdmin(putBack(url, "/app/", good, "--yes")...)
	<-written
	command.Kill()
	h.Put("after", "the writes in flight")
	h.Admin(putBack(url, "/app/", good, "--yes")...).Expect(0)
	if got := h.Get("/app/", clientv3.WithPrefix()); got.Count != keys || slices.ContainsFunc(got.Kvs, func(kv *mvccpb.KeyValue) bool { return kv.Version != 1 }) {
		t.Fatalf("%d keys are back, and some perhaps twice", got.Count)
	}
}

func TestAV2SubtreeIsPutBackAsItWas(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c, url := startWithBackup(t, 1, "--enable-v2")
		h := c.Hosts[0]
		c.AwaitBackup()
		var describe func(harness.V2Node) string
		describe = func(n harness.V2Node) string {
			text := fmt.Sprint(n.Key, "=", n.Value, n.Dir, " ")
			for _, child := range n.Nodes {
				text += describe(child)
			}
			return text
		}
		// The store refuses many of these requests.
		try := func(method, target, form string) harness.V2Reply {
			reply, err := h.TryV2(t.Context(), method, target, form)
			harness.Must(t, err)
			return reply
		}
		read := func(path string) string {
			return describe(try(http.MethodGet, path+"?recursive=true&quorum=true", "").Node)
		}
		h.V2(http.MethodPut, "/other", "value=old")
		served := map[int64]string{}
		for range 80 {
			path := "/app"
			for range 1 + random.IntN(3) {
				path += harness.Pick(random, []string{"/a", "/b", "/ab"})
			}
			switch random.IntN(8) {
			case 0:
				try(http.MethodDelete, path[:strings.LastIndex(path, "/")]+"?recursive=true", "")
			case 1:
				try(http.MethodDelete, path+"?recursive=true", "")
			case 2:
				try(http.MethodPut, path, "dir=true")
			default:
				try(http.MethodPut, path, fmt.Sprint("value=", random.IntN(3), harness.Pick(random, []string{"", "&ttl=3600"})))
			}
			served[readLive(h).revision] = read("/app")
		}
		h.V2(http.MethodPut, "/other", "value=new")
		c.AwaitBackup()
		for range 10 {
			revision := harness.Pick(random, slices.Sorted(maps.Keys(served)))
			result := h.Admin(putBack(url, "/autoetcd/v2/nodes/app", revision, "--yes")...)
			if got := read("/app"); got != served[revision] || read("/other") != "/other=newfalse " {
				t.Fatalf("revision %d gives %s\nwant %s\n%s", revision, got, served[revision], result.Output)
			}
		}
	})
}

func TestAV2WatcherSeesAKeyComeBackButNoExpiredOne(t *testing.T) {
	t.Parallel()
	c, url := startWithBackup(t, 1, "--enable-v2")
	h := c.Hosts[0]
	c.AwaitBackup()
	h.V2(http.MethodPut, "/contiv.io/state/net", "value=blue")
	good := int64(h.V2(http.MethodPut, "/contiv.io/state/lock", "value=holder&ttl=1").Index)
	h.V2(http.MethodGet, fmt.Sprint("/contiv.io/state/lock?wait=true&waitIndex=", good+1), "")
	h.V2(http.MethodDelete, "/contiv.io?recursive=true", "")
	c.AwaitBackup()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	watch, err := h.BeginV2(ctx, http.MethodGet, "/contiv.io?wait=true&recursive=true", "")
	harness.Must(t, err)
	h.Admin(putBack(url, "/contiv.io/state/", good, "--yes")...).Expect(1, "put /autoetcd/v2/nodes before it")
	h.Admin(putBack(url, "/autoetcd/v2/nodes/contiv.io/state/", good, "--yes")...).Expect(0, "lock: it had a TTL", "Put back 3 of 3 keys")
	if event, err := watch(); err != nil || event.Action != "set" || event.Node.Key != "/contiv.io/state/net" {
		t.Fatalf("the watcher got %s, %v", event, err)
	}
	h.ExpectV2(100, http.MethodGet, "/contiv.io/state/lock", "")
}
