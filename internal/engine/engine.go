// Package engine runs the embedded etcd.
package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"google.golang.org/grpc"

	"github.com/autoetcd/autoetcd/internal/plan"
)

// Engine is one run of etcd, from start to stop.
type Engine struct {
	etcd   *embed.Etcd
	server *etcdserver.EtcdServer
	internals
	// changed is called when View may have something new. It must not block.
	changed func()

	ready               atomic.Bool
	revision            atomic.Int64
	closing             atomic.Bool
	drainOnce, stopOnce sync.Once

	mu          sync.Mutex
	grpcServers []*grpc.Server
	routes      map[plan.ID]route
	removals    removals
}

// Start runs etcd as the named member, on a directory that already holds its data.
// The config must have been through Validate.
func Start(config embed.Config, name string, changed func()) (*Engine, error) {
	e := &Engine{changed: changed, routes: map[plan.ID]route{}}
	config.Name = name
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(quietLogger(config.GetLogger(), &e.closing))
	// Were the data to vanish just now, this keeps etcd from founding a cluster.
	config.ClusterState = embed.ClusterStateFlagExisting
	config.InitialCluster = config.InitialClusterFromName(name)
	config.GRPCAdditionalServerOptions = slices.Concat(config.GRPCAdditionalServerOptions, e.gateOptions())
	config.ServiceRegister = func(s *grpc.Server) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.grpcServers = append(e.grpcServers, s)
	}

	etcd, err := embed.StartEtcd(&config)
	if err != nil {
		return nil, err
	}
	e.etcd, e.server, e.internals = etcd, etcd.Server, internalsOf(etcd.Server)
	go e.campaignOnceLinked()
	go e.trackReadiness()
	return e, nil
}

// ClusterID names the generation that this etcd runs.
func (e *Engine) ClusterID() plan.ID { return plan.ID(e.server.Cluster().ID()) }

// Stopped is closed once etcd has ended, which it also does by itself when it
// learns that its member was removed.
func (e *Engine) Stopped() <-chan struct{} { return e.server.StopNotify() }

// Drain hands leadership over if it can, and turns clients away.
func (e *Engine) Drain() {
	e.drainOnce.Do(func() {
		if heir, ok := e.heir(); ok {
			ctx, cancel := context.WithTimeout(context.Background(), e.electionTimeout())
			defer cancel()
			_ = e.HandOver(ctx, heir) // failing that, the others hold an election
		}
		e.closing.Store(true)
		// Close would wait seconds for watches to end.
		e.mu.Lock()
		servers := slices.Clone(e.grpcServers)
		e.mu.Unlock()
		for _, s := range servers {
			s.Stop()
		}
	})
}

// Stop drains, and frees etcd's ports and files.
func (e *Engine) Stop() {
	e.Drain()
	e.stopOnce.Do(func() {
		e.server.HardStop() // Close would wait for ever if etcd never got ready
		e.etcd.Close()
	})
}

// HandOver passes leadership to another voter.
func (e *Engine) HandOver(ctx context.Context, to plan.ID) error {
	changed := e.server.LeaderChangedNotify()
	e.node.TransferLeadership(ctx, uint64(e.server.MemberID()), uint64(to))
	select {
	case <-changed:
		return nil
	case <-e.server.StoppingNotify():
		return errStopping
	case <-ctx.Done():
		return fmt.Errorf("member %s did not take over: %w", to, ctx.Err())
	}
}

// heir picks the linked voter with the longest log, if this member leads.
func (e *Engine) heir() (heir plan.ID, ok bool) {
	var longest uint64
	for id, progress := range e.node.Status().Progress {
		if !progress.IsLearner && e.linked(types.ID(id)) && progress.Match > longest {
			heir, longest = plan.ID(id), progress.Match
		}
	}
	return heir, longest > 0
}

func (e *Engine) linked(id types.ID) bool { return !e.transport.ActiveSince(id).IsZero() }

func (e *Engine) electionTimeout() time.Duration { return e.server.Cfg.ElectionTimeout() }

var errStopping = errors.New("etcd is stopping")

// pause waits, and reports whether etcd is still running.
func (e *Engine) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-e.server.StoppingNotify():
		return false
	}
}
