package daemon

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
)

// v2Route is /v2/ on the client port. etcd takes its routes before there is
// anything for the v2 server to stand on.
type v2Route struct {
	server  *v2api.Server
	started chan struct{}
}

func newV2Route() *v2Route { return &v2Route{started: make(chan struct{})} }

func (r *v2Route) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if <-r.started; r.server == nil {
		panic(http.ErrAbortHandler)
	}
	r.server.ServeHTTP(w, request)
}

// run serves v2 from when the client port opens until the engine stops.
func (r *v2Route) run(e *engine.Engine, log *slog.Logger) {
	select {
	case <-e.Announced():
	case <-e.Stopping():
		close(r.started)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	client := e.LocalClient()
	r.server = v2api.Start(ctx, client, v2Cluster{e}, log)
	close(r.started)
	<-e.Stopping()
	cancel()
	_ = client.Close() // it has no connection
}

type v2Cluster struct{ *engine.Engine }

func (c v2Cluster) ID() string { return c.ClusterID().String() }

func (c v2Cluster) Members() []v2api.Member {
	view := c.View()
	var members []v2api.Member
	for _, m := range view.Members {
		// v2 has no learners, and its clients would try them.
		if !m.Learner {
			members = append(members, v2api.Member{
				ID: m.ID.String(), Name: m.Name, PeerURLs: m.PeerURLs,
				ClientURLs: append([]string{}, c.ClientURLs(m.ID)...), Leader: m.ID == view.Leader,
			})
		}
	}
	return members
}
