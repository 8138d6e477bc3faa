package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/pki"
	"github.com/autoetcd/autoetcd/internal/plan"
)

// recheckFiles is how often users' own certificate files are looked at.
const recheckFiles = 5 * time.Second

// credentials keeps this member's certificates fresh, and watches those that
// the user supplies.
type credentials struct {
	config *config.Member
	dir    *pki.DirSource
	// fromAPI is what the Secret last held. It stands in while the mount is empty.
	fromAPI atomic.Pointer[pki.Authority]
	// madeCAs is set from when this process makes the CAs until it has data, and afterData from then on if that data is older.
	madeCAs, afterData atomic.Bool
	// identity is nil if this member issues no certificates.
	identity *pki.Identity
	// names are what this host is reached by.
	names []string
	// own are the user's files.
	own []ownFiles

	mu             sync.Mutex
	caWarnings     []string
	secretWarnings []string
	fileWarnings   []string
	fileExpiries   []status.Certificate
	filesChecked   time.Time
}

type ownFiles struct {
	transport.TLSInfo
	side  string
	hosts []string
}

// newCredentials fails for what is missing altogether, which is a mistake in the command line.
func newCredentials(cfg *config.Member) (*credentials, error) {
	c := &credentials{config: cfg, names: cfg.Names()}
	if config.AnyTLS(cfg.Etcd.ListenPeerUrls...) && !cfg.Etcd.PeerTLSInfo.Empty() {
		c.own = append(c.own, ownFiles{cfg.Etcd.PeerTLSInfo, "peer", config.HostsOf(cfg.Etcd.AdvertisePeerUrls)})
	}
	if config.AnyTLS(cfg.Etcd.ListenClientUrls...) && !cfg.Etcd.ClientTLSInfo.Empty() {
		c.own = append(c.own, ownFiles{cfg.Etcd.ClientTLSInfo, "client", config.HostsOf(cfg.Etcd.AdvertiseClientUrls)})
	}
	for _, files := range c.own {
		if _, err := files.ServerConfig(); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("a certificate file does not load: %w; check the --*cert-file, --*key-file and --*trusted-ca-file flags", err)
		}
	}
	if cfg.CADir != "" {
		c.dir = pki.NewDirSource(cfg.CADir)
		if _, err := c.dir.Authority(); errors.Is(err, pki.ErrNoCA) && cfg.KubeCASecret == "" {
			return nil, err
		}
	}
	return c, nil
}

// obtain makes the first certificates, and points etcd's settings at them.
func (c *credentials) obtain(ctx context.Context, minVersion string, objectToNewCAs func(context.Context) error) error {
	for _, files := range c.own {
		if _, err := files.ServerConfig(); err != nil {
			return fmt.Errorf("%s and %s do not load: %w; replace them with a certificate and key that match", files.CertFile, files.KeyFile, err)
		}
	}
	cfg := c.config
	if !cfg.IssuePeer && !cfg.IssueClient {
		return nil
	}
	authority, err := c.authority()
	if errors.Is(err, pki.ErrNoCA) && cfg.KubeCASecret != "" {
		var made bool
		authority, made, err = fillSecret(ctx, cfg.KubeCASecret, objectToNewCAs)
		c.madeCAs.Store(made)
		c.fromAPI.Store(authority)
	}
	if err != nil {
		return err
	}
	if c.identity, err = pki.NewIdentity(authority, cfg.CertLifetime, c.hosts(nil)); err != nil {
		return err
	}
	if cfg.IssuePeer {
		use(&cfg.Etcd.PeerTLSInfo, c.identity.Peer)
		// The peer CA signs only members, so the source address and its reverse DNS prove nothing more.
		cfg.Etcd.PeerTLSInfo.SkipClientSANVerify = true
	}
	if cfg.IssueClient {
		use(&cfg.Etcd.ClientTLSInfo, c.identity.Client)
	}
	if cfg.ServerOnlyTLS {
		cfg.Etcd.ClientTLSInfo.TrustedCAFile, cfg.Etcd.ClientTLSInfo.ClientCertAuth = "", false
	}
	return c.identity.Refresh(authority, c.hosts(nil), minVersion, time.Now())
}

func use(info *transport.TLSInfo, paths pki.Paths) {
	info.CertFile, info.KeyFile, info.TrustedCAFile, info.ClientCertAuth = paths.Cert, paths.Key, paths.CA, true
}

func (c *credentials) authority() (*pki.Authority, error) {
	authority, err := (*pki.Authority)(nil), pki.ErrNoCA
	if c.dir != nil {
		authority, err = c.dir.Authority()
	}
	// An empty mount is for keepSecret to mend, or to report.
	if held := cmp.Or(c.fromAPI.Load(), authority); errors.Is(err, pki.ErrNoCA) && c.config.KubeCASecret != "" && held != nil {
		return held, nil
	}
	return authority, err
}

// refresh renews what is due. Clients may reach this member through any blank
// peer, which may be a spare, so the certificates name those too.
func (c *credentials) refresh(o plan.Observation) {
	if c.identity == nil {
		return
	}
	if generation := o.Self.Generation; generation.Known() && c.madeCAs.Swap(false) {
		c.afterData.Store(generation.Number > 1)
	}
	authority, err := c.authority()
	var warnings []string
	if authority != nil {
		warnings = authority.Warnings(time.Now())
		err = errors.Join(err, c.identity.Refresh(authority, c.hosts(o.Peers), o.Self.Trust.MinVersion, time.Now()))
	}
	if err != nil {
		warnings = append(warnings, "certificates may not be renewed: "+err.Error())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.caWarnings = warnings
}

func (c *credentials) hosts(peers []model.Peer) []string {
	hosts := slices.Clone(c.names)
	for _, p := range peers {
		if host, _, err := net.SplitHostPort(p.Address); err == nil && p.Report != nil && p.Report.Disk == model.Blank {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Trusted returns the CA versions that an etcd started now would trust.
func (c *credentials) Trusted() []string {
	if c.identity == nil {
		return nil
	}
	return c.identity.State().Trusted
}

// Trust says how far this host has come in a rotation.
func (c *credentials) Trust(minVersion string, loaded []string) model.Trust {
	trust := model.Trust{Expired: c.expired(), NewerThanData: c.afterData.Load()}
	if c.identity == nil {
		return trust
	}
	state := c.identity.State()
	trust.Versions, trust.Issuer, trust.MinVersion, trust.OldClients = state.Versions, state.Issuer, minVersion, state.OldClients
	return trust.WithLoaded(loaded, state.Trusted)
}

// expired names a certificate that has run out; empty if none has.
func (c *credentials) expired() string {
	for _, certificate := range c.certificates() {
		if !certificate.Renews && time.Now().After(certificate.Expires) {
			return "the " + certificate.Name
		}
	}
	return ""
}

func (c *credentials) warnings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checkFilesLocked()
	return slices.Concat(c.fileWarnings, c.caWarnings, c.secretWarnings)
}

func (c *credentials) certificates() (all []status.Certificate) {
	if c.identity != nil {
		state := c.identity.State()
		all = []status.Certificate{{Name: "member certificate", Expires: state.NotAfter, Renews: true}, {Name: "CA", Expires: state.CANotAfter}}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checkFilesLocked()
	return append(all, c.fileExpiries...)
}

func (c *credentials) checkFilesLocked() {
	if time.Since(c.filesChecked) <= recheckFiles {
		return
	}
	c.filesChecked, c.fileWarnings, c.fileExpiries = time.Now(), nil, nil
	for _, files := range c.own {
		warnings, err := pki.CheckFiles(files.CertFile, files.KeyFile, files.TrustedCAFile, files.hosts, time.Now())
		if c.fileWarnings = append(c.fileWarnings, warnings...); err != nil {
			c.fileWarnings = append(c.fileWarnings, err.Error())
		}
		cert, ca := pki.Expiries(files.CertFile, files.TrustedCAFile)
		for _, file := range []status.Certificate{{Name: files.side + " certificate", Expires: cert}, {Name: files.side + " CA", Expires: ca}} {
			if !file.Expires.IsZero() {
				c.fileExpiries = append(c.fileExpiries, file)
			}
		}
	}
}
