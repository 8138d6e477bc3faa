package engine

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// etcdsMetrics are three of etcd's own, which show Raft's traffic and the WAL's syncs at no cost to either.
var etcdsMetrics = sync.OnceValue(func() (m struct {
	sent, received *prometheus.CounterVec
	syncs          prometheus.Histogram
},
) {
	m.sent = existing(prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "etcd_network_peer_sent_bytes_total", Help: "The total number of bytes sent to peers.",
	}, []string{"To"}))
	m.received = existing(prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "etcd_network_peer_received_bytes_total", Help: "The total number of bytes received from peers.",
	}, []string{"From"}))
	m.syncs = existing(prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "etcd_disk_wal_fsync_duration_seconds", Help: "The latency distributions of fsync called by WAL.",
	}))
	return m
})

// existing returns the registered metric that a twin describes. Every engine test fails if etcd has changed it.
func existing[T prometheus.Collector](twin T) T {
	taken, _ := errors.AsType[prometheus.AlreadyRegisteredError](prometheus.Register(twin))
	return taken.ExistingCollector.(T)
}

func read(metric prometheus.Metric) *dto.Metric {
	value := &dto.Metric{}
	_ = metric.Write(value) // these kinds never fail
	return value
}
