package status

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const maxLabelRunes = 300

var states = []string{Waiting, Joining, Healthy, Degraded, NoQuorum, Recovering, Conflict, Damaged, Retired}

// metricsHandler serves etcd's metrics, which are in the default registry, and ours.
func metricsHandler(source Source, errorLog promhttp.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		all := prometheus.Gatherers{prometheus.DefaultGatherer, gaugesOf(source.Status(r.Context()))}
		// One broken collector must not hide the rest during an outage.
		options := promhttp.HandlerOpts{ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError}
		promhttp.HandlerFor(all, options).ServeHTTP(w, r)
	})
}

// gauges are the metrics of one scrape. What is unknown is left out, not zero.
// No label is named cluster, namespace, job or instance: those are the target's.
type gauges struct{ *prometheus.Registry }

func gaugesOf(s Status) gauges {
	g := gauges{prometheus.NewRegistry()}
	g.addCluster(s)
	g.addMembers(s.Members)
	g.addBackup(s.Backup)
	g.addHost(s)
	g.addFiles(s)
	return g
}

// define returns the setter of a new gauge. A series that is set twice keeps
// the later value, so twins cannot fail a scrape.
func (g gauges) define(name, help string, labels ...string) func(value float64, labelValues ...string) {
	vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "autoetcd", Name: name, Help: help}, labels)
	g.MustRegister(vector)
	return func(value float64, labelValues ...string) {
		clean := make([]string, len(labelValues))
		for i, text := range labelValues {
			clean[i] = labelValue(text)
		}
		vector.WithLabelValues(clean...).Set(value)
	}
}

func (g gauges) set(name, help string, value float64) { g.define(name, help)(value) }

func (g gauges) addCluster(s Status) {
	voters, healthy := s.voters()
	g.define("cluster_info", "Always 1. The labels say which cluster this host sees.",
		"cluster_name", "cluster_id", "lineage")(1, s.Cluster, s.ClusterID, s.Lineage)
	g.set("generation", "The cluster's generation, which rises at each recovery or restore.", float64(s.Generation))
	g.set("voters", "Voting members of the cluster.", float64(voters))
	g.set("healthy_voters", "Voting members that are healthy.", float64(healthy))
	g.set("can_lose", "How many more voters can fail before quorum is lost.", float64(s.CanLose))
}

func (g gauges) addMembers(members []Member) {
	who := []string{"member", "address", "id"}
	var (
		info     = g.define("member_info", "Always 1. The labels give the member's role and release.", slices.Concat(who, []string{"role", "version"})...)
		healthy  = g.define("member_healthy", "1 if the member is a ready voter or a spare.", who...)
		problem  = g.define("member_problem", "1 for the cause that has been seen to be wrong with the member, 0 for the others.", slices.Concat(who, []string{"cause"})...)
		lag      = g.define("member_lag_entries", "Log entries that the member is behind the one that has most.", who...)
		revision = g.define("member_revision", "The last revision that the member holds.", who...)
		size     = g.define("member_db_bytes", "The size of the member's database file.", who...)
		inUse    = g.define("member_db_in_use_bytes", "The part of that file that a defrag would keep.", who...)
		quota    = g.define("member_quota_bytes", "The size at which the cluster refuses writes.", who...)
	)
	for _, m := range members {
		info(1, m.Name, m.Address, m.ID, m.Role, m.Version)
		healthy(oneIf(m.Healthy), m.Name, m.Address, m.ID)
		for _, cause := range Causes {
			problem(oneIf(cause == m.Cause), m.Name, m.Address, m.ID, cause)
		}
		if m.Lag != nil {
			lag(float64(*m.Lag), m.Name, m.Address, m.ID)
		}
		if m.Revision > 0 {
			revision(float64(m.Revision), m.Name, m.Address, m.ID)
		}
		if m.DBBytes > 0 {
			size(float64(m.DBBytes), m.Name, m.Address, m.ID)
			inUse(float64(m.DBInUseBytes), m.Name, m.Address, m.ID)
		}
		if m.QuotaBytes > 0 {
			quota(float64(m.QuotaBytes), m.Name, m.Address, m.ID)
		}
	}
}

func (g gauges) addBackup(backup *Backup) {
	if backup != nil {
		g.set("backup_age_seconds", "How long ago the backup last held every write.", backup.AgeSeconds)
		g.set("backup_revision", "The last revision in the backup.", float64(backup.Revision))
		g.set("backup_problem", "1 while the backup's store is unusable or shared, and for an hour after it has lost history.", oneIf(backup.Problem != ""))
	}
}

func (g gauges) addHost(s Status) {
	state := g.define("state", "1 for the state that this member is in, 0 for the others.", "state")
	for _, name := range states {
		state(oneIf(name == s.State), name)
	}
	g.set("paused", "1 while an operator's pause holds back unasked changes.", oneIf(!s.PausedUntil.IsZero()))
	g.set("warnings", "Warnings in this host's status.", float64(len(s.Warnings)))
	g.set("action_failing", "1 while this host retries an action that failed.", oneIf(s.retriesFailedAction()))
}

func (g gauges) addFiles(s Status) {
	expiry := g.define("certificate_expiry_timestamp_seconds", "When a certificate that this host presents or trusts expires.", "certificate", "renews")
	// Of several under one name, the first to expire is set last.
	latestFirst := func(a, b Certificate) int { return b.Expires.Compare(a.Expires) }
	for _, c := range slices.SortedFunc(slices.Values(s.Certificates), latestFirst) {
		expiry(float64(c.Expires.Unix()), c.Name, fmt.Sprint(c.Renews))
	}
	var total int64
	for _, aside := range s.SetAside {
		total += aside.Bytes
	}
	g.set("set_aside_directories", "Data directories that this host has set aside.", float64(len(s.SetAside)))
	g.set("set_aside_bytes", "Their total size.", float64(total))
}

// retriesFailedAction looks at the reason too: a decision keeps its error for
// good, but the reason quotes it only while the action is still due.
func (s Status) retriesFailedAction() bool {
	for _, d := range slices.Backward(s.Decisions) {
		if d.Address == s.Address || d.Address == "" {
			return d.Error != "" && strings.Contains(s.Reason, d.Error)
		}
	}
	return false
}

// labelValue makes any text short, printable and valid UTF-8, as a label must be.
func labelValue(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, fmt.Sprintf("%.*s", maxLabelRunes, text))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
