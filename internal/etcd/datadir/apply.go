package datadir

import (
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/pkg/v3/wait"
	"go.etcd.io/etcd/server/v3/auth"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3alarm"
	"go.etcd.io/etcd/server/v3/etcdserver/apply"
	"go.etcd.io/etcd/server/v3/etcdserver/cindex"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

// applyLog runs the entries that a database lacks through etcd's own applier,
// with no server, so that no lease expires and no client is served meanwhile.
func applyLog(path string, entries []*raftpb.Entry) error {
	return dbfile.Edit(path, func(be backend.Backend) error {
		index := cindex.NewConsistentIndex(be)
		applied := index.ConsistentIndex()
		if len(entries) > 0 && entries[0].GetIndex() > applied+1 {
			return fmt.Errorf("the database ends at log index %d, but the WAL begins at %d", applied, entries[0].GetIndex())
		}

		log := zap.NewNop()
		cluster := membership.NewCluster(log)
		lessor := lease.NewLessor(log, be, cluster, lease.LessorConfig{MinLeaseTTL: 2})
		defer lessor.Stop()
		kv := mvcc.NewStore(log, be, lessor, mvcc.StoreConfig{})
		defer kv.Close()
		tokens, err := auth.NewTokenProvider(log, "", nil, 0)
		if err != nil {
			return err
		}
		users := auth.NewAuthStore(log, schema.NewAuthBackend(log, be), tokens, 0)
		defer users.Close()
		alarms, err := v3alarm.NewAlarmStore(log, schema.NewAlarmBackend(log, be))
		if err != nil {
			return err
		}
		applier := apply.NewUberApplier(apply.ApplierOptions{
			Logger: log, KV: kv, AlarmStore: alarms, AuthStore: users, Lessor: lessor, Cluster: cluster,
			RaftStatus: noRaft{}, ConsistentIndex: index, Backend: be,
			QuotaBackendBytesCfg: -1, WarningApplyDuration: time.Hour,
		})

		nobodyWaits := wait.New()
		for _, entry := range entries {
			if entry.GetIndex() > applied && changesData(entry) {
				apply.Apply(log, entry, applier, nobodyWaits, membership.ApplyBoth)
			}
		}
		return nil
	})
}

// changesData leaves out what concerns the membership, which is about to be replaced.
func changesData(entry *raftpb.Entry) bool {
	var request etcdserverpb.InternalRaftRequest
	_, v2 := parseV2Request(entry.GetData())
	if v2 || entry.GetType() != raftpb.EntryNormal || len(entry.GetData()) == 0 || proto.Unmarshal(entry.GetData(), &request) != nil {
		return false
	}
	return request.ClusterMemberAttrSet == nil && request.ClusterVersionSet == nil &&
		request.DowngradeInfoSet == nil && request.DowngradeVersionTest == nil
}

// noRaft fills the headers of replies that nobody reads.
type noRaft struct{}

func (noRaft) MemberID() types.ID     { return 0 }
func (noRaft) Leader() types.ID       { return 0 }
func (noRaft) CommittedIndex() uint64 { return 0 }
func (noRaft) AppliedIndex() uint64   { return 0 }
func (noRaft) Term() uint64           { return 0 }
