package config

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/autoetcd/autoetcd/internal/etcd/flags"
	"github.com/autoetcd/autoetcd/internal/kube"
	"github.com/autoetcd/autoetcd/internal/roster"
	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

const (
	defaultClientPort = 2379
	defaultPeerPort   = 2380
)

// options are autoetcd's own flags. A flag declared in newOptions has its variable and its help.
type options struct {
	flags *flag.FlagSet
	order []string // for Usage

	peers, address, dataDir, cluster    string
	clientPort, peerPort, maxVoters     int
	insecure, enableV2, compactWhenFull bool
	replaceAfter, recoverAfter          time.Duration
	memoryLimit                         uint64

	daemonSet, statefulSet, witness, node string
	zone, leaderZone                      string
	caDir, caSecret, authFile             string
	serverOnlyTLS                         bool
	certLifetime                          time.Duration
	certNames                             names

	backup, backupKey                                       string
	backupRetention, backupSnapshotEvery, backupVerifyEvery span
}

func newOptions() *options {
	o := &options{flags: flag.NewFlagSet("run", flag.ContinueOnError)}
	declare(o, &o.peers, "peers", "", parseText,
		"the `hosts` of the cluster: [name=][scheme://]host[:peer-port],... or @FILE (default this host alone)")
	declare(o, &o.daemonSet, "kube-daemonset", "", kube.ParseRef,
		"take the hosts from the Nodes that the DaemonSet `namespace/name` selects")
	declare(o, &o.statefulSet, "kube-statefulset", "", kube.ParseRef,
		"take the hosts from the ordinals of the StatefulSet `namespace/name`")
	declare(o, &o.witness, "kube-witness", "", kube.ParseRef,
		"the ConfigMap `namespace/name` that records that the cluster exists (default the workload's name plus -witness)")
	declare(o, &o.node, "kube-node", "", kube.ParseName, "with --kube-statefulset, take the zone from the Node of this `name`")
	declare(o, &o.address, "address", "", parseText,
		"this host's `host[:port]`, to bind and advertise (default the entry of --peers that is local)")
	declare(o, &o.dataDir, "data-dir", "", parseText, "the data `directory` (default NAME.etcd)")
	declare(o, &o.clientPort, "client-port", defaultClientPort, roster.ParsePort, "the `port` for clients")
	declare(o, &o.peerPort, "peer-port", defaultPeerPort, roster.ParsePort,
		"the `port` for peers")
	declare(o, &o.cluster, "cluster", "default", parseClusterName, "the cluster's `name`, the same on every host")
	declare(o, &o.caDir, "ca-dir", "", parseText, "issue this member's certificates from the CAs in this `directory`")
	declare(o, &o.caSecret, "kube-ca-secret", "", kube.ParseRef,
		"issue this member's certificates from the CAs in the Secret `namespace/name`")
	declare(o, &o.certLifetime, "cert-lifetime", 24*time.Hour, parseLifetime, "the `time` for which an issued certificate is valid")
	declare(o, &o.certNames, "cert-names", nil, parseNames, "more host `names` and IPs for issued certificates, comma-separated")
	declare(o, &o.authFile, "auth-file", "", parseText, "turn etcd's auth on, and keep the users that this `file` declares")
	declare(o, &o.serverOnlyTLS, "server-only-tls", false, parseSwitch, "with --ca-dir and declared users, ask clients for no certificate")
	declare(o, &o.insecure, "insecure", false, parseSwitch, "allow plain HTTP beyond loopback")
	declare(o, &o.maxVoters, "max-voters", 5, parseCount, "hosts beyond this `number` wait as spares; no limit when called as etcd")
	declare(o, &o.zone, "zone", "", parseZone, "the `name` of this host's failure domain, over which voters spread (default its Node's zone)")
	declare(o, &o.leaderZone, "leader-zone", "", parseZone, "keep the leader in the zone of this `name` while a healthy voter is there")
	declare(o, &o.replaceAfter, "replace-after", 10*time.Minute, parseDelay,
		"replace an unreachable voter with a spare after this `time`; 0 is never")
	declare(o, &o.recoverAfter, "recover-after", 5*time.Minute, parseDelay,
		"the `time` to wait before rebuilding a lost quorum; 0 is never, and the default when called as etcd")
	declare(o, &o.compactWhenFull, "compact-when-full", true, parseSwitch,
		"near the quota, compact history that the retention would keep; off when called as etcd")
	declare(o, &o.memoryLimit, "memory-limit", 0, parseMemory,
		"the `size` of memory that the member may use, such as 512MiB; 0 is its cgroup's limit, if it has one")
	declare(o, &o.backup, "backup", "", parseText, "back up continuously to this `URL`: file:///dir, or bucket/prefix after s3://, azblob:// or gs://")
	declare(o, &o.backupKey, "backup-key", "", parseText, "encrypt the backup with the age identity in this `file`")
	declare(o, &o.backupRetention, "backup-retention", span(7*day), parsePositiveSpan, "the `time` for which a revision stays restorable")
	declare(o, &o.backupSnapshotEvery, "backup-snapshot-every", span(time.Hour), parsePositiveSpan,
		"the `time` between the backup's snapshots")
	declare(o, &o.backupVerifyEvery, "backup-verify-every", span(day), parseSpan, "the `time` between trial restores; 0 is never")
	declare(o, &o.enableV2, "enable-v2", false, parseSwitch, "serve the v2 keys API on the client port (on when called as etcd)")
	return o
}

func declare[T any](o *options, field *T, name string, initial T, parse func(string) (T, error), usage string) {
	*field = initial
	o.flags.Var(value[T]{field, parse}, name, usage)
	o.order = append(o.order, name)
}

// value is a flag.Value that parse checks.
type value[T any] struct {
	field *T
	parse func(string) (T, error)
}

func (v value[T]) String() string { return fmt.Sprint(*v.field) }

func (v value[T]) Set(text string) (err error) {
	*v.field, err = v.parse(strings.TrimSpace(text))
	return err
}

func (v value[T]) IsBoolFlag() bool {
	_, ok := any(v.field).(*bool)
	return ok
}

// parseText refuses what an unset shell variable leaves: with no --peers, a host creates a cluster of its own.
func parseText(text string) (string, error) {
	switch {
	case text == "":
		return "", errors.New("the value is empty; give one, or leave the flag out")
	case strings.HasPrefix(text, "--"):
		return "", errors.New("the value is missing: another flag follows")
	}
	return text, nil
}

var clusterName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func parseClusterName(text string) (string, error) {
	if !clusterName().MatchString(text) {
		return "", fmt.Errorf("%.80q is not 1 to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit", text)
	}
	return text, nil
}

// parseZone ignores letter case, so that Rack-1 and rack-1 do not pass for two zones.
func parseZone(text string) (string, error) {
	name, err := parseClusterName(text)
	return strings.ToLower(name), err
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "1", "yes", "on":
		return true, nil
	case "false", "f", "0", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.60q is neither true nor false", text)
}

// normalizeSwitch turns yes, on and the like into true or false, and leaves other text alone.
func normalizeSwitch(text string) string {
	if on, err := parseSwitch(text); err == nil {
		return strconv.FormatBool(on)
	}
	return text
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%.60q is not a whole number of 1 or more", text)
	}
	return n, nil
}

// minMemory is about what an idle member needs. Less is most likely a number without its unit.
const minMemory = 64 << 20

func parseMemory(text string) (uint64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size != 0 && size < minMemory || size > math.MaxInt64 {
		return 0, fmt.Errorf("%.60q is not 0 or a size of %s or more, such as 512MiB or 2GB", text, humanize.IBytes(minMemory))
	}
	return size, nil
}

func parseDelay(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%.60q is not 0 or a duration such as 90s or 10m", text)
	}
	return d, nil
}

func (o *options) isSet(name string) bool { return isSet(o.flags, name) }

func isSet(set *flag.FlagSet, name string) (found bool) {
	set.Visit(func(f *flag.Flag) { found = found || f.Name == name })
	return found
}

// ReadVariables sets each flag --some-name that is still unset from AUTOETCD_SOME_NAME.
// Every command uses it. It returns the AUTOETCD_* variables that match no flag.
func ReadVariables(set *flag.FlagSet, environ []string) (unknown []string, err error) {
	known, unknown := flags.Variables("AUTOETCD", set, environ)
	for _, v := range known {
		if isSet(set, v.Flag) {
			continue
		}
		if value, ok := set.Lookup(v.Flag).Value.(interface{ IsBoolFlag() bool }); ok && value.IsBoolFlag() {
			v.Value = normalizeSwitch(v.Value)
		}
		if err := set.Set(v.Flag, v.Value); err != nil {
			return nil, fmt.Errorf("%s: %w", v.Name, err)
		}
	}
	return unknown, nil
}

func (l *loader) readVariables(environ []string) error {
	unknown, err := ReadVariables(l.own.flags, environ)
	if err != nil {
		return usagef("%w", err)
	}
	for _, name := range unknown {
		l.warnf("%s is ignored: autoetcd has no such setting", name)
	}
	return nil
}

// Flags lists autoetcd's own flags, in the order of their declaration.
func Flags() (flags []*flag.Flag) {
	o := newOptions()
	for _, name := range o.order {
		flags = append(flags, o.flags.Lookup(name))
	}
	return flags
}

// Usage describes autoetcd's flags and, with all, etcd's too.
func Usage(w io.Writer, all bool) {
	fmt.Fprintln(w, "Flags (each --some-name is also the variable AUTOETCD_SOME_NAME):")
	for _, f := range Flags() {
		argument, usage := flag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "false" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  %s\n        %s\n", strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(argument)), usage)
	}
	if !all {
		fmt.Fprintln(w, "\nStock etcd's flags, its ETCD_* variables and --config-file work too.")
		return
	}
	fmt.Fprintln(w, "\nStock etcd's flags (each --some-name is also the variable ETCD_SOME_NAME):")
	flags.Usage(w, newOptions().flags)
}
