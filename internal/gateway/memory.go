package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	memoryFile    = "gateway.json"
	memoryVersion = 1
)

var errNewer = errors.New("a newer release of autoetcd wrote it; run that release, or delete the file")

type memory struct {
	Version int    `json:"version"`
	Name    string `json:"cluster,omitempty"` // the one that was asked for
	membership
}

// recall returns the members that were last seen in the cluster of that name, if any.
func recall(dir, name string) (membership, error) {
	var m memory
	err := readJSON(filepath.Join(dir, memoryFile), &m)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return membership{}, nil
	case m.Version > memoryVersion:
		return membership{}, errNewer
	case err != nil:
		return membership{}, err
	case m.Version != memoryVersion || len(m.Members) > roster.MaxHosts:
		return membership{}, errors.New("it is not a gateway's list of members")
	case name != "" && m.Name != name:
		return membership{}, nil
	}
	return m.membership, nil
}

// recallStock returns the peers that stock etcd's proxy remembered in the same directory.
func recallStock(dir string) []roster.Host {
	var file struct{ PeerURLs []string }
	if readJSON(filepath.Join(dir, "proxy", "cluster"), &file) != nil || len(file.PeerURLs) > roster.MaxHosts {
		return nil
	}
	return hostsOf(file.PeerURLs)
}

func readJSON(path string, into any) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	return json.NewDecoder(io.LimitReader(f, maxDocument)).Decode(into)
}

// remember replaces the file in one step.
func remember(dir, name string, m membership) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, memoryFile)
	f, err := os.OpenFile(path+".part", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(f).Encode(memory{memoryVersion, name, m}), f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("write %s: %w", f.Name(), err)
	}
	return os.Rename(f.Name(), path)
}
