package engine

import (
	"context"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

// localWatcher is a clientv3.Watcher for a key range and a start revision.
// etcd's own in-process one passes each event through six goroutines, which
// every member would pay for every v2 write.
type localWatcher struct {
	engine  *Engine
	streams sync.Map
}

func (w *localWatcher) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	responses := make(chan clientv3.WatchResponse)
	go func() {
		defer close(responses)
		w.engine.whileOpen(func() { w.relay(ctx, clientv3.OpGet(key, options...), responses) })
	}()
	return responses
}

func (w *localWatcher) relay(ctx context.Context, op clientv3.Op, responses chan<- clientv3.WatchResponse) {
	stream := w.engine.server.Watchable().NewWatchStream()
	defer stream.Close()
	if _, err := stream.Watch(ctx, clientv3.AutoWatchID, op.KeyBytes(), op.RangeBytes(), op.Rev()); err != nil {
		return
	}
	progress := make(chan struct{}, 1)
	w.streams.Store(progress, nil)
	defer w.streams.Delete(progress)

	stopping := w.engine.server.StoppingNotify()
	for {
		select {
		case first := <-stream.Chan():
			response := gather(first, stream.Chan())
			select {
			case responses <- response:
				if !response.Canceled {
					continue
				}
			case <-ctx.Done():
			case <-stopping:
			}
		case <-progress:
			stream.RequestProgressAll()
			continue
		case <-ctx.Done():
		case <-stopping:
		}
		return
	}
}

// gather makes one response of all that is waiting.
func gather(next mvcc.WatchResponse, more <-chan mvcc.WatchResponse) clientv3.WatchResponse {
	response := clientv3.WatchResponse{Header: &pb.ResponseHeader{}}
	for {
		mvcc.ReportEventReceived(len(next.Events))
		response.Events = append(response.Events, next.Events...)
		response.Header.Revision, response.CompactRevision, response.Canceled = next.Revision, next.CompactRevision, next.CompactRevision != 0
		if len(more) == 0 || response.Canceled {
			return response
		}
		next = <-more
	}
}

func (w *localWatcher) RequestProgress(context.Context) error {
	for progress := range w.streams.Range {
		select {
		case progress.(chan struct{}) <- struct{}{}:
		default:
		}
	}
	return nil
}

// Close has nothing to do: each watch ends with its context.
func (*localWatcher) Close() error { return nil }
