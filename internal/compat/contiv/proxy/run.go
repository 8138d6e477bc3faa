// Package proxy is Contiv's API proxy: an HTTPS front door that adds logins and
// per-tenant access to netmaster's open REST API.
package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"golang.org/x/net/netutil"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
	"github.com/autoetcd/autoetcd/internal/compat/contiv/page"
)

const (
	maxHeaders     = 64 << 10
	maxBody        = 1 << 20
	maxConnections = 4096
	retryInterval  = 500 * time.Millisecond
)

type proxy struct {
	options   *Options
	log       *slog.Logger
	store     *accounts.Store
	netmaster *netmaster
	throttle  throttle
	metrics   *metrics
	ui        http.Handler
	// starting is what it still waits for; nil once it serves.
	starting atomic.Pointer[string]
}

// Run serves until ctx ends, and then lets requests finish.
func Run(ctx context.Context, options *Options, log *slog.Logger) error {
	certificate := &certificate{options: options, keyring: &accounts.Keyring{}}
	p, err := newProxy(options, log, certificate.keyring)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", options.listen)
	if err != nil {
		return fmt.Errorf("%w; check --listen-address", err)
	}
	defer listener.Close()
	if !p.await(ctx, "its certificate", p.options.certFile, func(context.Context) error { _, err := certificate.reload(); return err }) {
		return nil
	}

	server := &http.Server{
		Handler: p, MaxHeaderBytes: maxHeaders, IdleTimeout: time.Minute,
		ReadTimeout: seconds(options.readTimeout), WriteTimeout: seconds(options.writeTimeout),
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate.get}
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(tls.NewListener(netutil.LimitListener(listener, maxConnections), secure))
	}()
	go p.start(ctx)
	following, stopFollowing := context.WithCancel(ctx)
	var follower sync.WaitGroup
	follower.Go(func() { p.followCertificate(following, certificate) })
	defer follower.Wait()
	defer stopFollowing()

	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), server.WriteTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func newProxy(options *Options, log *slog.Logger, keyring *accounts.Keyring) (*proxy, error) {
	p := &proxy{options: options, log: log, netmaster: newNetmaster(options), metrics: newMetrics(), ui: page.Handler()}
	p.starting.Store(new("the proxy is starting"))
	if options.uiDir != "" {
		dir, err := os.OpenRoot(options.uiDir)
		if err != nil {
			return nil, fmt.Errorf("--ui-dir: %w", err)
		}
		p.ui = http.FileServerFS(dir.FS())
	}
	files := transport.TLSInfo{TrustedCAFile: options.storeCA, CertFile: options.storeCert, KeyFile: options.storeKey}
	secure, err := files.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the store's certificates do not load: %w", err)
	}
	p.store, err = accounts.NewStore(options.store, &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute}, keyring)
	return p, err
}

// start waits where Contiv's proxy would exit, and be started again and again.
func (p *proxy) start(ctx context.Context) {
	if !p.await(ctx, "its store", p.options.store, p.prepareStore) {
		return
	}
	if !p.options.skipNetmaster && !p.await(ctx, "netmaster", p.options.netmaster, p.checkNetmaster) {
		return
	}
	p.starting.Store(nil)
	p.log.Info("serving", "address", p.options.listen)
	if state, err := p.store.Read(ctx); err == nil {
		for _, name := range state.DefaultPasswords(ctx) {
			p.log.Error("ANYONE CAN LOG IN as " + name + ": it still has the default password; change it now with PATCH " + ownPrefix + "/local_users/" + name + "/")
		}
	}
}

// await reports false if ctx ends first.
func (p *proxy) await(ctx context.Context, what, where string, try func(context.Context) error) bool {
	for logged := ""; ; {
		err := try(ctx)
		if err == nil {
			return true
		}
		if err = fmt.Errorf("the proxy is waiting for %s at %s: %w", what, where, err); err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			p.log.Warn(logged)
		}
		p.starting.Store(new("the proxy is waiting for " + what + "; its log has the cause"))
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return false
		}
	}
}

func (p *proxy) checkNetmaster(ctx context.Context) error {
	theirs, err := p.netmaster.version(ctx)
	if err != nil || p.options.skipVersionTest || theirs == "devbuild" {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(strings.TrimPrefix(theirs, "v"), "%d.%d", &major, &minor); err != nil || major != versionMajor || minor < versionMinor {
		return fmt.Errorf("its version is %.40q, not 1.2 or a later 1.x; set NO_NETMASTER_SEMVER_CHECK=1 to use it anyway", theirs)
	}
	return nil
}
