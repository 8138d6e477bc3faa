package datadir

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

func v2Entry(method, path string) *raftpb.Entry {
	data := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), 7)
	data = protowire.AppendString(protowire.AppendTag(data, 2, protowire.BytesType), method)
	return &raftpb.Entry{Data: protowire.AppendString(protowire.AppendTag(data, 3, protowire.BytesType), path)}
}

func putEntry() *raftpb.Entry {
	data, _ := proto.Marshal(&etcdserverpb.InternalRaftRequest{ID: 7, Put: &etcdserverpb.PutRequest{Key: []byte("key")}})
	return &raftpb.Entry{Data: data}
}

func changeEntry(kind raftpb.ConfChangeType, id uint64, host string, promote bool) *raftpb.Entry {
	subject := membership.ConfigChangeContext{IsPromote: promote}
	subject.ID, subject.PeerURLs, subject.IsLearner = types.ID(id), []string{"http://" + host + ":2380"}, kind == raftpb.ConfChangeAddLearnerNode
	context, _ := json.Marshal(subject)
	data, _ := proto.Marshal(&raftpb.ConfChange{Type: &kind, NodeId: &id, Context: context})
	return &raftpb.Entry{Type: raftpb.EntryConfChange.Enum(), Data: data}
}

// writeOldDirectory leaves a committed log, and a database that has applied none
// of it and lists a member that never was.
func writeOldDirectory(t *testing.T, d *Dir, entries ...*raftpb.Entry) {
	t.Helper()
	must(t, files.MakeDir(filepath.Dir(dbPath(d.member()))))
	bolt, err := bbolt.Open(dbPath(d.member()), 0o600, nil)
	must(t, err)
	must(t, bolt.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket(schema.Members.Name())
		must(t, err)
		return bucket.Put([]byte("ff"), []byte(`{"id":255,"peerURLs":["http://stale:2380"]}`))
	}))
	must(t, bolt.Close())

	header, _ := proto.Marshal(&etcdserverpb.Metadata{NodeID: new(uint64(1)), ClusterID: new(uint64(9))})
	w, err := wal.Create(zap.NewNop(), d.wal(), header)
	must(t, err)
	for i, entry := range entries {
		entry.Term, entry.Index = new(uint64(2)), new(uint64(i+1))
	}
	must(t, w.Save(&raftpb.HardState{Term: new(uint64(2)), Commit: new(uint64(len(entries)))}, entries))
	must(t, w.Close())
}

func describeMembers(members []model.Member) string {
	var words []string
	for _, m := range members {
		word := m.ID.String() + "@" + strings.TrimSuffix(m.Address, ":2380")
		if m.Learner {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestAdoptionTakesTheMembershipFromTheLog(t *testing.T) {
	d := open(t, "")
	writeOldDirectory(t, d,
		changeEntry(raftpb.ConfChangeAddNode, 1, "a", false),
		changeEntry(raftpb.ConfChangeAddNode, 2, "b", false),
		changeEntry(raftpb.ConfChangeAddNode, 3, "b", false), // refused: the URL is taken
		changeEntry(raftpb.ConfChangeRemoveNode, 2, "", false),
		changeEntry(raftpb.ConfChangeAddNode, 2, "b", false), // refused: it was removed
		changeEntry(raftpb.ConfChangeAddLearnerNode, 4, "b", false),
		putEntry(),
		changeEntry(raftpb.ConfChangeAddNode, 4, "", true),
		changeEntry(raftpb.ConfChangeUpdateNode, 4, "c", false),
	)
	for _, pending := range []bool{true, false} {
		stock := expect(t, d, model.Intact).Stock
		if stock.Pending != pending || describeMembers(stock.Members) != "1@a 4@c" || !slices.Equal(stock.Removed, []model.ID{2}) || stock.Version != oldestVersion {
			t.Fatalf("with pending %t: %+v", pending, stock)
		}
		must(t, d.Adopt("default"))
	}
	// The database stops before the put, which etcd has yet to apply.
	db, err := readDatabase(dbPath(d.member()))
	must(t, err)
	if db.index != 6 || db.term != 2 || describeMembers(db.members) != "1@a 4@b?" {
		t.Fatalf("the database has %+v", db)
	}
}

func TestAdoptionCanBeRepeatedAfterACrash(t *testing.T) {
	d := open(t, filepath.Join(t.TempDir(), "wal"))
	writeOldDirectory(t, d, changeEntry(raftpb.ConfChangeAddNode, 1, "a", false), v2Entry("PUT", "/0/version"),
		v2Entry("PUT", "/1/key"), putEntry(), v2Entry("DELETE", "/1/key"), v2Entry("SYNC", ""))
	original, err := os.ReadFile(dbPath(d.member()))
	must(t, err)
	must(t, files.MakeDir(filepath.Join(d.partialCopy(), "member", "half")))
	for range 2 {
		must(t, d.Adopt("default"))
		must(t, os.Remove(filepath.Join(d.member(), recordFile)))
	}

	data, err := d.readStock(false)
	must(t, err)
	var emptied []uint64
	for _, entry := range data.entries {
		if len(entry.GetData()) == 0 {
			emptied = append(emptied, entry.GetIndex())
		}
	}
	if !slices.Equal(emptied, []uint64{3, 5, 6}) || data.lastIndex != 6 {
		t.Errorf("entries %v of %d are empty", emptied, data.lastIndex)
	}
	aside := d.ListAside()
	if len(aside) != 1 {
		t.Fatalf("want one copy, got %+v", aside)
	}
	kept, err := os.ReadFile(dbPath(filepath.Join(aside[0].Path, "member")))
	must(t, err)
	log, err := readWAL(walPath(filepath.Join(aside[0].Path, "member")))
	if err != nil || log.lastIndex != 6 || !slices.Equal(kept, original) {
		t.Errorf("the copy differs: its log ends at %d: %v", log.lastIndex, err)
	}
}

func TestAdoptionRefusesV2Keys(t *testing.T) {
	d := open(t, "")
	writeOldDirectory(t, d, changeEntry(raftpb.ConfChangeAddNode, 1, "a", false), v2Entry("PUT", "/1/_hidden/key"), v2Entry("POST", "/1/queue"))
	if keys := expect(t, d, model.Intact).Stock.V2Keys; !slices.Equal(keys, []string{"/_hidden", "/queue"}) {
		t.Errorf("the keys are %q", keys)
	}
	if err := d.Adopt("default"); err == nil || len(d.ListAside()) > 0 {
		t.Errorf("adoption went ahead: %v", err)
	}
}

func FuzzV2Request(f *testing.F) {
	f.Add(v2Entry("PUT", "/1/key").GetData())
	f.Add(putEntry().GetData())
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, ok := parseV2Request(data); ok && r.method == "" {
			t.Fatalf("%+v has no method", r)
		}
		put, err := proto.Marshal(&etcdserverpb.InternalRaftRequest{ID: 1, Put: &etcdserverpb.PutRequest{Key: data}})
		must(t, err)
		if _, ok := parseV2Request(put); ok {
			t.Fatal("a v3 put passes for a v2 request")
		}
	})
}
