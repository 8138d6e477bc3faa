package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/model"
)

// These changes go to Raft as etcd's own would, so they need no password when
// auth is on. Judging whether one is safe is plan's job.

// AddMember adds a learner or a voter, under the ID given.
func (e *Engine) AddMember(ctx context.Context, m model.Member) error {
	if _, err := types.NewURLs(m.PeerURLs); err != nil {
		return err
	}
	kind := raftpb.ConfChangeAddNode
	if m.Learner {
		kind = raftpb.ConfChangeAddLearnerNode
	}
	return e.change(ctx, kind, m.ID, datadir.EtcdMember(m),
		func(now *membership.Member) bool { return now != nil })
}

// Promote makes a learner a voter.
func (e *Engine) Promote(ctx context.Context, id model.ID) error {
	promotion := membership.ConfigChangeContext{Member: membership.Member{ID: types.ID(id)}, IsPromote: true}
	return e.change(ctx, raftpb.ConfChangeAddNode, id, promotion,
		func(now *membership.Member) bool { return now != nil && !now.IsLearner })
}

// Remove takes a member out of the cluster.
func (e *Engine) Remove(ctx context.Context, id model.ID) error {
	return e.change(ctx, raftpb.ConfChangeRemoveNode, id, nil,
		func(now *membership.Member) bool { return now == nil })
}

// UpdateMember records new peer URLs for a member.
func (e *Engine) UpdateMember(ctx context.Context, m model.Member, urls []string) error {
	if _, err := types.NewURLs(urls); err != nil {
		return err
	}
	m.PeerURLs = urls
	return e.change(ctx, raftpb.ConfChangeUpdateNode, m.ID, datadir.EtcdMember(m),
		func(now *membership.Member) bool { return now != nil && slices.Equal(now.PeerURLs, urls) })
}

// change proposes one membership change, and waits until it is applied here.
func (e *Engine) change(ctx context.Context, kind raftpb.ConfChangeType, id model.ID, detail any, done func(*membership.Member) bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*e.electionTimeout())
	defer cancel()
	change := &raftpb.ConfChange{Id: new(e.server.NextRequestID()), Type: &kind, NodeId: new(uint64(id))}
	if detail != nil {
		var err error
		if change.Context, err = json.Marshal(detail); err != nil {
			return err
		}
	}

	// Raft silently drops a change while it has not seen the last one applied.
	applied := e.server.AppliedIndex()
	if err := e.await(ctx, func() bool { return e.node.Status().Applied >= applied }); err != nil {
		return err
	}
	// A follower would forward the change, to a leader that may know better.
	if e.node.Status().RaftState != raft.StateLeader {
		return errors.New("this member no longer leads")
	}
	if err := e.node.ProposeConfChange(ctx, change); err != nil {
		return err
	}
	return e.await(ctx, func() bool { return done(e.server.Cluster().Member(types.ID(id))) })
}

func (e *Engine) await(ctx context.Context, holds func() bool) error {
	for !holds() {
		if ctx.Err() != nil {
			return fmt.Errorf("the cluster did not commit it in time: %w", ctx.Err())
		}
		if !e.pause(time.Millisecond) {
			return errStopping
		}
	}
	return nil
}
