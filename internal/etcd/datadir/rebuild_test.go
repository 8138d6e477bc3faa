package datadir

import (
	"bytes"
	"errors"
	"os"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

var child = model.Record{Cluster: "default", Generation: model.Generation{ClusterID: 0xc2, Lineage: "l", Number: 2}}

// appendUncommitted adds entries as a follower would that never learns of their commit.
func appendUncommitted(t *testing.T, d *Dir, requests ...*pb.InternalRaftRequest) {
	t.Helper()
	w, err := wal.Open(zap.NewNop(), d.wal(), &walpb.Snapshot{Index: new(uint64(1)), Term: new(uint64(1))})
	must(t, err)
	_, _, _, err = w.ReadAll()
	must(t, err)
	var entries []*raftpb.Entry
	for i, request := range requests {
		request.Header = &pb.RequestHeader{ID: uint64(i + 1)}
		data, err := proto.Marshal(request)
		must(t, err)
		entries = append(entries, &raftpb.Entry{Term: new(uint64(2)), Index: new(uint64(i + 2)), Data: data})
	}
	must(t, errors.Join(w.Save(&raftpb.HardState{Term: new(uint64(2)), Commit: new(uint64(1))}, entries), w.Close()))
}

func TestRebuildCountsTheWholeWAL(t *testing.T) {
	d := withCluster(t)
	appendUncommitted(t, d,
		&pb.InternalRaftRequest{LeaseGrant: &pb.LeaseGrantRequest{ID: 9, TTL: 60}},
		&pb.InternalRaftRequest{Put: &pb.PutRequest{Key: []byte("k"), Value: []byte("v"), Lease: 9}})
	if got := expect(t, d, model.Intact).Position; got.Term != 2 || got.Index != 3 {
		t.Fatalf("the log ends at %+v", got)
	}
	must(t, d.Rebuild(0xb, voters[1:], child, d.FromDisk, 0))

	got := expect(t, d, model.Intact)
	if got.ID != 0xb || got.Record.Generation.ClusterID != 0xc2 || len(got.Members) != 1 || got.Position.Revision != 2+model.RevisionJump {
		t.Errorf("rebuilt %+v", got)
	}
	if len(d.ListAside()) != 1 {
		t.Error("the old data was not set aside")
	}
	var kv mvccpb.KeyValue
	must(t, dbfile.Edit(dbPath(d.member()), func(be backend.Backend) error {
		tx := be.ConcurrentReadTx()
		defer tx.RUnlock()
		return tx.UnsafeForEach(schema.Key, func(_, value []byte) error { return proto.Unmarshal(value, &kv) })
	}))
	if string(kv.GetKey()) != "k" || kv.GetLease() != 9 {
		t.Errorf("the uncommitted put became %v", &kv)
	}
}

func TestAFailedRebuildLeavesTheOldData(t *testing.T) {
	d := withCluster(t)
	garbage := func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("x"), 1<<15), 0o600) }
	for _, source := range []Source{d.FromUpload("missing"), garbage} {
		if d.Rebuild(0xb, voters, child, source, 0) == nil {
			t.Error("rebuilt from a bad source")
		}
		if must(t, d.FinishInstall()); expect(t, d, model.Intact).ID != 0xa {
			t.Error("the old member is gone")
		}
	}
}
