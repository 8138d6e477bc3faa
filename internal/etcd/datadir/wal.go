package datadir

import (
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// raftLog is a WAL from its last snapshot on.
type raftLog struct {
	memberID, clusterID model.ID
	lastTerm, lastIndex uint64
	start               *walpb.Snapshot
	commit              uint64
	entries             []*raftpb.Entry
}

func readWAL(dir string) (raftLog, error) {
	return readWALSkipping(dir, func(*walpb.Snapshot) bool { return false })
}

// readWALSkipping starts at the last snapshot that is not skipped, or else at index 0.
func readWALSkipping(dir string, skip func(*walpb.Snapshot) bool) (log raftLog, err error) {
	defer dbfile.RecoverAs(&err)
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return log, err
	}
	snapshots = slices.DeleteFunc(snapshots, skip)
	start := &walpb.Snapshot{}
	if len(snapshots) > 0 {
		start = snapshots[len(snapshots)-1]
	}
	w, err := wal.OpenForRead(zap.NewNop(), dir, start)
	if err != nil {
		return log, err
	}
	defer w.Close()
	header, state, entries, err := w.ReadAll()
	if err != nil {
		return log, err
	}

	var metadata etcdserverpb.Metadata
	if err := proto.Unmarshal(header, &metadata); err != nil {
		return log, err
	}
	log = raftLog{
		memberID: model.ID(metadata.GetNodeID()), clusterID: model.ID(metadata.GetClusterID()),
		lastTerm: start.GetTerm(), lastIndex: start.GetIndex(),
		start: start, commit: state.GetCommit(), entries: entries,
	}
	if len(entries) > 0 {
		last := entries[len(entries)-1]
		log.lastTerm, log.lastIndex = last.GetTerm(), last.GetIndex()
	}
	return log, nil
}

// createWAL writes the log of a member that has just received db as a Raft
// snapshot, and has never voted.
func createWAL(dir string, db database, memberID, clusterID model.ID) error {
	header, err := proto.Marshal(&etcdserverpb.Metadata{NodeID: new(uint64(memberID)), ClusterID: new(uint64(clusterID))})
	if err != nil {
		return err
	}
	w, err := wal.Create(zap.NewNop(), dir, header)
	if err != nil {
		return err
	}
	return errors.Join(
		w.Save(&raftpb.HardState{Term: &db.term, Commit: &db.index}, nil),
		w.SaveSnapshot(&walpb.Snapshot{Index: &db.index, Term: &db.term, ConfState: confState(db.members)}),
		w.Close(),
	)
}

func confState(members []model.Member) *raftpb.ConfState {
	var state raftpb.ConfState
	for _, m := range members {
		if m.Learner {
			state.Learners = append(state.Learners, uint64(m.ID))
		} else {
			state.Voters = append(state.Voters, uint64(m.ID))
		}
	}
	return &state
}
