package recovery

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/test/harness"
)

// keyspace is every key at one revision, with all that a client can see of it.
type keyspace struct {
	revision int64
	keys     map[string]storedKey
}

type storedKey struct {
	value                             string
	created, modified, version, lease int64
}

func (k keyspace) put(kv *mvccpb.KeyValue) {
	k.keys[string(kv.Key)] = storedKey{string(kv.Value), kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease}
}

func readLive(h *harness.Host) keyspace {
	response := h.Get("", clientv3.WithPrefix())
	live := keyspace{response.Header.GetRevision(), map[string]storedKey{}}
	for _, kv := range response.Kvs {
		live.put(kv)
	}
	return live
}

// readSnapshot reads a stock snapshot file with none of the code that wrote it,
// and checks its hash and that each key's lease exists.
func readSnapshot(t *testing.T, path string) keyspace {
	t.Helper()
	file, err := os.ReadFile(path)
	harness.Must(t, err)
	body := file[:len(file)-sha256.Size]
	if sum := sha256.Sum256(body); !bytes.HasSuffix(file, sum[:]) {
		t.Fatalf("%s does not end in its SHA-256", path)
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	harness.Must(t, err)
	defer db.Close()
	tx, err := db.Begin(false)
	harness.Must(t, err)
	defer func() { _ = tx.Rollback() }()

	stored := keyspace{1, map[string]storedKey{}}
	harness.Must(t, tx.Bucket([]byte("key")).ForEach(func(revision, value []byte) error {
		const tombstoneLength = 18
		var kv mvccpb.KeyValue
		err := proto.Unmarshal(value, &kv)
		stored.revision = int64(binary.BigEndian.Uint64(revision))
		if stored.put(&kv); len(revision) == tombstoneLength {
			delete(stored.keys, string(kv.Key))
		}
		return err
	}))
	for name, key := range stored.keys {
		if key.lease != 0 && tx.Bucket([]byte("lease")).Get(binary.BigEndian.AppendUint64(nil, uint64(key.lease))) == nil {
			t.Fatalf("%q has the lease %x, which is not in the snapshot", name, key.lease)
		}
	}
	return stored
}

func restoreToFile(t *testing.T, source string, flags ...string) (result harness.Result, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "snapshot.db")
	return harness.Run(t, append([]string{"restore", "--backup", source, "--output", path}, flags...)...), path
}

func tryRestore(t *testing.T, source string, flags ...string) error {
	t.Helper()
	if result, _ := restoreToFile(t, source, flags...); result.Code != 0 {
		return fmt.Errorf("restore says: %s", result.Output)
	}
	return nil
}

func expectRestored(t *testing.T, source string, want keyspace, flags ...string) {
	t.Helper()
	result, path := restoreToFile(t, source, flags...)
	result.Expect(0)
	if got := readSnapshot(t, path); got.revision != want.revision || !maps.Equal(got.keys, want.keys) {
		t.Fatalf("restore %v\ngives %+v\nwant  %+v", flags, got, want)
	}
}

// expectNoRestore checks that a restore fails for the given cause and leaves no file.
func expectNoRestore(t *testing.T, source string, flags []string, cause ...string) {
	t.Helper()
	result, path := restoreToFile(t, source, flags...)
	result.Expect(1, cause...)
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) > 0 {
		t.Fatalf("a failed restore left %v", left)
	}
}

// randomWrite draws a request that is safe to repeat.
func randomWrite(random *rand.Rand) harness.Request {
	key := func() string { return fmt.Sprintf("/%d/%d", random.IntN(3), random.IntN(6)) }
	first, second, value, kind := key(), key()+"x", fmt.Sprint(random.Uint64()), random.IntN(10)
	return func(ctx context.Context, client *clientv3.Client) (err error) {
		switch kind {
		case 0:
			_, err = client.Delete(ctx, first[:3], clientv3.WithPrefix())
		case 1, 2:
			_, err = client.Txn(ctx).If(clientv3.Compare(clientv3.Version(first), ">", 0)).
				Then(clientv3.OpDelete(first), clientv3.OpPut(second, value)).
				Else(clientv3.OpPut(first, value), clientv3.OpPut(second, "")).Commit()
		case 3, 4:
			var lease *clientv3.LeaseGrantResponse
			if lease, err = client.Grant(ctx, 1); err == nil {
				_, err = client.Put(ctx, first, value, clientv3.WithLease(lease.ID))
			}
		case 5:
			var leases *clientv3.LeaseLeasesResponse
			if leases, err = client.Leases(ctx); err == nil && len(leases.Leases) > 0 {
				_, err = client.Revoke(ctx, leases.Leases[0].ID)
			}
		default:
			_, err = client.Put(ctx, first, value)
		}
		return err
	}
}

// The model is what the live cluster served at each revision.
// gardener/etcd-backup-restore#1043, #1044, #1045
func TestARestoreToAnyRevisionEqualsWhatWasServed(t *testing.T) {
	t.Parallel()
	harness.ForEachSeed(t, func(t *testing.T, random *rand.Rand) {
		c, url := startWithBackup(t, 3)
		identity := c.AwaitHealthy()
		c.AwaitBackup()
		var served []keyspace
		var compacted int64
		for round := range 4 {
			for range 30 {
				h := harness.Pick(random, c.Hosts)
				h.Await("take a write", randomWrite(random))
				served = append(served, readLive(h))
				harness.Pause(random, 30*time.Millisecond)
			}
			leader := c.Leader()
			// History that is compacted before it is shipped would be a gap.
			if backup := leader.Status().Backup; backup != nil && backup.Revision > compacted {
				compacted = backup.Revision
				_, err := c.Client(leader).Compact(t.Context(), compacted, clientv3.WithCompactPhysical())
				harness.Must(t, err)
			}
			if round%2 == 0 {
				leader.Stop().Start()
			} else {
				leader.Kill().Start()
			}
			harness.ExpectSameMembers(t, identity, c.AwaitHealthy())
		}
		c.AwaitBackup()
		c.Stop()

		for range 12 {
			want := served[random.IntN(len(served))]
			expectRestored(t, url, want, "--to-revision", fmt.Sprint(want.revision))
		}
		harness.Run(t, "backup", "verify", "--backup", url).Expect(0)
	})
}
