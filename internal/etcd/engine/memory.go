package engine

import (
	"context"
	"math"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver/txn"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/autoetcd/autoetcd/internal/sys/heap"
)

const (
	// A read is in memory as keys and as an encoded reply. The JSON gateway then decodes that, and encodes it again.
	grpcCopies, jsonCopies = 2, 8
	// keyOverhead is what a key takes beside its bytes.
	keyOverhead = 200
	// smallRead is always served, so that a member that is short of memory can still be read in pages.
	smallRead = 16 << 20
)

// memoryGuard refuses a read that would take the process beyond its memory limit.
type memoryGuard struct {
	// reserved is what the large reads in flight may yet take.
	reserved atomic.Int64
}

// admitRead returns the error for a request whose ranges cannot fit. Room is kept for one that can, until ctx ends.
func (e *Engine) admitRead(ctx context.Context, request any) error {
	if !hasRange(request) {
		return nil
	}
	room, limit := heap.Room()
	copies := int64(grpcCopies)
	if caller, ok := peer.FromContext(ctx); ok && caller.Addr.Network() == "bufconn" {
		copies = jsonCopies
	}
	// If the whole database fits, with a copy to spare for the keys' overhead, there is no need to measure.
	if limit == 0 || (copies+1)*e.server.Backend().SizeInUse()*countRanges(request) < room-e.memory.reserved.Load() {
		return nil
	}
	need := copies * e.sizeOf(ctx, request, limit/copies)
	if need <= smallRead {
		return nil
	}
	reserved := e.memory.reserved.Add(need)
	if reserved > room && need < limit {
		room = heap.RoomAfterCollecting() // the last collection may have counted earlier replies
	}
	if reserved > room {
		e.memory.reserved.Add(-need)
		return status.Errorf(codes.ResourceExhausted,
			"etcdserver: this read needs over %d MiB, and %d MiB of the member's memory limit are free; read it in pages, with a limit on the keys in each",
			need>>20, max(0, room-reserved+need)>>20)
	}
	context.AfterFunc(ctx, func() { e.memory.reserved.Add(-need) })
	return nil
}

func hasRange(request any) bool { return countRanges(request) > 0 }

// countRanges leaves out reads of one key, and counts.
func countRanges(request any) (count int64) {
	switch request := request.(type) {
	case *pb.RangeRequest:
		if len(request.GetRangeEnd()) > 0 && !request.CountOnly {
			return 1
		}
	case *pb.TxnRequest:
		for _, branch := range [][]*pb.RequestOp{request.GetSuccess(), request.GetFailure()} {
			for _, op := range branch {
				count += countRanges(op.GetRequestRange()) + countRanges(op.GetRequestTxn())
			}
		}
	}
	return count
}

// sizeOf adds up the keys that a request reads, and stops once that is above enough. A transaction counts as its larger branch.
func (e *Engine) sizeOf(ctx context.Context, request any, enough int64) (size int64) {
	if !hasRange(request) {
		return 0
	}
	if read, ok := request.(*pb.RangeRequest); ok {
		return e.sizeOfRange(ctx, read, enough)
	}
	for _, branch := range [][]*pb.RequestOp{request.(*pb.TxnRequest).Success, request.(*pb.TxnRequest).Failure} {
		var sum int64
		for _, op := range branch {
			sum += e.sizeOf(ctx, op.GetRequestRange(), enough-sum) + e.sizeOf(ctx, op.GetRequestTxn(), enough-sum)
		}
		size = max(size, sum)
	}
	return size
}

// sizeOfRange is zero for a read that etcd will refuse, whose size is none of the caller's business.
func (e *Engine) sizeOfRange(ctx context.Context, read *pb.RangeRequest, enough int64) (size int64) {
	user, err := e.server.AuthInfoFromCtx(ctx)
	if err != nil || e.AuthEnabled() && (user == nil || e.server.AuthStore().IsRangePermitted(user, read.Key, read.RangeEnd) != nil) {
		return 0
	}
	keys := read.Limit
	// etcd sorts and filters the whole range before it applies the limit.
	if keys <= 0 || !txn.IsDefaultOrdering(read.SortTarget, read.SortOrder) || txn.HasRevisionFilters(read) {
		keys = math.MaxInt64
	}
	pages := pager{engine: e, from: read.Key, end: read.RangeEnd, revision: read.Revision, keysOnly: read.KeysOnly && read.SortTarget != pb.RangeRequest_VALUE}
	for keys > 0 && size <= enough && !pages.done {
		page, err := pages.next(ctx, min(keys, pageKeys))
		if err != nil {
			return 0
		}
		for _, kv := range page {
			keys, size = keys-1, size+int64(len(kv.Key)+len(kv.Value))+keyOverhead
		}
	}
	return size
}
