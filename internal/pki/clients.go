package pki

import (
	"bytes"
	"crypto/x509"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// A client that has gone is expected back for twice its longest absence so far, within these bounds.
	leastPatience, mostPatience = 10 * time.Second, 2 * time.Hour
	maxClients                  = 10_000
)

// Connected notes a client's connection, of any protocol, until closed is called. State.OldClients is true while
// a client with a certificate from an older CA version is connected or expected back, and for the first 10 s with a new version.
func (id *Identity) Connected(chain []*x509.Certificate) (closed func()) {
	c := id.clients.arrive(chain, time.Now())
	return func() { id.clients.depart(c, time.Now()) }
}

// clientWatch notices the clients that would be shut out if only the newest
// CA version were trusted.
type clientWatch struct {
	mu sync.Mutex
	// newest is the client CA; nil while there is one CA version.
	newest *x509.Certificate
	// clients are by their certificate's signature. All are kept, since one may outlive the CA version that it began in.
	clients map[string]*client
	// unknownUntil covers the clients that are not in there.
	unknownUntil time.Time
}

type client struct {
	issuers        [][]byte
	connections    int
	left           time.Time
	longestAbsence time.Duration
}

func (w *clientWatch) follow(a *Authority, now time.Time) {
	newest := a.versions[0][clientSide].cert
	if len(a.versions) == 1 {
		newest = nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !newest.Equal(w.newest) {
		w.newest, w.unknownUntil = newest, now.Add(leastPatience)
	}
}

func (w *clientWatch) arrive(chain []*x509.Certificate, now time.Time) *client {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.clients[string(chain[0].Signature)]
	if c == nil {
		c = &client{left: now}
		for _, cert := range chain {
			c.issuers = append(c.issuers, slices.Clone(cert.RawIssuer))
		}
		w.remember(string(chain[0].Signature), c, now)
	}
	if c.connections++; c.connections == 1 {
		c.longestAbsence = max(c.longestAbsence, now.Sub(c.left))
	}
	return c
}

func (w *clientWatch) remember(signature string, c *client, now time.Time) {
	if w.clients == nil {
		w.clients = map[string]*client{}
	}
	if len(w.clients) >= maxClients {
		maps.DeleteFunc(w.clients, func(_ string, other *client) bool { return !other.isExpected(now) })
	}
	if len(w.clients) < maxClients {
		w.clients[signature] = c
	} else if w.isOld(c) {
		w.unknownUntil = now.Add(mostPatience)
	}
}

func (w *clientWatch) depart(c *client, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c.connections, c.left = c.connections-1, now
}

func (c *client) isExpected(now time.Time) bool {
	return c.connections > 0 || now.Sub(c.left) < min(max(2*c.longestAbsence, leastPatience), mostPatience)
}

// isOld need not check signatures, as the handshake has. A certificate from a
// CA version that this member has yet to get counts as new, by its cross certificate.
func (w *clientWatch) isOld(c *client) bool {
	return w.newest != nil && !slices.ContainsFunc(c.issuers, func(issuer []byte) bool { return bytes.Equal(issuer, w.newest.RawSubject) })
}

func (w *clientWatch) anyOld(now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.newest == nil {
		return false
	}
	for _, c := range w.clients {
		if c.isExpected(now) && w.isOld(c) {
			return true
		}
	}
	return now.Before(w.unknownUntil)
}
