package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/etcd/dbfile"
	"github.com/autoetcd/autoetcd/internal/etcd/inventory"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// toCluster restores to a file first, so that errors come before the cluster is touched.
func (r *restoration) toCluster(request *requester) error {
	member, err := request.connect()
	if err != nil {
		return err
	}
	if err := r.chooseHistory(r.cmd.Context(), generationOf(member)); err != nil {
		return refused(err.Error())
	}
	dir, err := makeRestoreDir()
	if err != nil {
		return err
	}
	defer files.RemoveScratch(dir)
	path := filepath.Join(dir, "db")
	snapshot, err := r.describe(path)
	if err != nil {
		return err
	}
	restored, err := dbfile.ReadInventory(path)
	if err != nil {
		return err
	}
	snapshot.Auth = restored.AuthEnabled
	request.command.Snapshot = &snapshot
	return request.run(func(shown model.Request) ([]string, error) {
		present, err := presentInventory(request, shown)
		effects, _ := inventory.Compare(present, restored)
		return effects, err
	}, path)
}

func makeRestoreDir() (string, error) {
	dir, err := os.MkdirTemp("", "autoetcd-restore-")
	if err != nil {
		return "", fmt.Errorf("%w; point TMPDIR at a directory with room for the database", err)
	}
	return dir, nil
}

// chooseHistory takes the cluster's own, unless it is to be a clone. own is nil if it is unknown.
func (r *restoration) chooseHistory(ctx context.Context, own *model.Generation) error {
	if !r.clone || r.repo == nil {
		r.target.Newest = own
		return nil
	}
	heads, err := r.repo.Heads(ctx)
	if own != nil && slices.ContainsFunc(heads, func(h model.Head) bool { return h.Generation.Lineage == own.Lineage }) {
		return fmt.Errorf("%s holds this member's own backup, so it is not the one to fill; point --member at the other cluster, or leave out --clone to roll this one back", r.repo)
	}
	return err
}

// generationOf returns nil for a member that knows of no cluster.
func generationOf(s status.Status) *model.Generation {
	g := model.Generation{Lineage: s.Lineage, Number: s.Generation}
	if g.ClusterID.UnmarshalText([]byte(s.ClusterID)) != nil || g.Lineage == "" {
		return nil
	}
	return &g
}

// describe writes the snapshot, and returns what a request says of it.
func (r *restoration) describe(path string) (snapshot model.Snapshot, err error) {
	// This ends before the question, which an interrupt must be able to end.
	ctx, stop := untilSignalled()
	defer stop()
	if snapshot.Revision, err = r.write(ctx, path); err != nil {
		return snapshot, err
	}
	if r.repo != nil {
		if snapshot.Highest, err = r.repo.Highest(ctx); err != nil {
			return snapshot, err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return snapshot, err
	}
	defer file.Close()
	hash := sha256.New()
	snapshot.Size, err = io.Copy(hash, file)
	snapshot.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return snapshot, err
}

// presentInventory asks the member if it has data, and else another host. It returns nil if none has.
func presentInventory(request *requester, shown model.Request) (*inventory.Inventory, error) {
	intact := slices.DeleteFunc(slices.Clone(shown.Shown), func(h model.Holding) bool { return h.Disk != model.Intact })
	if len(intact) == 0 {
		return nil, nil
	}
	var present inventory.Inventory
	err := request.member.client.Inventory(request.cmd.Context(), request.member.address, &present)
	if err != nil {
		err = request.member.client.Inventory(request.cmd.Context(), intact[0].Address, &present)
	}
	if err != nil {
		return nil, fmt.Errorf("%s does not tell its users and leases: %w; ask a host that has data, with --member", intact[0].Address, err)
	}
	return &present, nil
}
