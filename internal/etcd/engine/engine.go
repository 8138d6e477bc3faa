// Package engine runs the embedded etcd.
package engine

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"

	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/model"
)

// Engine is one run of etcd, from start to stop.
type Engine struct {
	etcd   *server.Etcd
	server *etcdserver.EtcdServer
	internals
	// changed is called when View may have something new. It must not block.
	changed func()

	declared func() model.DeclaredUsers
	accounts atomic.Pointer[accounts]

	// peers reaches the other members' peer ports as Raft does.
	peers *http.Transport

	gate     gate
	absence  absence
	streams  streams
	inFlight inFlight
	memory   memoryGuard
	pace     pace
	marks    marks
	// counting has a value while Usage runs, so that several cost clients no more than one.
	counting chan struct{}

	probes                         *http.ServeMux
	ready, unannounced, defragging atomic.Bool
	// readDue and measureDue have a value when there is reason to look before the usual time.
	readDue, measureDue chan struct{}
	measuring           sync.Mutex
	measured            atomic.Pointer[measurement]

	// leaving is set first, and closing once etcd's errors are expected.
	leaving, closing atomic.Bool
	stopOnce         sync.Once
	// started is closed once the fields that describe etcd are set.
	started, stopping chan struct{}

	mu       sync.Mutex
	routes   map[model.ID]route
	removals removals
}

// Start runs etcd as the named member, on a directory that already holds its data.
// The config must have been through Validate. declared is nil unless users are declared.
func Start(ports *server.Ports, config embed.Config, name string, declared func() model.DeclaredUsers, changed func()) (*Engine, error) {
	e := &Engine{
		changed: changed, declared: declared, readDue: make(chan struct{}, 1), measureDue: make(chan struct{}, 1),
		started: make(chan struct{}), stopping: make(chan struct{}), routes: map[model.ID]route{}, counting: make(chan struct{}, 1),
	}
	e.inFlight.newEpoch()
	e.measured.Store(&measurement{})
	config.Name = name
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(quietLogger(config.GetLogger(), &e.closing))
	// Were the data to vanish just now, this keeps etcd from founding a cluster.
	config.ClusterState = embed.ClusterStateFlagExisting
	config.InitialCluster = config.InitialClusterFromName(name)
	config.GRPCAdditionalServerOptions = slices.Concat(config.GRPCAdditionalServerOptions, e.interceptors())

	var err error
	if e.peers, err = transport.NewTransport(server.WithPolicy(&config, config.PeerTLSInfo), sentinelLife); err != nil {
		return nil, err
	}
	etcd, err := ports.Start(config)
	if err != nil {
		return nil, err
	}
	e.etcd, e.server, e.internals = etcd, etcd.Server, internalsOf(etcd.Server)
	e.probes = http.NewServeMux()
	etcdhttp.HandleHealth(e.server.Logger(), e.probes, e.server)
	e.allowCheckpoints()
	e.marks.note(e.server.KV().Rev())
	close(e.started)
	go e.campaignOnceLinked()
	go e.watchTraffic()
	go e.trackReadiness()
	go e.watchAnnouncement()
	go e.trackSpace()
	go e.watchLeader()
	go e.failDropped()
	return e, nil
}

// ClusterID names the generation that this etcd runs.
func (e *Engine) ClusterID() model.ID { return model.ID(e.server.Cluster().ID()) }

func (e *Engine) electionTimeout() time.Duration { return e.server.Cfg.ElectionTimeout() }

var errStopping = errors.New("etcd is stopping")

// pause waits, and reports whether etcd is still running.
func (e *Engine) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-e.server.StoppingNotify():
	}
	select {
	case <-e.server.StoppingNotify():
		return false
	default:
		return true
	}
}

// nudge wakes the goroutine that waits on due, without waiting for it.
func nudge(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}
