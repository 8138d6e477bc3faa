package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/model"
)

// raftMembers is a Raft membership at one index of the log.
type raftMembers struct {
	members map[types.ID]membership.Member
	removed []model.ID
}

// membersInSnapshot reads the membership that etcd up to 3.5 goes by. The one in
// its database is a second copy, which may keep removed members and miss promotions.
func membersInSnapshot(snapshot *raftpb.Snapshot) (raftMembers, error) {
	s := raftMembers{members: map[types.ID]membership.Member{}}
	if len(snapshot.GetData()) == 0 {
		return s, nil
	}
	root, err := parseV2Tree(snapshot.GetData())
	for name, node := range root.child(v2Cluster).child("members").Children {
		id, idErr := types.IDFromString(name)
		m := membership.Member{ID: id}
		err = errors.Join(err, idErr, json.Unmarshal([]byte(node.child("raftAttributes").Value), &m.RaftAttributes))
		if published := node.child("attributes").Value; published != "" {
			err = errors.Join(err, json.Unmarshal([]byte(published), &m.Attributes))
		}
		m.IsLearner = slices.Contains(snapshot.GetMetadata().GetConfState().GetLearners(), uint64(id))
		s.members[id] = m
	}
	for name := range root.child(v2Cluster).child("removed_members").Children {
		id, idErr := types.IDFromString(name)
		s.removed, err = append(s.removed, model.ID(id)), errors.Join(err, idErr)
	}
	slices.Sort(s.removed)
	return s, err
}

// after returns the membership once the entries have been applied.
func (s raftMembers) after(entries []*raftpb.Entry) (raftMembers, error) {
	s = raftMembers{members: maps.Clone(s.members), removed: slices.Clone(s.removed)}
	for _, entry := range entries {
		if entry.GetType() != raftpb.EntryConfChange {
			continue
		}
		var change raftpb.ConfChange
		var subject membership.ConfigChangeContext
		err := proto.Unmarshal(entry.GetData(), &change)
		if err == nil && change.GetType() != raftpb.ConfChangeRemoveNode {
			err = json.Unmarshal(change.GetContext(), &subject)
		}
		if err != nil {
			return s, fmt.Errorf("the change of membership at index %d does not parse: %w", entry.GetIndex(), err)
		}
		subject.ID = types.ID(change.GetNodeId())
		s.apply(change.GetType(), subject)
	}
	return s, nil
}

// apply refuses what etcd refused: the log also holds the changes that failed.
func (s *raftMembers) apply(kind raftpb.ConfChangeType, subject membership.ConfigChangeContext) {
	id := subject.ID
	m, isMember := s.members[id]
	adds := kind != raftpb.ConfChangeRemoveNode && kind != raftpb.ConfChangeUpdateNode && !subject.IsPromote
	switch {
	case isMember == adds, slices.Contains(s.removed, model.ID(id)):
	case kind == raftpb.ConfChangeRemoveNode:
		delete(s.members, id)
		s.removed = append(s.removed, model.ID(id))
	case subject.IsPromote:
		m.IsLearner = false
		s.members[id] = m
	case s.urlTaken(subject.Member):
	case adds:
		s.members[id] = subject.Member
	default:
		m.PeerURLs = subject.PeerURLs
		s.members[id] = m
	}
}

func (s raftMembers) urlTaken(m membership.Member) bool {
	for id, other := range s.members {
		if id != m.ID && slices.ContainsFunc(m.PeerURLs, func(url string) bool { return slices.Contains(other.PeerURLs, url) }) {
			return true
		}
	}
	return false
}

// nameFrom takes over the names and client URLs that the members last published.
func (s raftMembers) nameFrom(stored raftMembers) {
	for id, m := range s.members {
		if published := stored.members[id].Attributes; published.Name != "" {
			m.Attributes = published
			s.members[id] = m
		}
	}
}

func (s raftMembers) list() []model.Member {
	var members []*membership.Member
	for _, id := range slices.Sorted(maps.Keys(s.members)) {
		members = append(members, new(s.members[id]))
	}
	return Members(members)
}
