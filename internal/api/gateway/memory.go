package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/roster"
	"github.com/autoetcd/autoetcd/internal/sys/files"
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

func remember(dir, name string, m membership) error {
	text, err := json.Marshal(memory{memoryVersion, name, m})
	if err := errors.Join(err, files.MakeDir(dir)); err != nil {
		return err
	}
	return files.WriteFile(filepath.Join(dir, memoryFile), bytes.NewReader(append(text, '\n')))
}
