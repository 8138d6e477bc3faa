package daemon

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net/http"
	"time"

	"github.com/autoetcd/autoetcd/internal/agent"
	"github.com/autoetcd/autoetcd/internal/backup"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/plan"
	"github.com/autoetcd/autoetcd/internal/sys/version"
)

// newAgent gives the agent the real parts.
func (d *Daemon) newAgent() (*agent.Agent, error) {
	cfg := d.config
	settings := agent.Settings{
		Cluster: cfg.Cluster, Address: cfg.Address, Name: cfg.Name, Version: version.String(), DataDir: cfg.DataDir,
		PeerURLs: cfg.PeerURLs, ClientURLs: cfg.ClientURLs, Advertised: cfg.Advertised,
		Roster: cfg.Roster, RosterIsInitial: cfg.RosterIsInitial, Proxy: cfg.PeerProxy(),
		Policy: plan.Policy{
			MaxVoters: cfg.MaxVoters, MaxLearners: cfg.Etcd.MaxLearners, ReplaceAfter: cfg.ReplaceAfter, RecoverAfter: cfg.RecoverAfter,
			ElectionTimeout: time.Duration(cfg.Etcd.ElectionMs) * time.Millisecond,
		},
		JoinOnly: cfg.JoinOnly, KeepsHistory: !cfg.CompactWhenFull, KeepsAlarms: cfg.KeepsAlarms, PeerCerts: cfg.PeerCertsRequired(),
		Token: cfg.Token, CalledAs: cfg.Mode.String(), Zone: cfg.Zone, LeaderZone: cfg.LeaderZone, StatusURL: statusURL(cfg),
	}
	return agent.New(settings, d.parts(), d.log, d.follow)
}

func (d *Daemon) parts() agent.Parts {
	cfg := d.config
	parts := agent.Parts{Clock: systemClock{}, Transport: peerTransport{d}, Disk: d.dir, Engine: etcdStarter{d}, Certificates: d.credentials}
	if cfg.KubeWitness != "" {
		configMap := kube.NewWitness(cfg.KubeWitness)
		configMap.Cluster = cfg.Cluster
		parts.Witnesses = append(parts.Witnesses, configMap)
	}
	if d.users != nil {
		parts.Users = d.users.digest
	}
	if d.backups.repository != nil {
		parts.Backup = backupStore{d.backups.repository, d}
		parts.Witnesses = append(parts.Witnesses, parts.Backup)
	}
	return parts
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

// NewID has its top bit clear and the next one set, so it always prints 16 digits long.
func (systemClock) NewID() model.ID {
	var b [8]byte
	_, _ = rand.Read(b[:]) // never fails
	return model.ID(binary.BigEndian.Uint64(b[:])>>2 | 1<<62)
}

type etcdStarter struct{ *Daemon }

func (d etcdStarter) Start(name string, changed func()) (agent.Etcd, error) {
	if err := d.dir.PlaceWAL(); err != nil {
		return nil, err
	}
	settings, v2 := *d.config.Etcd, newV2Route()
	// --force-new-cluster means the data that the process found, and only once.
	settings.ForceNewCluster = settings.ForceNewCluster && !d.started && d.agent.Report().ID == d.disk.ID
	d.started = true
	if d.config.EnableV2 {
		settings.UserHandlers = map[string]http.Handler{"/v2/": v2}
	}
	var declared func() model.DeclaredUsers
	if d.users != nil {
		declared = d.users.declared
	}
	e, err := engine.Start(d.ports, settings, name, declared, changed)
	if err != nil && (settings.ForceNewCluster || errors.Is(err, server.ErrInitialCheck)) {
		return nil, fatalError{err}
	} else if err != nil {
		return nil, err
	}
	if d.config.EnableV2 {
		go v2.run(e, d.log)
	}
	return runningEtcd{e, d.backups}, nil
}

// fatalError ends the process, as stock etcd's would end: trying again cannot do what its flag asked for.
type fatalError struct{ error }

func (fatalError) Fatal() {}

// runningEtcd ends the shipping of the backup, with a last flush, before etcd stops.
type runningEtcd struct {
	*engine.Engine
	backups *backups
}

func (e runningEtcd) Stop() {
	e.backups.stop()
	e.Engine.Stop()
}

func (d *Daemon) runningEngine() *engine.Engine {
	e, _ := d.agent.Etcd().(runningEtcd)
	return e.Engine
}

type backupStore struct {
	*backup.Repository
	daemon *Daemon
}

func (s backupStore) Restore(ctx context.Context, generation model.Generation, path string, progress func(string)) (model.Position, error) {
	point, err := s.Repository.Restore(ctx, backup.Target{Lineage: generation.Lineage, ClusterID: generation.ClusterID}, path, progress)
	return point.Position, err
}

func (s backupStore) ShipRest(ctx context.Context, generation model.Generation, voters []string) error {
	return s.daemon.backups.shipRest(ctx, s.daemon.dir.Database(), generation, voters)
}

func (s backupStore) Shipping() model.Shipping { return s.daemon.backups.shipping() }
