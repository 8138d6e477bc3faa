package engine

import (
	"errors"

	"go.etcd.io/etcd/server/v3/embed"
)

// Validate has etcd check its settings and open its log, once for all starts.
func Validate(config *embed.Config) error { return config.Validate() }

// MakeAutoTLS creates the self-signed certificates of --auto-tls and
// --peer-auto-tls now, since the agent port needs them before etcd starts.
func MakeAutoTLS(config *embed.Config) error {
	err := errors.Join(config.ClientSelfCert(), config.PeerSelfCert())
	// etcd refuses to start if it finds these already filled in.
	config.ClientTLSInfo.CipherSuites, config.PeerTLSInfo.CipherSuites = nil, nil
	return err
}
