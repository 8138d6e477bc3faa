package proxy

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	requests *prometheus.CounterVec
	handler  http.Handler
}

func newMetrics() *metrics {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "autoetcd_proxy_requests_total", Help: "API requests, by method and status.",
	}, []string{"method", "code"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(requests, collectors.NewGoCollector())
	return &metrics{requests, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
}

func (m *metrics) count(method string, status int) {
	m.requests.WithLabelValues(method, strconv.Itoa(status)).Inc()
}

// serveOther answers whatever is not the API, which needs no token.
func (p *proxy) serveOther(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		http.NotFound(w, r)
	case r.URL.Path == "/livez":
		fmt.Fprintln(w, "ok")
	case r.URL.Path == "/readyz":
		if err := p.readStore(&call{Request: r}); err != nil {
			p.log.Debug("not ready", "reason", err)
			http.Error(w, publicText(err), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	case r.URL.Path == "/metrics":
		p.metrics.handler.ServeHTTP(w, r)
	case r.URL.Path != "/" && strings.HasSuffix(r.URL.Path, "/"):
		http.NotFound(w, r) // no directory is listed
	default:
		p.ui.ServeHTTP(w, r)
	}
}

// health is always 200, as scripts expect.
func (p *proxy) health(c *call) (reply, error) {
	type health struct {
		Netmaster *health `json:"netmaster,omitempty"`
		Status    string  `json:"status"`
		Reason    string  `json:"reason,omitempty"`
		Version   string  `json:"version,omitempty"`
	}
	netmaster := &health{Status: "healthy"}
	var err error
	if netmaster.Version, err = p.netmaster.version(c.Context()); err != nil {
		netmaster = &health{Status: "unhealthy", Reason: err.Error()}
	}
	return reply{http.StatusOK, health{Netmaster: netmaster, Status: netmaster.Status, Version: version}}, nil
}
