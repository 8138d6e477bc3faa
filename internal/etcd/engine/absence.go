package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/etcdserver/txn"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/autoetcd/autoetcd/internal/etcd/server"
)

// A member sends its clients away for three reasons, and in three ways:
//
//   - It is stopping. Each request is sent elsewhere at once, and each stream is ended.
//   - It defragments, and will be back soon. Streams stay, and new connections are held; see Defragment.
//   - It cannot commit, for nobody knows how long. It still serves what needs no leader, and sends
//     the rest elsewhere. It ends the streams that can resume.

const (
	// refusalPause makes clientv3's hundred tries outlast etcd's own 7 s, for a client that has nowhere else to go.
	refusalPause = 50 * time.Millisecond
	// movingTime is how long new streams are refused. One that comes later is taken to have nowhere else to go.
	movingTime = 5 * time.Second
	// maxReconnects a second keeps TLS handshakes from burying a member that is sick already.
	maxReconnects = 100
)

// errGoElsewhere has the one wording that makes clientv3 send even a write again,
// to its next endpoint. It is only for requests that etcd has not seen.
var errGoElsewhere = status.Error(codes.Unavailable, "there is no connection available")

type absence struct {
	// asideSince is nil unless the member has stepped aside, and pausing is set while it holds connections for a defrag.
	asideSince atomic.Pointer[time.Time]
	pausing    atomic.Bool

	mu sync.Mutex
	// began is closed when the member next steps aside.
	began chan struct{}
}

var reconnects = rate.NewLimiter(maxReconnects, maxReconnects)

// StepAside sends clients to the other members while this one cannot commit, or welcomes them back.
func (e *Engine) StepAside(aside bool) {
	defer e.changed()
	if !aside {
		e.absence.asideSince.Store(nil)
		return
	}
	e.absence.asideSince.Store(new(time.Now()))
	e.etcd.AskAllToReconnect()
	compacted := e.measured.Load().space.Compacted
	e.streams.end(func(s *stream) bool { return s.canResumeAfter(compacted) })

	e.absence.mu.Lock()
	defer e.absence.mu.Unlock()
	if e.absence.began != nil {
		close(e.absence.began)
		e.absence.began = nil
	}
}

// SteppedAside reports whether it has. next is closed when it next does.
func (e *Engine) SteppedAside() (now bool, next <-chan struct{}) {
	e.absence.mu.Lock()
	defer e.absence.mu.Unlock()
	if e.absence.began == nil {
		e.absence.began = make(chan struct{})
	}
	return e.absence.asideSince.Load() != nil, e.absence.began
}

// published is false until etcd has first reached a leader.
func (e *Engine) published() bool {
	select {
	case <-e.server.ReadyNotify():
		return true
	default:
		return false
	}
}

func (e *Engine) cannotCommit() bool { return e.absence.asideSince.Load() != nil || !e.published() }

// refuses reports whether a request should be sent elsewhere. Only clientv3 is known to take it there.
// Any other client is asked to reconnect, and its request waits as it would on stock etcd.
func (e *Engine) refuses(ctx context.Context, request any) bool {
	leaving := e.leaving.Load()
	if !leaving && (!e.cannotCommit() || needsNoLeader(request)) {
		return false
	}
	e.askToReconnect(ctx)
	if len(metadata.ValueFromIncomingContext(ctx, rpctypes.MetadataClientAPIVersionKey)) == 0 {
		return false
	}
	if !leaving {
		e.gate.leave()
		e.pause(refusalPause)
		e.gate.enter(ctx)
	}
	return e.leaving.Load() || e.cannotCommit()
}

func needsNoLeader(request any) bool {
	switch request := request.(type) {
	case *pb.RangeRequest:
		return request.Serializable
	case *pb.TxnRequest:
		return txn.IsTxnReadonly(request) && txn.IsTxnSerializable(request)
	}
	return false
}

// refusesStream is for a watch or a keep-alive, which every client opens again when it ends.
func (e *Engine) refusesStream(ctx context.Context) bool {
	since := e.absence.asideSince.Load()
	if !e.leaving.Load() && e.published() && (since == nil || time.Since(*since) > movingTime) {
		return false
	}
	e.askToReconnect(ctx)
	return true
}

// askToReconnect is for a client behind a gateway or a load balancer, where only a new connection leads to another member.
func (e *Engine) askToReconnect(ctx context.Context) {
	if e.leaving.Load() || reconnects.Allow() {
		server.AskToReconnect(ctx)
	}
}
