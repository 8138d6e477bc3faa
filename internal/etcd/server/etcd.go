package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	"go.etcd.io/etcd/server/v3/features"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/verify"
	"go.uber.org/zap"
)

// ErrInitialCheck is wrapped by the error of a start that the gate InitialCorruptCheck has refused.
var ErrInitialCheck = errors.New("the initial corruption check failed")

// Etcd is one run of etcd behind the ports.
type Etcd struct {
	Server *etcdserver.EtcdServer

	clients     *clients
	detachPeers func()
	stopTracing func()

	stopOnce sync.Once
	stopped  chan struct{}
}

// Start runs etcd. Peers reach it at once. Clients wait, as on stock etcd, until it has
// joined its cluster, or else until it is plain that there is no leader to join. The config must have the URLs that Listen was given, and the
// certificates of --auto-tls must have been made. An etcd that was started must be
// stopped with Stop, also after it has ended by itself.
func (p *Ports) Start(config embed.Config) (*Etcd, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.etcd.running() {
		return nil, errRunning
	}
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.PeerTLSInfo, config.ClientTLSInfo = WithPolicy(&config, config.PeerTLSInfo), WithPolicy(&config, config.ClientTLSInfo)
	routes := &peerRoutes{}
	if anySecure(p.peerSockets) {
		if err := routes.loadTLS(config.PeerTLSInfo); err != nil {
			return nil, fmt.Errorf("the peer port's certificate does not load: %w", err)
		}
	}
	clients, err := newClients(&config, p.clientSockets)
	if err != nil {
		return nil, err
	}
	clients.onClient = p.OnClient
	listeners, err := openAll(p.clientSockets)
	if err != nil {
		return nil, err
	}
	e := &Etcd{clients: clients, stopTracing: func() {}, stopped: make(chan struct{})}
	if err := e.create(&config); err != nil {
		closeAll(listeners)
		e.stopTracing()
		return nil, err
	}
	e.Server.Start()
	routes.handler = etcdhttp.NewPeerHandler(config.GetLogger(), e.Server)
	e.detachPeers = sync.OnceFunc(p.peers.attach(routes))
	clients.start(e.Server, listeners)
	go func() {
		<-e.Server.StopNotify()
		clients.refuse()
		e.detachPeers()
	}()
	config.GetLogger().Info("now serving peer/client/metrics", zap.Stringer("local-member-id", e.Server.MemberID()),
		zap.Strings("listen-peer-urls", types.URLs(config.ListenPeerUrls).StringSlice()),
		zap.Strings("listen-client-urls", types.URLs(config.ListenClientUrls).StringSlice()))
	p.etcd = e
	return e, nil
}

// create opens etcd's files.
func (e *Etcd) create(config *embed.Config) error {
	settings, err := serverConfig(config)
	if err != nil {
		return err
	}
	if !settings.ServerFeatureGate.Enabled(features.LeaseCheckpoint) {
		settings.LeaseCheckpointInterval = math.MaxInt64 // the caller may make checkpoints, but etcd makes none
	}
	hasData := wal.Exist(settings.WALDir())
	if !hasData {
		if settings.InitialPeerURLsMap, settings.InitialClusterToken, err = config.PeerURLsMapAndToken("etcd"); err != nil {
			return fmt.Errorf("the initial cluster cannot be used: %w", err)
		}
	}
	if config.EnableDistributedTracing {
		options, stop, err := startTracing(context.Background(), config)
		if err != nil {
			return fmt.Errorf("tracing cannot start: %w; check --distributed-tracing-address", err)
		}
		settings.TracerOptions, e.stopTracing = options, stop
	}
	settings.Logger.Info("starting an etcd server",
		zap.String("etcd-version", version.Version), zap.String("name", settings.Name), zap.Bool("member-initialized", hasData),
		zap.String("data-dir", settings.DataDir), zap.String("wal-dir", settings.WALDir()),
		zap.Strings("initial-advertise-peer-urls", settings.PeerURLs.StringSlice()),
		zap.Strings("advertise-client-urls", settings.ClientURLs.StringSlice()),
		zap.Duration("election-timeout", settings.ElectionTimeout()), zap.Stringer("feature-gates", settings.ServerFeatureGate),
		zap.Uint64("snapshot-count", settings.SnapshotCount), zap.Uint64("snapshot-catchup-entries", settings.SnapshotCatchUpEntries),
		zap.Int64("quota-backend-bytes", settings.QuotaBackendBytes), zap.Uint("max-request-bytes", settings.MaxRequestBytes),
		zap.String("auto-compaction-mode", settings.AutoCompactionMode), zap.Duration("auto-compaction-retention", settings.AutoCompactionRetention),
		zap.Bool("force-new-cluster", settings.ForceNewCluster), zap.Int("max-learners", settings.MaxLearners),
		zap.String("v2-deprecation", string(settings.V2Deprecation)))
	if e.Server, err = etcdserver.NewServer(settings); err != nil {
		return err
	}
	if hasData && settings.ServerFeatureGate.Enabled(features.InitialCorruptCheck) {
		if err := e.Server.CorruptionChecker().InitialCheck(); err != nil {
			e.Server.Cleanup()
			return fmt.Errorf("%w: %w; if the other members are sound, empty this data directory", ErrInitialCheck, err)
		}
	}
	return nil
}

// Stop refuses new clients, asks the others to leave, and ends etcd. Clients' requests,
// and then a leader's transfer of its leadership, have the grace period between them.
// On return etcd's files are free, and the ports are ready for another Start.
func (e *Etcd) Stop(grace time.Duration) {
	e.stopOnce.Do(func() {
		log := e.Server.Logger()
		log.Info("closing etcd server", zap.String("name", e.Server.Cfg.Name))
		e.clients.refuse()
		go func() {
			<-e.clients.drained
			select {
			case <-e.Server.StoppingNotify():
			default:
				e.Server.Stop()
			}
		}()
		select {
		case <-e.Server.StopNotify():
		case <-time.After(grace):
		}
		e.clients.cutOff()
		e.Server.HardStop()
		e.detachPeers()
		e.stopTracing()
		log.Info("closed etcd server", zap.String("name", e.Server.Cfg.Name))
		verify.MustVerifyIfEnabled(verify.Config{Logger: log, DataDir: e.Server.Cfg.DataDir})
		_ = log.Sync() // a terminal cannot be synced
		close(e.stopped)
	})
}

func (e *Etcd) running() bool {
	if e == nil {
		return false
	}
	select {
	case <-e.stopped:
		return false
	default:
		return true
	}
}
