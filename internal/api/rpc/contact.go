package rpc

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
	contactVersion = 1
	contactFile    = "autoetcd-contact"
	maxContactSize = 64 << 10
)

// Contact says how to reach a member, and what it needs of its host, so that an admin command
// in the same container needs no flags. It holds paths, never secrets. The member keeps it
// in memory, so it needs no writable directory and never outlives the member.
type Contact struct {
	Version int    `json:"version"` // set by PublishContact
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
	// RootCertFile goes with ClientKeyFile. Each of these is there only if the member has it, and the password may be empty.
	RootCertFile     string `json:"root_cert_file"`
	RootPasswordFile string `json:"root_password_file"`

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

func (c *Contact) paths() []*string {
	paths := []*string{
		&c.CertFile, &c.KeyFile, &c.CAFile, &c.ClientCertFile, &c.ClientKeyFile, &c.ClientCAFile, &c.RootCertFile, &c.RootPasswordFile,
		&c.Needs.DataDir, &c.Needs.WALDir, &c.Needs.CADir,
	}
	for i := range c.Needs.KeyPairs {
		pair := &c.Needs.KeyPairs[i]
		paths = append(paths, &pair.CertFile, &pair.KeyFile, &pair.CAFile)
	}
	return paths
}

// PublishContact shows the contact to FindContacts until it is closed or the process ends. Its
// paths may be relative or those of memory files: FindContacts returns paths that the
// finder can open.
func PublishContact(contact Contact) (io.Closer, error) {
	contact.Version, contact.Needs.KeyPairs = contactVersion, slices.Clone(contact.Needs.KeyPairs)
	for _, path := range contact.paths() {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return nil, fmt.Errorf("publish the contact info: %w", err)
		}
		*path = absolute
	}
	data, err := json.Marshal(contact)
	if err != nil {
		return nil, fmt.Errorf("publish the contact info: %w", err)
	}
	if len(data) > maxContactSize {
		return nil, fmt.Errorf("the contact info takes %d bytes, and the limit is %d", len(data), maxContactSize)
	}
	file, err := files.NewMemFile(contactFile, data)
	if err != nil {
		return nil, err
	}
	return file, nil
}
