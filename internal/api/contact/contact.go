// Package contact lets an admin command find the member in its own container
// without flags. The member holds a card in memory, so it needs no writable
// directory, and a card never outlives its member.
package contact

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	version  = 1
	fileName = "autoetcd-contact"
	maxSize  = 64 << 10
)

// Card says how to reach a member, and what it needs of its host. It holds paths, never secrets.
type Card struct {
	Version int    `json:"version"` // set by Publish
	Cluster string `json:"cluster"`

	// For the agent, on the peer port.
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

	Needs Needs `json:"needs"`
}

// Needs are the settings against which a host is checked.
type Needs struct {
	Listeners []Listener `json:"listeners"`

	DataDir string `json:"data_dir"`
	WALDir  string `json:"wal_dir"` // "" unless the log has a directory of its own
	Quota   int64  `json:"quota"`   // 0 is etcd's default, and below that there is none

	Heartbeat time.Duration `json:"heartbeat"`
	Election  time.Duration `json:"election"`

	CADir    string `json:"ca_dir"`
	CASecret string `json:"ca_secret"` // NAMESPACE/NAME
	// IssuesPeer means that the peer CA guards the peer port.
	IssuesPeer bool `json:"issues_peer"`
	// KeyPairs are the user's own.
	KeyPairs []KeyPair `json:"key_pairs"`
}

// Listener is a TCP address that the member binds.
type Listener struct {
	Role    string `json:"role"` // client, peer or status
	Address string `json:"address"`
	// Optional means that the member starts without it.
	Optional bool `json:"optional,omitempty"`
}

// KeyPair is a certificate's files, and the hosts that it must name.
type KeyPair struct {
	CertFile string   `json:"cert_file"`
	KeyFile  string   `json:"key_file"`
	CAFile   string   `json:"ca_file"`
	Hosts    []string `json:"hosts"`
}

func (c *Card) paths() []*string {
	paths := []*string{
		&c.CertFile, &c.KeyFile, &c.CAFile, &c.ClientCertFile, &c.ClientKeyFile, &c.ClientCAFile,
		&c.Needs.DataDir, &c.Needs.WALDir, &c.Needs.CADir,
	}
	for i := range c.Needs.KeyPairs {
		pair := &c.Needs.KeyPairs[i]
		paths = append(paths, &pair.CertFile, &pair.KeyFile, &pair.CAFile)
	}
	return paths
}

// Publish shows the card to Find until it is closed or the process ends. Its
// paths may be relative or those of memory files: Find returns paths that the
// finder can open.
func Publish(card Card) (io.Closer, error) {
	card.Version, card.Needs.KeyPairs = version, slices.Clone(card.Needs.KeyPairs)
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
	file, err := files.NewMemFile(fileName, data)
	if err != nil {
		return nil, err
	}
	return file, nil
}
