package flags

import (
	"fmt"
	"strconv"
	"strings"
)

// A legacy says what becomes of a flag that etcd has dropped, or that autoetcd cannot honour.
// At most one of successor, gate, ignored and refused is set.
type legacy struct {
	isBool    bool
	successor string // the flag that takes its value
	whenTrue  string // the value that a switch gives its successor, if not its own
	gate      string // the feature gate that takes its value
	ignored   string // why it is harmless
	refused   string // why it cannot be had, unless it is switched off
}

const noReadOnly = "the gateway does not read requests, so it cannot be read-only; use on or off, and limit clients with etcd's auth"

var legacyFlags = func() map[string]legacy {
	all := map[string]legacy{
		"ca-file":      {successor: "trusted-ca-file"},
		"peer-ca-file": {successor: "peer-trusted-ca-file"},
		"log-output":   {successor: "log-outputs"},
		"debug":        {successor: "log-level", isBool: true, whenTrue: "debug"},

		"experimental-compact-hash-check-enabled":        {gate: "CompactHashCheck", isBool: true},
		"experimental-enable-lease-checkpoint":           {gate: "LeaseCheckpoint", isBool: true},
		"experimental-enable-lease-checkpoint-persist":   {gate: "LeaseCheckpointPersist", isBool: true},
		"experimental-initial-corrupt-check":             {gate: "InitialCorruptCheck", isBool: true},
		"experimental-stop-grpc-service-on-defrag":       {gate: "StopGRPCServiceOnDefrag", isBool: true},
		"experimental-txn-mode-write-with-shared-buffer": {gate: "TxnModeWriteWithSharedBuffer", isBool: true},

		"log-package-levels":              {ignored: "etcd has one log level now; use --log-level"},
		"v2-deprecation":                  {ignored: "etcd enforces its default"},
		"next-cluster-version-compatible": {ignored: "it served only downgrades to etcd 3.4", isBool: true},

		"experimental-enable-v2v3": {refused: "--enable-v2 serves the v2 API from another layout of keys; " +
			"remove it, and copy the old etcd's tree with `autoetcd import-v2`"},
		"proxy":     {refused: noReadOnly},
		"discovery": {},
	}
	add := func(prefix, names string, fate func(name string) legacy) {
		for name := range strings.FieldsSeq(names) {
			all[prefix+name] = fate(name)
		}
	}
	add("experimental-", `backend-bbolt-freelist-type bootstrap-defrag-threshold-megabytes compact-hash-check-time
		compaction-batch-limit compaction-sleep-interval corrupt-check-time distributed-tracing-address
		distributed-tracing-instance-id distributed-tracing-sampling-rate distributed-tracing-service-name
		downgrade-check-time snapshot-catchup-entries warning-apply-duration warning-unary-request-duration
		watch-progress-notify-interval`,
		func(name string) legacy { return legacy{successor: name} })
	add("experimental-", "enable-distributed-tracing memory-mlock peer-skip-client-san-verification",
		func(name string) legacy { return legacy{successor: name, isBool: true} })
	add("proxy-", "dial-timeout failure-wait read-timeout refresh-interval write-timeout",
		func(string) legacy { return legacy{ignored: "the gateway has timings of its own"} })
	add("discovery-", "fallback proxy", func(string) legacy { return legacy{ignored: "it served only v2 discovery"} })
	add("", `cluster-active-size cluster-remove-delay cluster-sync-interval config force max-result-buffer
		max-retry-attempts peer-election-timeout peer-heartbeat-interval retry-interval snapshot v vv`,
		func(string) legacy { return legacy{ignored: "stock etcd ignores it too", isBool: true} })
	return all
}()

// modernize replaces each legacy setting with what it means today.
func (r *Result) modernize() error {
	for _, name := range r.settings.names() {
		old, ok := legacyFlags[name]
		if !ok {
			continue
		}
		s := r.settings[name]
		delete(r.settings, name)
		if err := r.modernizeOne(name, old, s); err != nil {
			return fmt.Errorf("%s: %w", s.origin, err)
		}
	}
	if s := r.settings["logger"]; s.value == "capnslog" {
		r.warnf("%s is ignored: etcd logs only through zap now", s.origin)
		delete(r.settings, "logger")
	}
	return nil
}

func (r *Result) modernizeOne(name string, old legacy, s setting) error {
	if old.ignored != "" {
		r.warnf("%s is ignored: %s", s.origin, old.ignored)
		return nil
	}
	if old.isBool {
		on, err := strconv.ParseBool(s.value)
		if err != nil {
			return fmt.Errorf("%.60q is neither true nor false", s.value)
		}
		s.value = strconv.FormatBool(on)
	}
	switch name {
	case "proxy":
		return r.setProxy(old, s)
	case "discovery":
		r.V2Discovery = s.origin
		return nil
	}
	off := s.value == "false"

	switch {
	case off && (old.refused != "" || old.whenTrue != ""):
		return nil
	case old.refused != "":
		return fmt.Errorf("refused: %s", old.refused)
	case old.gate != "":
		return r.setGate(old.gate, s)
	case old.whenTrue != "":
		s.value = old.whenTrue
	}
	if current, ok := r.settings[old.successor]; ok && current.value != s.value {
		return fmt.Errorf("it is the old spelling of %s, which says otherwise; remove one of them", current.origin)
	}
	r.settings[old.successor] = s
	r.warnf("%s is an old spelling; it is taken as --%s=%s", s.origin, old.successor, s.value)
	return nil
}

func (r *Result) setProxy(old legacy, s setting) error {
	switch strings.ToLower(s.value) {
	case "on", "true": // YAML reads a bare on as true
		r.Proxy = true
	case "off", "false":
	case "readonly":
		return fmt.Errorf("refused: %s", old.refused)
	default:
		return fmt.Errorf("%.60q is neither on nor off", s.value)
	}
	return nil
}

func (r *Result) setGate(gate string, s setting) error {
	gates, ok := r.settings[featureGates]
	if !ok {
		gates.origin = s.origin
	}
	for pair := range strings.SplitSeq(gates.value, ",") {
		name, value, _ := strings.Cut(pair, "=")
		if strings.TrimSpace(name) == gate && isTrue(value) != isTrue(s.value) {
			return fmt.Errorf("it is the old spelling of %s in %s, which says otherwise; remove one of them", gate, gates.origin)
		}
	}
	gates.value += "," + gate + "=" + s.value // etcd skips an empty first item
	r.settings[featureGates] = gates
	r.warnf("%s is an old spelling; it is taken as --%s=%s=%s", s.origin, featureGates, gate, s.value)
	return nil
}

func isTrue(text string) bool {
	on, _ := strconv.ParseBool(strings.TrimSpace(text))
	return on
}
