package compat

import (
	"path/filepath"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

func TestEtcdutlRestoresASnapshotThatEtcdctlRefuses(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	h, file := c.Hosts[0], filepath.Join(t.TempDir(), "snapshot.db")
	h.Put("key", "value")
	harness.Run(t, "etcdctl", "--endpoints", h.ClientURL(), "snapshot", "save", file).Expect(0)
	h.Stop().Wipe()

	harness.Run(t, "etcdctl", "snapshot", "restore", file).Expect(2, "autoetcd etcdutl snapshot restore")
	harness.Exec(t, harness.Link(t, "etcdctl"), "-w", "json", "snapshot", "status", file).Expect(2, "autoetcd etcdutl snapshot status")
	harness.Run(t, "etcdutl", "snapshot", "status", file, "-w", "json").Expect(0, `"totalKey":1`)
	harness.Exec(t, harness.Link(t, "etcdutl"), "snapshot", "restore", file, "--data-dir", h.Dir, "--name", h.Name,
		"--initial-cluster", h.Name+"="+h.PeerURL(), "--initial-advertise-peer-urls", h.PeerURL()).Expect(0)
	h.Start()
	c.ExpectKey("key", "value")
}

func TestEtcdsToolsFailOnAnUnknownSubcommand(t *testing.T) {
	t.Parallel()
	harness.Run(t, "etcdctl", "member", "evict", "1").Expect(2, "no such subcommand")
	harness.Run(t, "etcdutl", "snapshot", "save", "file").Expect(2, "no such subcommand")
	harness.Run(t, "etcdutl", "nonsense").Expect(1, "unknown command")
	if result := harness.Run(t, "etcdctl", "snapshot", "restore", "file", "--data-dir", t.TempDir()); result.Code == 0 {
		t.Errorf("it succeeded: %s", result.Output)
	}
	for _, help := range [][]string{{"etcdctl"}, {"etcdctl", "member"}, {"etcdctl", "member", "list", "-h"}, {"etcdctl", "help", "member"}, {"etcdutl"}} {
		harness.Run(t, help...).Expect(0, "Usage:")
	}
}
