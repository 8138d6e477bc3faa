package status

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var states = []string{Waiting, Joining, Healthy, Degraded, NoQuorum, Recovering, Conflict, Damaged, Retired}

// metricsHandler serves etcd's metrics, which are in the default registry, and ours.
func metricsHandler(source Source, errorLog promhttp.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		all := prometheus.Gatherers{prometheus.DefaultGatherer, gauges(source.Status(r.Context()))}
		// One broken collector must not hide the rest during an outage.
		options := promhttp.HandlerOpts{ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError}
		promhttp.HandlerFor(all, options).ServeHTTP(w, r)
	})
}

func gauges(s Status) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	add := func(name, help string, labels prometheus.Labels, value float64) {
		options := prometheus.GaugeOpts{Namespace: "autoetcd", Name: name, Help: help, ConstLabels: labels}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return value }))
	}
	for _, state := range states {
		value := 0.0
		if state == s.State {
			value = 1
		}
		add("state", "1 for the state that this member is in, 0 for the others.", prometheus.Labels{"state": state}, value)
	}
	voters, healthy := s.voters()
	add("generation", "The cluster's generation, which rises at each recovery or restore.", nil, float64(s.Generation))
	add("voters", "Voting members of the cluster.", nil, float64(voters))
	add("healthy_voters", "Voting members that are healthy.", nil, float64(healthy))
	add("can_lose", "How many more voters can fail before quorum is lost.", nil, float64(s.CanLose))
	return registry
}
