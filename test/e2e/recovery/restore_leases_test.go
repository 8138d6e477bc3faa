package recovery

import (
	"net/http"
	"os"
	"testing"

	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestADatabaseWithoutItsLeasedKeysOpensInStockAndHere(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.EnableV2)
	h, client := c.Hosts[0], c.Client()
	putUnderNewLease(t, client, "/lock", "held")
	putUnderNewLease(t, client, "/once-leased", "old")
	h.Put("/once-leased", "kept")
	h.V2(http.MethodPut, "/app/session", "dir=true&ttl=600")
	h.V2(http.MethodPut, "/app/session/plain", "value=goes with its directory")
	h.V2(http.MethodPut, "/app/session/timed", "value=x&ttl=600")
	h.V2(http.MethodPut, "/app/session-count", "value=kept")
	highest := h.Get("/lock").Header.GetRevision()
	path := snapshotFileOf(t, h)
	h.Stop().Wipe()

	const hashSize = 32
	info, err := os.Stat(path)
	harness.Must(t, err)
	harness.Must(t, os.Truncate(path, info.Size()-hashSize))
	dropped, revision, err := dbfile.DropLeasedKeys(path)
	if harness.Must(t, err); dropped != 3 || revision <= highest {
		t.Fatalf("%d keys were dropped, which led from revision %d to %d", dropped, highest, revision)
	}
	left, err := dbfile.ReadInventory(path)
	if harness.Must(t, err); len(left.Leased) > 0 {
		t.Errorf("leased keys are left: %x", left.Leased)
	}

	harness.Exec(t, harness.StockEtcdutl(t), "snapshot", "restore", path, "--skip-hash-check", "--data-dir", h.Dir, "--name", h.Name,
		"--initial-advertise-peer-urls", h.PeerURL(), "--initial-cluster", h.Name+"="+h.PeerURL()).Expect(0)
	h.Argv = append([]string{harness.StockEtcd(t)}, h.StockFlags(h)...)
	h.Start()
	c.ExpectKey("/once-leased", "kept")
	if lock := h.Get("/lock"); lock.Count != 0 || lock.Header.GetRevision() != revision {
		t.Errorf("want no lock at revision %d, got %v", revision, lock)
	}
	leases, err := c.Client().Leases(t.Context())
	if harness.Must(t, err); len(leases.Leases) > 0 {
		t.Errorf("leases are left: %v", leases.Leases)
	}

	h.Kill().Argv = nil
	h.Start().Await("serve", harness.Read)
	if app := h.V2(http.MethodGet, "/app?recursive=true", ""); len(app.Node.Nodes) != 1 || app.Node.Nodes[0].Value != "kept" {
		t.Errorf("the v2 tree is %s", app)
	}
}
