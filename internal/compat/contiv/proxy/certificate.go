package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/accounts"
	"github.com/autoetcd/autoetcd/internal/sys/files"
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
	pair, err := tls.X509KeyPair(files.DecodeText(cert), files.DecodeText(key))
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

// resealInterval is how often a proxy that has had several keys looks at the stored
// secrets. A restore or another replica can put them back under an earlier key.
const resealInterval = 3 * time.Second

// followCertificate looks once more after ctx has ended: people replace the files
// and restart at once, and only this process still has the old key.
func (p *proxy) followCertificate(ctx context.Context, c *certificate) {
	ticker := time.NewTicker(retryInterval)
	defer ticker.Stop()
	var resealed time.Time
	var loadProblem, sealProblem string
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			last = true
		}
		changed, err := c.reload()
		p.warnOnce(&loadProblem, "the last certificate stays in use", err)
		if changed {
			p.log.Info("loaded a new certificate")
		}
		if c.keyring.Changed() && (changed || last || sealProblem != "" || time.Since(resealed) > resealInterval) {
			err := p.store.Reseal(context.WithoutCancel(ctx))
			p.warnOnce(&sealProblem, "the stored secrets may still need the old TLS key; keep this proxy running, or keep that key", err)
			resealed = time.Now()
		}
	}
}

func (p *proxy) warnOnce(last *string, message string, err error) {
	if err == nil {
		*last = ""
	} else if err.Error() != *last {
		*last = err.Error()
		p.log.Warn(message, "reason", err)
	}
}
