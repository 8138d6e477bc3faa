package engine

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"google.golang.org/protobuf/proto"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
)

const (
	recentBytes   = 16 << 20
	eventOverhead = 250
	// watchPatience is how long events that etcd has sent may take to arrive.
	watchPatience = time.Second
)

// recent keeps the events that have not been shipped yet, as far as they fit,
// for when a client compacts them out of the database first.
type recent struct {
	mu     sync.Mutex
	events []*mvccpb.Event
	size   int
	// seen is the last revision that the watch has delivered or begun after.
	seen int64
	// arrived, if somebody waits, is closed when seen rises.
	arrived chan struct{}
}

// Follow starts to keep recent changes, until ctx ends or etcd stops.
func (f *Feed) Follow(ctx context.Context) {
	server := f.engine.server
	watching := make(chan struct{})
	started := sync.OnceFunc(func() { close(watching) })
	server.GoAttach(func() {
		defer started()
		defer f.recent.clear()
		stream := server.Watchable().NewWatchStream()
		defer stream.Close()
		for f.watch(ctx, stream, started) {
			f.recent.clear()
		}
	})
	select {
	case <-watching:
	case <-server.StoppingNotify():
	}
}

// watch reports true if it fell behind a compaction and must begin again.
func (f *Feed) watch(ctx context.Context, stream mvcc.WatchStream, started func()) bool {
	id, err := stream.Watch(ctx, 0, []byte{0}, []byte{}, 0)
	if err != nil {
		return false
	}
	defer func() { _ = stream.Cancel(id) }() // fails only for an unknown ID
	f.recent.add(nil, stream.Rev())
	started()
	stopping := f.engine.server.StoppingNotify()
	for {
		select {
		case response := <-stream.Chan():
			if response.CompactRevision != 0 {
				return true
			}
			if n := len(response.Events); n > 0 {
				f.recent.add(response.Events, response.Events[n-1].Kv.ModRevision)
			}
		case <-ctx.Done():
			return false
		case <-stopping:
			return false
		}
	}
}

// Forget says that revisions up to this one will not be asked for again.
func (f *Feed) Forget(through int64) {
	r := &f.recent
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events, r.size = slices.Clone(r.events[r.firstAfter(through):]), 0
	for _, event := range r.events {
		r.size += sizeOf(event)
	}
}

func sizeOf(event *mvccpb.Event) int { return len(event.Kv.Key) + len(event.Kv.Value) + eventOverhead }

func (r *recent) firstAfter(revision int64) int {
	return sort.Search(len(r.events), func(i int) bool { return r.events[i].Kv.ModRevision > revision })
}

func (r *recent) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events, r.size = nil, 0
}

// add keeps the events consecutive: what does not fit, or does not follow, starts afresh.
func (r *recent) add(events []*mvccpb.Event, revision int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.events); n > 0 && len(events) > 0 {
		if r.size > recentBytes || events[0].Kv.ModRevision != r.events[n-1].Kv.ModRevision+1 {
			r.events, r.size = nil, 0
		}
	}
	for _, event := range events {
		r.events, r.size = append(r.events, event), r.size+sizeOf(event)
	}
	r.seen = max(r.seen, revision)
	if r.arrived != nil {
		close(r.arrived)
		r.arrived = nil
	}
}

// await returns, with the lock held, once the watch has reached a revision or seems stuck.
func (r *recent) await(revision int64) {
	timeout := time.After(watchPatience)
	for r.mu.Lock(); r.seen < revision; r.mu.Lock() {
		if r.arrived == nil {
			r.arrived = make(chan struct{})
		}
		arrived := r.arrived
		r.mu.Unlock()
		select {
		case <-arrived:
		case <-timeout:
			revision = 0
		}
	}
}

func (r *recent) changes(after, through int64) ([]dbfile.Change, error) {
	r.await(after + 1)
	events := slices.Clone(r.events[r.firstAfter(after):r.firstAfter(through)])
	r.mu.Unlock()
	if len(events) == 0 || events[0].Kv.ModRevision != after+1 {
		return nil, dbfile.ErrCompacted
	}
	changes := make([]dbfile.Change, len(events))
	for i, event := range events {
		change, kv := dbfile.Change{Revision: event.Kv.ModRevision, Deleted: event.Type == mvccpb.Event_DELETE}, event.Kv
		if i > 0 && changes[i-1].Revision == change.Revision {
			change.Sub = changes[i-1].Sub + 1
		}
		if change.Deleted {
			kv = &mvccpb.KeyValue{Key: kv.Key} // as etcd stores a tombstone
		}
		var err error
		if change.Data, err = proto.Marshal(kv); err != nil {
			return nil, err
		}
		changes[i] = change
	}
	return changes, nil
}
