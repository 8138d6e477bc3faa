package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/snap"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/model"
)

// oldestVersion is what etcd assumes of a cluster until it has heard every member.
const oldestVersion = "3.0.0"

// stockData is a member directory, read as the etcd that wrote it would.
type stockData struct {
	walDir string
	raftLog

	db      database
	version string
	// v2Store is as of a snapshot; empty if there was none. bridge leads from there to start.
	v2Store []byte
	bridge  []*raftpb.Entry

	// applied is where the database stands, and raftMembers is the membership there.
	applied     uint64
	raftMembers raftMembers
	// rebuilt means that these two come from the v2 store and the log, not the database.
	rebuilt bool
}

// readStock leaves the v2 store out once the directory has been adopted.
func (d *Dir) readStock(adopted bool) (s stockData, err error) {
	defer dbfile.RecoverAs(&err)
	if s.walDir, err = d.findWAL(); err != nil {
		return s, err
	}
	if s.raftLog, err = readWAL(s.walDir); err != nil {
		return s, err
	}
	if err := s.readDatabase(dbPath(d.member())); err != nil {
		return s, err
	}
	s.applied = s.db.index
	if s.applied < s.start.GetIndex() || s.applied > s.lastIndex {
		return s, fmt.Errorf("its database is at index %d, outside its log (%d to %d)", s.applied, s.start.GetIndex(), s.lastIndex)
	}
	// The commit index is not synced at each step, but what was applied was committed.
	s.commit = min(max(s.commit, s.applied), s.lastIndex)
	if adopted {
		return s, nil
	}
	return s, s.readV2Store(filepath.Dir(dbPath(d.member())))
}

func (s *stockData) readDatabase(path string) error {
	return dbfile.View(path, func(tx *bbolt.Tx) error {
		if err := s.db.read(tx); err != nil {
			return err
		}
		if cluster := tx.Bucket(schema.Cluster.Name()); cluster != nil {
			s.version = string(cluster.Get(schema.ClusterClusterVersionKeyName))
		}
		if s.version == "" && s.db.term == 0 { // the term came with 3.5
			s.version = oldestVersion
		}
		s.raftMembers = raftMembers{members: map[types.ID]membership.Member{}, removed: s.db.removed}
		return dbfile.ForEach(tx, schema.Members, func(_, value []byte) error {
			var m membership.Member
			err := json.Unmarshal(value, &m)
			s.raftMembers.members[m.ID] = m
			return err
		})
	})
}

// readV2Store also rebuilds the membership, where that store holds the truth of it.
func (s *stockData) readV2Store(snapDir string) error {
	trusted := s.version != "" && !model.OlderThan(s.version, 6)
	var snapshot *raftpb.Snapshot
	if s.start.GetIndex() > 0 {
		name := snapName(s.start)
		var err error
		snapshot, err = snap.Read(zap.NewNop(), filepath.Join(snapDir, name))
		// A directory of ours that has lost its record may never have had such a file.
		others, _ := fs.Glob(os.DirFS(snapDir), "*.snap")
		if errors.Is(err, fs.ErrNotExist) && (trusted || s.db.term != 0 && len(others) == 0) {
			return nil
		}
		// etcd 3.3 notes a snapshot in its WAL first, and may have been killed before it wrote the file.
		if errors.Is(err, fs.ErrNotExist) {
			if earlier, bridge, ok := s.earlierSnapshot(snapDir); ok {
				snapshot, s.bridge, err = earlier, bridge, nil
			}
		}
		if err != nil {
			return fmt.Errorf("its Raft snapshot %s does not open: %w", name, err)
		}
	}
	s.v2Store = snapshot.GetData()
	if trusted {
		return nil
	}

	// Before 3.5 only a write of keys moved the database's index.
	for s.applied < s.commit && !changesDatabase(s.between(s.applied, s.applied+1)[0]) {
		s.applied++
	}
	base, err := membersInSnapshot(snapshot)
	if err != nil {
		return err
	}
	stored := s.raftMembers
	s.raftMembers, err = base.after(slices.Concat(s.bridge, s.between(s.start.GetIndex(), s.applied)))
	s.raftMembers.nameFrom(stored)
	s.rebuilt = true
	return err
}

func snapName(s *walpb.Snapshot) string {
	return fmt.Sprintf("%016x-%016x.snap", s.GetTerm(), s.GetIndex())
}

// earlierSnapshot returns the last that has its file, or nil for an empty store, if the log leads from there to start.
func (s *stockData) earlierSnapshot(snapDir string) (snapshot *raftpb.Snapshot, bridge []*raftpb.Entry, ok bool) {
	log, err := readWALSkipping(s.walDir, func(noted *walpb.Snapshot) bool {
		_, err := os.Stat(filepath.Join(snapDir, snapName(noted)))
		return errors.Is(err, fs.ErrNotExist)
	})
	if err != nil || log.lastIndex != s.lastIndex || len(log.entries) <= len(s.entries) {
		return nil, nil, false
	}
	if log.start.GetIndex() > 0 {
		snapshot, err = snap.Read(zap.NewNop(), filepath.Join(snapDir, snapName(log.start)))
	}
	return snapshot, log.entries[:len(log.entries)-len(s.entries)], err == nil
}

func changesDatabase(entry *raftpb.Entry) bool {
	_, v2 := v2RequestIn(entry)
	return entry.GetType() == raftpb.EntryNormal && len(entry.GetData()) > 0 && !v2
}

func v2RequestIn(entry *raftpb.Entry) (v2Request, bool) {
	if entry.GetType() != raftpb.EntryNormal {
		return v2Request{}, false
	}
	return parseV2Request(entry.GetData())
}

// between returns the entries after one index, up to and including another.
func (s *stockData) between(after, through uint64) []*raftpb.Entry {
	return s.entries[after-s.start.GetIndex() : through-s.start.GetIndex()]
}

func (s *stockData) termAt(index uint64) uint64 {
	if index == s.start.GetIndex() {
		return s.start.GetTerm()
	}
	return s.between(index-1, index)[0].GetTerm()
}

// v2Keys counts the whole log, since its tail may have been committed elsewhere.
func (s *stockData) v2Keys() (keys []string, err error) {
	defer dbfile.RecoverAs(&err)
	var requests []v2Request
	for _, entry := range slices.Concat(s.bridge, s.entries) {
		if r, ok := v2RequestIn(entry); ok && !r.isMetadata() {
			requests = append(requests, r)
		}
	}
	return topV2Keys(s.v2Store, requests)
}
