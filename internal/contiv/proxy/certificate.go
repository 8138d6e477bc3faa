package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/autoetcd/autoetcd/internal/contiv/accounts"
)

// certificate is the pair in the files, or the last one that loaded.
type certificate struct {
	options *Options
	keyring *accounts.Keyring
	pair    atomic.Pointer[tls.Certificate]
	loaded  []byte
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.pair.Load(), nil }

func (c *certificate) reload() (changed bool, err error) {
	cert, certErr := os.ReadFile(c.options.certFile)
	key, keyErr := os.ReadFile(c.options.keyFile)
	both := bytes.Join([][]byte{cert, key}, nil)
	if err := errors.Join(certErr, keyErr); err != nil || c.loaded != nil && bytes.Equal(both, c.loaded) {
		return false, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return false, err
	}
	if err := c.keyring.Use(pair.PrivateKey); err != nil {
		return false, err
	}
	c.pair.Store(&pair)
	c.loaded = both
	return true, nil
}

func (p *proxy) followCertificate(ctx context.Context, c *certificate) {
	ticker := time.NewTicker(retryInterval)
	defer ticker.Stop()
	for logged, unsealed := "", false; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		changed, err := c.reload()
		if changed {
			p.log.Info("loaded a new certificate")
		}
		if err != nil && err.Error() != logged {
			logged = err.Error()
			p.log.Warn("the last certificate stays in use", "reason", err)
		}
		if changed || unsealed {
			unsealed = p.store.Reseal(ctx) != nil
		}
	}
}
