package engine

import (
	"context"
	"errors"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

var errSentAway = errors.New("sent to another member")

// streams are the open watch and keep-alive streams.
type streams struct {
	mu   sync.Mutex
	open map[*stream]struct{}
}

func (all *streams) add(s *stream) (remove func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open == nil {
		all.open = map[*stream]struct{}{}
	}
	all.open[s] = struct{}{}
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.open, s)
	}
}

func (all *streams) end(wanted func(*stream) bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for s := range all.open {
		if wanted(s) {
			s.cancel(errSentAway)
		}
	}
}

func (all *streams) endAll() { all.end(func(*stream) bool { return true }) }

// stream can be ended from outside. It follows the revision from which its client would resume each
// watch: a quiet one stays at an old revision, and would end for good if that had been compacted.
type stream struct {
	grpc.ServerStream
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// asked are the start revisions of the watches that etcd has yet to answer, which it does in order.
	asked []int64
	// resumeAt is by watch ID.
	resumeAt map[int64]int64
}

func (s *stream) Context() context.Context { return s.ctx }

func (s *stream) RecvMsg(message any) error {
	err := s.ServerStream.RecvMsg(message)
	if request, ok := message.(*pb.WatchRequest); ok && err == nil && request.GetCreateRequest() != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asked = append(s.asked, request.GetCreateRequest().GetStartRevision())
	}
	return err
}

func (s *stream) SendMsg(message any) error {
	if response, ok := message.(*pb.WatchResponse); ok {
		s.follow(response)
	}
	return s.ServerStream.SendMsg(message)
}

func (s *stream) follow(response *pb.WatchResponse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	revision := response.GetHeader().GetRevision()
	if response.Created && len(s.asked) > 0 {
		if s.asked[0] > 0 {
			revision = s.asked[0]
		}
		s.asked = s.asked[1:]
	}
	switch events := response.Events; {
	case response.Canceled:
		delete(s.resumeAt, response.WatchId)
	case len(events) > 0:
		s.resumeAt[response.WatchId] = events[len(events)-1].GetKv().GetModRevision() + 1
	case response.WatchId >= 0:
		s.resumeAt[response.WatchId] = revision
	default: // a progress notification for every watch
		for id := range s.resumeAt {
			s.resumeAt[id] = revision
		}
	}
}

func (s *stream) canResumeAfter(compacted int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, revision := range s.resumeAt {
		if revision < compacted {
			return false
		}
	}
	return true
}
