package compat

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/test/harness"
)

type namelessCluster struct{}

func (namelessCluster) ID() string                 { return "0" }
func (namelessCluster) Members() []v2api.Member    { return nil }
func (namelessCluster) Raft() (index, term uint64) { return 0, 0 }
func (namelessCluster) Leads() bool                { return false }
func (namelessCluster) AuthEnabled() bool          { return false }

func (namelessCluster) SteppedAside() (bool, <-chan struct{}) { return false, nil }

// flushSignal tells when a watch has sent its headers.
type flushSignal struct {
	http.ResponseWriter
	flushed func()
}

func (f flushSignal) Flush() { f.flushed() }

// So many watchers would use up the machine's ports, so the handler is called directly.
func TestV2LimitOfWatchers(t *testing.T) {
	t.Parallel()
	const limit = 50_000
	server := v2api.Start(t.Context(), harness.StartCluster(t, 1).Client(), namelessCluster{}, slog.New(slog.DiscardHandler))
	var watchers sync.WaitGroup
	watch := func(ctx context.Context) *httptest.ResponseRecorder {
		reply, begun := httptest.NewRecorder(), make(chan struct{})
		begin := sync.OnceFunc(func() { close(begun) })
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/v2/keys/idle?wait=true", http.NoBody)
		harness.Must(t, err)
		watchers.Go(func() {
			defer begin()
			server.ServeHTTP(flushSignal{reply, begin}, request)
		})
		<-begun
		return reply
	}

	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	for i := range limit {
		if reply := watch(ctx); reply.Body.Len() > 0 {
			t.Fatalf("watcher %d got %s", i, reply.Body)
		}
	}
	harness.Mentions(t, watch(ctx).Body.String(), `"errorCode":300`, "limit of 50000 watchers")
	hangUp()
	watchers.Wait()
	if reply := watch(t.Context()); reply.Body.Len() > 0 {
		t.Fatalf("after the others had hung up, a watcher got %s", reply.Body)
	}
}
