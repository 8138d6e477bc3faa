//go:build system && linux

package system

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func readProjectFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	harness.Must(t, err)
	return string(text)
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// dashboardQueries returns each panel's PromQL, with a value in place of Grafana's own variables.
func dashboardQueries(t *testing.T) []string {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Must(t, json.Unmarshal([]byte(readProjectFile(t, "deploy/monitoring/dashboard.json")), &dashboard))
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no query")
	}
	return queries
}

func TestEachAlertIsTestedAndExplained(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(harness.Root(t), "deploy", "monitoring")
	harness.Exec(t, "promtool", "check", "rules", "--lint-fatal", filepath.Join(dir, "alerts.yaml")).Expect(0)
	harness.Exec(t, "promtool", "test", "rules", filepath.Join(dir, "alerts_test.yaml")).Expect(0)

	rules, cases := readProjectFile(t, "deploy/monitoring/alerts.yaml"), readProjectFile(t, "deploy/monitoring/alerts_test.yaml")
	manual := readProjectFile(t, "docs/monitoring.md")
	for _, alert := range captures(`- alert: (\w+)`, rules) {
		harness.Mentions(t, rules, "docs/monitoring.md#"+alert+"\n")
		harness.Mentions(t, manual, "### "+alert+"\n")
		harness.Mentions(t, cases, alert)
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	var rules []map[string]string
	for _, query := range dashboardQueries(t) {
		rules = append(rules, map[string]string{"record": "panel", "expr": query})
	}
	file, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	harness.Must(t, err)
	harness.Exec(t, "promtool", "check", "rules", "--lint=none", harness.WriteFile(t, filepath.Join(t.TempDir(), "rules.yaml"), string(file))).Expect(0)
}

func TestAlertsAndDashboardUseOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	ca := filepath.Join(t.TempDir(), "ca")
	harness.Run(t, "pki", "init", "--ca-dir", ca).Expect(0)
	c := harness.NewCluster(t, 3, "--ca-dir", ca, "--backup", "file://"+t.TempDir())
	for _, h := range c.Hosts {
		h.Flags = append(h.Flags, "--listen-client-urls", h.ClientURL(), "--advertise-client-urls", h.ClientURL())
	}
	c.Start()
	c.AwaitHealthy()
	h := c.Leader()
	h.Put("key", "value")

	queries := readProjectFile(t, "deploy/monitoring/alerts.yaml") + strings.Join(dashboardQueries(t), "\n")
	names := captures(`\b((?:autoetcd|etcd|process|go|grpc_server)_\w+)`, queries)
	harness.Eventually(t, "every metric", func() error {
		_, metrics, err := harness.Fetch(h.StatusURL() + "/metrics")
		for _, name := range names {
			if !strings.Contains(metrics, "\n"+name+" ") && !strings.Contains(metrics, "\n"+name+"{") {
				err = errors.Join(err, fmt.Errorf("there is no %s", name))
			}
		}
		return err
	})
}
