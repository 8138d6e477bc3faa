package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/url"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/etcd/datadir"
	"github.com/autoetcd/autoetcd/internal/etcd/engine"
	"github.com/autoetcd/autoetcd/internal/etcd/server"
	"github.com/autoetcd/autoetcd/internal/sys/keeper"
)

// predecessorTimeout is how long a killed process may take to let go of its
// ports and directory.
const predecessorTimeout = time.Second

// held is what the agent must let go of in the end, last first.
type held []io.Closer

func (h *held) release() {
	for _, closer := range slices.Backward(*h) {
		_ = closer.Close() // nothing is left to do about it
	}
	*h = nil
}

// open takes the ports and the directory, and starts to answer. Every check
// that bad input can fail comes before the first write to the disk.
func (d *Daemon) open(ctx context.Context, resources *held) error {
	statusListeners, err := d.take(ctx, resources)
	if err != nil {
		return advise(err)
	}
	// Data that has auth on holds the last good users, so a bad file is no reason to stay down.
	if d.users != nil && d.users.Current().Problem != nil && !d.disk.Auth {
		return &config.UsageError{Err: d.users.Current().Problem}
	}
	if err := engine.MakeAutoTLS(d.config.Etcd); err != nil {
		return err
	}

	statusServer := status.NewServer(d, d.log)
	*resources = append(*resources, statusServer)
	// Each Serve ends only when its server is closed.
	for _, listener := range statusListeners {
		if !listener.secure {
			go func() { _ = statusServer.Serve(listener) }()
		}
	}
	routes := rpc.NewServer(d.config, d.agent, rpcHost{d}, server.CheckSANs)
	d.ports.ServePeers(routes.WithoutTLS())
	if !d.awaitCredentials(ctx) {
		return nil
	}
	if d.config.KubeCASecret != "" && d.credentials.identity != nil {
		*resources = append(*resources, d.credentials.keepSecret(ctx, d.log))
	}

	if d.config.IssueClient {
		d.ports.OnClient = d.credentials.identity.Connected
	}

	policy := func(info transport.TLSInfo) transport.TLSInfo { return server.WithPolicy(d.config.Etcd, info) }
	agents := server.Agents{Handler: routes.Handler()}
	if secure := rpc.TLSConfigOf(d.config); secure != nil {
		secure.TLSInfo = policy(secure.TLSInfo)
		agents.TLS = secure.Server()
	}
	d.client = routes.Connect(policy)
	d.obstacle.Store(nil)
	if err := d.ports.AdmitPeers(d.config.Etcd, agents); err != nil {
		return err
	}
	forClients := &rpc.TLSConfig{TLSInfo: policy(d.config.Etcd.ClientTLSInfo)}
	for _, listener := range statusListeners {
		if listener.secure {
			go func() { _ = statusServer.Serve(tls.NewListener(listener, forClients.Server())) }()
		}
	}
	if contact, err := rpc.PublishContact(d.contact()); err == nil { // without it, admin commands need --member
		*resources = append(*resources, contact)
	}
	return nil
}

// contact lets the commands that run beside this member act as root. Whoever can read it can read the CAs and the password files too.
func (d *Daemon) contact() rpc.Contact {
	contact := rpc.ContactOf(d.config)
	if d.config.IssueClient && contact.ClientCertFile != "" {
		root := d.credentials.identity.Root
		contact.RootCertFile, contact.ClientCAFile = root.Cert, root.CA
	}
	if d.users != nil {
		contact.RootPasswordFile = d.users.rootPassword.Path()
	}
	return contact
}

// awaitCredentials keeps a member with unusable certificates up, so that its
// status can say so. It reports false if ctx ends first.
func (d *Daemon) awaitCredentials(ctx context.Context) bool {
	began := time.Now()
	for {
		err := d.credentials.obtain(ctx, d.disk.Record.MinCAVersion, func(ctx context.Context) error { return d.objectToNewCAs(ctx, time.Since(began)) })
		if err == nil {
			return true
		}
		if reason := "it has no usable certificates: " + err.Error(); *d.obstacle.Swap(&reason) != reason {
			d.log.Warn(status.Waiting, "reason", reason)
			keeper.NotifyStatus(status.Waiting + ": " + reason)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return false
		}
	}
}

// take binds the ports, and opens the directory.
func (d *Daemon) take(ctx context.Context, resources *held) (statusListeners []statusListener, err error) {
	deadline := time.Now().Add(predecessorTimeout)
	retry := func(try func() error) error {
		for {
			err := try()
			if taken := errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, datadir.ErrLocked); !taken || time.Now().After(deadline) || ctx.Err() != nil {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	if err := retry(func() (err error) {
		d.ports, err = server.Listen(d.config.Etcd)
		return err
	}); err != nil {
		return nil, err
	}
	*resources = append(*resources, d.ports)
	if statusListeners, err = d.listenForStatus(resources, retry); err != nil {
		return nil, err
	}
	if err := retry(func() (err error) {
		d.dir, err = datadir.Open(d.config.DataDir, d.config.WALDir)
		return err
	}); err != nil {
		return nil, err
	}
	*resources, d.backups.options.Scratch = append(*resources, d.dir), d.dir.Scratch()
	// A stock etcd holds the lock of its database, not that of the directory.
	err = retry(func() (err error) {
		if d.agent, err = d.newAgent(); err == nil {
			d.disk, err = d.dir.Inspect()
		}
		return err
	})
	return statusListeners, err
}

func endpointOf(u url.URL) (network, address string) {
	if config.IsTCP(u) {
		return "tcp", u.Host
	}
	return "unix", u.Host + u.Path
}
