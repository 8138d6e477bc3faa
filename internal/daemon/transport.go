package daemon

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/neterr"
)

// raftCallerAge is how long a Raft message counts as recent. A member sends several a second.
const raftCallerAge = 2 * time.Second

// peerTransport is how the agent reaches the other hosts.
type peerTransport struct{ *Daemon }

func (d peerTransport) Exchange(ctx context.Context, ours model.Message, addresses ...string) []agent.Answer {
	answers := make([]agent.Answer, len(addresses))
	var calls sync.WaitGroup
	for i, address := range addresses {
		calls.Go(func() {
			theirs, err := d.client.Exchange(ctx, address, ours)
			if answers[i] = (agent.Answer{Message: theirs, Err: err}); err != nil {
				cause := neterr.Classify(err)
				answers[i].Off, answers[i].Expired = cause.NoAnswer(), cause.Kind == neterr.Expired
			}
		})
	}
	calls.Wait()
	return answers
}

func (d peerTransport) FetchSnapshot(ctx context.Context, address string, cluster model.ID) (io.ReadCloser, error) {
	return d.client.Snapshot(ctx, address, cluster)
}

func (d peerTransport) HoldRequests(ctx context.Context, cluster model.ID, addresses ...string) (wait func()) {
	var calls sync.WaitGroup
	for _, address := range addresses {
		calls.Go(func() { _ = d.client.HoldRequests(ctx, address, cluster) })
	}
	return calls.Wait
}

func (d peerTransport) RaftCaller() model.ID {
	for _, caller := range d.ports.RaftCallers(time.Now().Add(-raftCallerAge)) {
		return model.ID(caller.ClusterID)
	}
	return 0
}
