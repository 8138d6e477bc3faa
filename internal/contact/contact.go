// Package contact lets an admin command find the member in its own container
// without flags. The member holds a card in memory, so it needs no writable
// directory, and a card never outlives its member.
package contact

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"

	"github.com/autoetcd/autoetcd/internal/memfile"
)

const (
	version  = 1
	fileName = "autoetcd-contact"
	maxSize  = 64 << 10
)

// Card says how to reach a member. It holds paths, never secrets.
type Card struct {
	Version int    `json:"version"` // set by Publish
	Cluster string `json:"cluster"`

	// For the agent port.
	Address      string `json:"address"`
	TLS          bool   `json:"tls"`
	SkipHostname bool   `json:"skip_hostname"`
	CertFile     string `json:"cert_file"`
	KeyFile      string `json:"key_file"`
	CAFile       string `json:"ca_file"`

	// For the client port.
	Endpoint       string `json:"endpoint"`
	ClientCertFile string `json:"client_cert_file"`
	ClientKeyFile  string `json:"client_key_file"`
	ClientCAFile   string `json:"client_ca_file"`
}

func (c *Card) paths() []*string {
	return []*string{&c.CertFile, &c.KeyFile, &c.CAFile, &c.ClientCertFile, &c.ClientKeyFile, &c.ClientCAFile}
}

// Publish shows the card to Find until it is closed or the process ends. Its
// paths may be relative or those of memory files: Find returns paths that the
// finder can open.
func Publish(card Card) (io.Closer, error) {
	card.Version = version
	for _, path := range card.paths() {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return nil, fmt.Errorf("publish the contact card: %w", err)
		}
		*path = absolute
	}
	data, err := json.Marshal(card)
	if err != nil {
		return nil, fmt.Errorf("publish the contact card: %w", err)
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("the contact card takes %d bytes, and the limit is %d", len(data), maxSize)
	}
	file, err := memfile.New(fileName, data)
	if err != nil {
		return nil, err
	}
	return file, nil
}
