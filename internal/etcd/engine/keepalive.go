package engine

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/lease/leasehttp"
	"google.golang.org/grpc"
)

// maxRenewed bounds the leases that one stream remembers.
const maxRenewed = 10_000

// keepAliveStream counts each renewal as a request in the gate. During a defrag it answers
// them itself: etcd would first read its database, and the lease could end meanwhile.
// etcd uses it from one goroutine.
type keepAliveStream struct {
	grpc.ServerStream
	engine *Engine
	// answered is set while a renewal is inside the gate.
	answered func() bool
	// renewed are the leases that etcd has let this stream renew, while auth is on.
	renewed  map[int64]bool
	revision int64
}

func (s *keepAliveStream) RecvMsg(message any) error {
	for {
		if err := s.ServerStream.RecvMsg(message); err != nil {
			return err
		}
		id, e := message.(*pb.LeaseKeepAliveRequest).ID, s.engine
		e.gate.enter(s.Context())
		s.answered = context.AfterFunc(s.Context(), e.gate.leave)
		if !e.defragging.Load() || e.AuthEnabled() && !s.renewed[id] {
			return nil
		}
		// The revision must be from before the renewal.
		header := &pb.ResponseHeader{
			ClusterId: uint64(e.ClusterID()), MemberId: uint64(e.server.MemberID()),
			Revision: max(s.revision, e.measured.Load().revision), RaftTerm: e.server.Term(),
		}
		ttl, err := e.renew(s.Context(), lease.LeaseID(id))
		if err != nil {
			return nil // etcd tries for longer, and words the error
		}
		if err := s.SendMsg(&pb.LeaseKeepAliveResponse{Header: header, ID: id, TTL: ttl}); err != nil {
			return err
		}
	}
}

func (s *keepAliveStream) SendMsg(message any) error {
	if s.answered() {
		s.engine.gate.leave()
	}
	response := message.(*pb.LeaseKeepAliveResponse)
	if s.revision = response.GetHeader().GetRevision(); s.engine.AuthEnabled() {
		if s.renewed == nil || len(s.renewed) >= maxRenewed {
			s.renewed = map[int64]bool{}
		}
		s.renewed[response.ID] = response.TTL > 0
	}
	return s.ServerStream.SendMsg(message)
}

// renew asks the leader, as etcd does, but without touching the database.
func (e *Engine) renew(ctx context.Context, id lease.LeaseID) (ttl int64, err error) {
	if e.Leads() && len(e.voters()) == 1 {
		return e.lessor.Renew(id)
	}
	leader, known := e.urlOf(e.server.Leader())
	if !known || e.Leads() {
		return 0, errors.New("no other member leads")
	}
	ctx, cancel := context.WithTimeout(ctx, e.electionTimeout())
	defer cancel()
	return leasehttp.RenewHTTP(ctx, id, leader.String()+leasehttp.LeasePrefix, e.peers)
}
