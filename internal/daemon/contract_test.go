package daemon

import (
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/autoetcd/autoetcd/internal/config"
	"github.com/autoetcd/autoetcd/test/contract"
	"github.com/autoetcd/autoetcd/test/harness"
)

func TestTheRealPartsKeepTheContract(t *testing.T) {
	contract.Run(t, func(t *testing.T) contract.Lab { return lab{t, t.TempDir()} })
}

type lab struct {
	t     *testing.T
	store string
}

func (l lab) Add(name string) contract.Host {
	t, port := l.t, harness.Ports(l.t, 3)
	// The long election timeout is the time that a busy machine has for each change.
	cfg, err := config.Load(config.Run, []string{
		"--name", name, "--data-dir", t.TempDir(), "--client-port", strconv.Itoa(port), "--peer-port", strconv.Itoa(port + 1),
		"--backup", "file://" + l.store, "--log-level=fatal", "--unsafe-no-fsync", "--election-timeout=5000",
	}, nil)
	harness.Must(t, err)
	d, err := newDaemon(cfg, slog.New(slog.DiscardHandler))
	harness.Must(t, err)
	var resources held
	t.Cleanup(resources.release)
	harness.Must(t, d.open(t.Context(), &resources))
	return contract.Host{
		Parts: d.parts(), Name: name, Address: cfg.Address, PeerURLs: cfg.PeerURLs, SwitchOff: resources.release,
		DeleteFiles: func() { harness.Must(t, os.RemoveAll(filepath.Join(cfg.DataDir, "member"))) },
	}
}

func (lab) Progress() {}

func (l lab) BreakStore() {
	harness.Must(l.t, os.RemoveAll(l.store))
	harness.WriteFile(l.t, l.store, "not a directory")
}
