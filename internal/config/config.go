// Package config turns a member's command line and environment into one checked value.
// It reads the files that they name and writes nothing.
package config

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/pkg/v3/netutil"

	"github.com/autoetcd/autoetcd/internal/etcd/flags"
	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/roster"
	"github.com/autoetcd/autoetcd/internal/users"
)

// Mode is the name under which a member was started, which selects its defaults.
type Mode int

// The modes.
const (
	Run   Mode = iota // autoetcd run
	Stock             // called as etcd
)

func (m Mode) String() string {
	if m == Stock {
		return "etcd"
	}
	return "run"
}

// Requests that Load reports as errors, since nothing is to be run.
var (
	ErrHelp    = flags.ErrHelp
	ErrVersion = flags.ErrVersion
)

// A UsageError is a mistake in the options themselves, which would be one on any machine.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

func usagef(format string, args ...any) error { return &UsageError{fmt.Errorf(format, args...)} }

// Member is the configuration of one member.
type Member struct {
	Mode    Mode
	Cluster string
	Name    string // the roster's name for this host, else --name, else ""
	Address string // the canonical host:peer-port by which others reach this host

	// The advertised URLs. PeerURLs[0] is always scheme://Address.
	PeerURLs, ClientURLs []string

	// Advertised is PeerURLs, unless those are a guess that must not overrule the membership.
	Advertised []string

	DataDir, WALDir string // WALDir is "" unless the log has a directory of its own

	Roster roster.Source // if it lists this host, it does so under exactly Address
	// RosterIsInitial means that it is --initial-cluster, or stands in for that.
	RosterIsInitial bool
	// Discovers means that Roster is yet to come from Discover.
	Discovers bool
	JoinOnly  bool   // never found a cluster
	Token     string // a hash of --initial-cluster-token, or "" if that is not given

	KubeWitness string // NAMESPACE/NAME of a ConfigMap, or ""

	// IssuePeer and IssueClient mark the sides whose certificates the member issues to itself,
	// from the CAs in CADir or KubeCASecret. Their URLs are https, but Etcd names no files for them.
	IssuePeer, IssueClient bool
	CADir, KubeCASecret    string
	CertLifetime           time.Duration
	CertNames              []string // host names and IPs, beyond those of the URLs

	// ServerOnlyTLS means that with IssueClient, clients need no certificate of their own.
	ServerOnlyTLS bool

	Users users.Settings

	Backup, BackupKey   string // a store's URL and a file's path, or ""
	BackupRetention     time.Duration
	BackupSnapshotEvery time.Duration
	BackupVerifyEvery   time.Duration // 0 is never

	Zone, LeaderZone string // in lower case, or ""

	MaxVoters                  int
	ReplaceAfter, RecoverAfter time.Duration // 0 is never
	CompactWhenFull            bool
	MemoryLimit                uint64 // in bytes; 0 is the cgroup's
	KeepsAlarms                bool   // called as etcd, with a corruption check of etcd's turned on
	EnableV2                   bool
	LogJSON                    bool // --log-format=json was asked for

	StatusURLs []url.URL // to listen on
	// DefaultStatus means that nobody chose StatusURLs: this is `run`, whose status is open
	// to all who reach the host. A member then starts even if it cannot bind them.
	DefaultStatus bool

	Etcd     *flags.Config // complete, but with no logger yet
	Warnings []string
}

// surroundings are the facts about this machine that Load depends on.
type surroundings struct {
	roster.Machine
	hostname    string
	defaultHost string // the IP on the default route, or ""
	hostsFile   string // its path
	discovered  string // what discovery gave in place of --initial-cluster, or ""
	nodeIPs     func(ctx context.Context, daemonSet string) ([]netip.Addr, error)
}

// Load reads a member's arguments (without the program and command names) and environment.
// Its error is ErrHelp, ErrVersion, a *UsageError, or a fault of this machine or its files.
func Load(mode Mode, args, environ []string) (*Member, error) {
	return loadHere(mode, args, environ, "")
}

// Discover is Load again, with the roster from stock etcd's discovery. It may wait for the other hosts.
func (m *Member) Discover(args, environ []string) (*Member, error) {
	discovered, err := flags.Discover(*m.Etcd)
	if err != nil {
		return nil, err
	}
	return loadHere(m.Mode, args, environ, discovered)
}

func loadHere(mode Mode, args, environ []string, discovered string) (*Member, error) {
	machine, err := roster.ThisMachine()
	if err != nil {
		return nil, err
	}
	here := surroundings{Machine: machine, hostsFile: "/etc/hosts", nodeIPs: kube.NodeIPs, discovered: discovered}
	// Both are only hints, and a machine may well have no default route.
	here.hostname, _ = os.Hostname()
	here.defaultHost, _ = netutil.GetDefaultHost()
	return load(mode, args, environ, here)
}

// A loader fills in a Member, step by step.
type loader struct {
	*Member
	here  surroundings
	own   *options
	stock *flags.Result

	peer, client side
	listed       listing
	places       map[string]roster.Place // by host
}

func load(mode Mode, args, environ []string, here surroundings) (*Member, error) {
	own := newOptions()
	stock, err := flags.Parse(own.flags, args, environ)
	if errors.Is(err, ErrHelp) || errors.Is(err, ErrVersion) {
		return nil, err
	} else if err != nil {
		return nil, blame(err)
	}

	l := &loader{here: here, own: own, stock: stock, Member: &Member{Mode: mode, Etcd: stock.Config, Warnings: stock.Warnings}}
	if err := l.readVariables(environ); err != nil {
		return nil, err
	}
	for _, step := range []func() error{
		l.checkProxy, l.fillDirs, l.readDiscovery, l.readCA, l.readSides, l.readRoster, l.findSelf, l.fillPeerURLs, l.fillClientURLs, l.fillOwnPorts,
		l.checkPorts, l.checkExposure, l.followRoster, l.fillBackup, l.fillSettings,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if err := l.fillUsers(environ); err != nil {
		return nil, err
	}
	l.warnOfLonePod(environ)
	return l.Member, nil
}

// blame makes err a usage error, unless it is about a file that cannot be read.
func blame(err error) error {
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	}
	return &UsageError{err}
}

func (l *loader) warnf(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

func (l *loader) fillDirs() error {
	ours, stocks := l.own.dataDir, l.Etcd.Dir
	l.DataDir, l.WALDir = cmp.Or(ours, stocks), l.Etcd.WalDir
	switch {
	case l.DataDir == "":
		l.DataDir = l.Etcd.Name + ".etcd"
		l.warnf("no --data-dir is given, so the data goes in %s under the working directory", l.DataDir)
	case stocks == "" || filepath.Clean(l.DataDir) == filepath.Clean(stocks):
	case l.Mode == Stock && l.stock.File != "":
		// Stock etcd obeyed the file, so that is where the data is.
		l.DataDir = stocks
		l.warnf("--data-dir %s is ignored: %s says %s", ours, l.stock.File, stocks)
	default:
		l.warnf("--data-dir %s overrides %s from %s", ours, stocks, cmp.Or(l.stock.File, "ETCD_DATA_DIR"))
	}
	l.Etcd.Dir = l.DataDir
	return nil
}

func (l *loader) fillSettings() error {
	l.Cluster, l.MaxVoters, l.MemoryLimit = l.own.cluster, l.own.maxVoters, l.own.memoryLimit
	l.ReplaceAfter, l.RecoverAfter, l.CompactWhenFull = l.own.replaceAfter, l.own.recoverAfter, l.own.compactWhenFull
	l.Zone, l.LeaderZone = l.own.zone, l.own.leaderZone
	// Whoever calls this as etcd chose an image, not its automation, so no default may lose anything.
	if l.Mode == Stock && !l.own.isSet("recover-after") {
		l.RecoverAfter = 0
	}
	if l.Mode == Stock && !l.own.isSet("compact-when-full") {
		l.CompactWhenFull = false
	}
	if l.Mode == Stock && !l.own.isSet("max-voters") {
		l.MaxVoters = roster.MaxHosts
	}
	l.KeepsAlarms = l.Mode == Stock && flags.ChecksForCorruption(l.Etcd)
	if l.Mode == Run && l.Etcd.ForceNewCluster {
		return usagef("--force-new-cluster is refused: it can drop acknowledged writes, and does so at every start; to rebuild a lost quorum, run `autoetcd recover`")
	} else if l.Etcd.ForceNewCluster {
		l.warnf("--force-new-cluster removes every other member at each start; take it out now")
	}
	l.JoinOnly = l.Etcd.ClusterState == "existing"
	if l.stock.IsSet("initial-cluster-token") && l.Etcd.InitialClusterToken != "" {
		l.Token = fmt.Sprintf("%.8x", sha256.Sum256([]byte(l.Etcd.InitialClusterToken)))
	}

	switch {
	case l.own.isSet("enable-v2"):
		l.EnableV2 = l.own.enableV2
	case l.stock.IsSet("enable-v2"):
		l.EnableV2 = l.stock.EnableV2
	default:
		l.EnableV2 = l.Mode == Stock
	}

	l.LogJSON = l.stock.IsSet("log-format") && l.Etcd.LogFormat == "json"
	if l.Mode == Run && !l.stock.IsSet("log-level") {
		l.Etcd.LogLevel = "error"
	}
	if l.Mode == Run && !l.stock.IsSet("auto-compaction-retention") && l.Etcd.AutoCompactionMode == "periodic" {
		l.Etcd.AutoCompactionRetention = "1h"
	}

	l.Etcd.Name = cmp.Or(l.Name, l.Etcd.Name)
	l.Etcd.InitialCluster = l.Etcd.InitialClusterFromName(l.Etcd.Name)
	checked := *l.Etcd
	checked.DNSCluster, checked.DiscoveryCfg.Token, checked.DiscoveryCfg.Endpoints = "", "", nil
	if !l.Discovers {
		*l.Etcd = checked
	}
	if err := flags.Check(&checked); err != nil {
		return &UsageError{err}
	}
	return nil
}
