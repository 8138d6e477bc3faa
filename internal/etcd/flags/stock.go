package flags

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/tlsutil"
	"go.etcd.io/etcd/pkg/v3/flags"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
	"go.etcd.io/etcd/server/v3/features"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const featureGates = embed.ServerFeatureGateFlagName

// newFlagSet returns every flag that any supported release had, bound to r.
func newFlagSet(r *Result) *flag.FlagSet {
	fs := flag.NewFlagSet("etcd", flag.ContinueOnError)
	r.Config.AddFlags(fs)
	fs.String("config-file", "", "Path to a YAML file of etcd's settings. With it, etcd's other flags and ETCD_* variables are ignored.")
	fs.StringVar(&r.Config.ClusterState, "initial-cluster-state", embed.ClusterStateFlagNew, "With 'existing', this host joins a cluster but never founds one.")
	fs.BoolVar(&r.EnableV2, "enable-v2", false, "Serve the v2 keys API on the client port.")
	fs.Bool("version", false, "Print the version and exit.")

	for name, old := range legacyFlags {
		switch successor := fs.Lookup(old.successor); {
		case fs.Lookup(name) != nil:
		case old.isBool:
			fs.Bool(name, false, "")
		case successor != nil && isDuration(successor):
			fs.Duration(name, 0, "")
		default:
			fs.String(name, "", "")
		}
	}
	return fs
}

// Usage describes the stock flags that take effect, except those that own replaces.
func Usage(w io.Writer, own *flag.FlagSet) {
	newFlagSet(&Result{Config: embed.NewConfig()}).VisitAll(func(f *flag.Flag) {
		if _, old := legacyFlags[f.Name]; old || own.Lookup(f.Name) != nil {
			return
		}
		fmt.Fprintf(w, "  --%s", f.Name)
		if f.DefValue != "" {
			fmt.Fprintf(w, " (stock default %s)", f.DefValue)
		}
		fmt.Fprintf(w, "\n        %s\n", f.Usage)
	})
}

// apply writes the settings into r.Config.
func (r *Result) apply(fs *flag.FlagSet) error {
	cfg := r.Config
	for _, name := range r.settings.names() {
		s := r.settings[name]
		if err := fs.Set(name, s.value); err != nil {
			return fmt.Errorf("%s: invalid value %.120q: %w", s.origin, s.value, explain(fs.Lookup(name), err))
		}
		cfg.FlagsExplicitlySet[name] = true
	}

	// AddFlags binds none of these to its field.
	cfg.ListenPeerUrls = flags.UniqueURLsFromFlag(fs, "listen-peer-urls")
	cfg.AdvertisePeerUrls = flags.UniqueURLsFromFlag(fs, "initial-advertise-peer-urls")
	cfg.ListenClientUrls = flags.UniqueURLsFromFlag(fs, "listen-client-urls")
	cfg.ListenClientHttpUrls = flags.UniqueURLsFromFlag(fs, "listen-client-http-urls")
	cfg.AdvertiseClientUrls = flags.UniqueURLsFromFlag(fs, "advertise-client-urls")
	cfg.ListenMetricsUrls = flags.UniqueURLsFromFlag(fs, "listen-metrics-urls")
	cfg.DiscoveryCfg.Endpoints = flags.UniqueStringsFromFlag(fs, "discovery-endpoints")
	cfg.CORS = flags.UniqueURLsMapFromFlag(fs, "cors")
	cfg.HostWhitelist = flags.UniqueStringsMapFromFlag(fs, "host-whitelist")
	cfg.ClientTLSInfo.AllowedHostnames = flags.StringsFromFlag(fs, "client-cert-allowed-hostname")
	cfg.PeerTLSInfo.AllowedCNs = flags.StringsFromFlag(fs, "peer-cert-allowed-cn")
	cfg.PeerTLSInfo.AllowedHostnames = flags.StringsFromFlag(fs, "peer-cert-allowed-hostname")
	cfg.CipherSuites = flags.StringsFromFlag(fs, "cipher-suites")
	cfg.MaxConcurrentStreams = flags.Uint32FromFlag(fs, "max-concurrent-streams")
	cfg.LogOutputs = flags.UniqueStringsFromFlag(fs, "log-outputs")

	cfg.WarningUnaryRequestDuration = cmp.Or(cfg.WarningUnaryRequestDuration, embed.DefaultWarningUnaryRequestDuration)
	cfg.SelfSignedCertValidity = cmp.Or(cfg.SelfSignedCertValidity, embed.DefaultSelfSignedCertValidity)
	rafthttp.ConnReadTimeout = max(rafthttp.ConnReadTimeout, rafthttp.DefaultConnReadTimeout)
	rafthttp.ConnWriteTimeout = max(rafthttp.ConnWriteTimeout, rafthttp.DefaultConnWriteTimeout)
	return nil
}

// explain improves on package flag's bare "parse error".
func explain(f *flag.Flag, err error) error {
	switch {
	case err.Error() != "parse error":
		return err
	case isBoolFlag(f):
		return errors.New("expected true or false")
	case isDuration(f):
		return errors.New("expected a duration such as 500ms or 10m")
	}
	return errors.New("expected a whole number")
}

// Check finds what etcd would reject at start. Unlike Config.Validate, it leaves cfg's logger
// unset and opens no log file.
func Check(cfg *Config) error {
	if _, err := zapcore.ParseLevel(cfg.LogLevel); err != nil { // Validate would panic
		return fmt.Errorf("--log-level: %.60q is not debug, info, warn, error, panic or fatal", cfg.LogLevel)
	}
	if !isRetention(cfg.AutoCompactionRetention) {
		return fmt.Errorf("--auto-compaction-retention: %.60q is neither a whole number nor a duration such as 30m", cfg.AutoCompactionRetention)
	}
	if _, err := tlsutil.GetCipherSuites(cfg.CipherSuites); err != nil {
		return fmt.Errorf("--cipher-suites: %w", err)
	}
	if (cfg.ClientTLSInfo.CertFile == "") != (cfg.ClientTLSInfo.KeyFile == "") {
		return errors.New("--cert-file and --key-file go together; give both")
	}
	if (cfg.PeerTLSInfo.CertFile == "") != (cfg.PeerTLSInfo.KeyFile == "") {
		return errors.New("--peer-cert-file and --peer-key-file go together; give both")
	}
	quiet := *cfg
	quiet.LogOutputs, quiet.EnableLogRotation = nil, false
	quiet.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	return quiet.Validate()
}

// ChecksForCorruption reports whether a running cluster is to raise the CORRUPT alarm.
func ChecksForCorruption(cfg *Config) bool {
	return cfg.CorruptCheckTime > 0 || cfg.ServerFeatureGate.Enabled(features.CompactHashCheck)
}

func isRetention(text string) bool {
	if n, err := strconv.Atoi(text); err == nil {
		return n >= 0
	}
	d, err := time.ParseDuration(text)
	return err == nil && d >= 0
}
