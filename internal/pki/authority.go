// Package pki keeps a cluster's certificate authorities, and issues from them.
//
// There are two CAs, one for clients and one for peers, so that a client's
// certificate does not open the peer port. Such a pair is a
// CA version. Each new CA is also signed by its predecessor, and every leaf carries
// those cross certificates, so it verifies under old trust as well as new.
package pki

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Files holds contents by file name, as in a directory or a Secret.
type Files map[string][]byte

// A side is one of the two halves of a CA version.
type side int

const (
	clientSide side = iota
	peerSide
)

var sides = [...]side{clientSide, peerSide}

func (s side) String() string   { return [...]string{"client", "peer"}[s] }
func (s side) certFile() string { return [...]string{"ca.crt", "peer-ca.crt"}[s] }
func (s side) keyFile() string  { return [...]string{"ca.key", "peer-ca.key"}[s] }

var caFiles = []string{clientSide.keyFile(), peerSide.keyFile(), clientSide.certFile(), peerSide.certFile()}

// A ca is one side of one CA version.
type ca struct {
	cert    *x509.Certificate
	key     crypto.Signer       // needed only in the newest CA version
	cross   *x509.Certificate   // cert as signed by its predecessor, if any
	parents []*x509.Certificate // the rest of a user's own chain; members never trust it
}

type caVersion [len(sides)]*ca

// name is a short fingerprint of both CAs.
func (e caVersion) name() string {
	sum := sha256.Sum256(slices.Concat(e[clientSide].cert.RawSubjectPublicKeyInfo, e[peerSide].cert.RawSubjectPublicKeyInfo))
	return hex.EncodeToString(sum[:4])
}

// Authority is a set of CA files that loads. It never changes.
type Authority struct {
	versions []caVersion // newest first; the first has both keys
	names    []string    // of the CA versions
	partial  bool
	files    Files
}

// Parse loads CA files and checks that they can issue now.
func Parse(files Files) (*Authority, error) {
	a, err := load(files)
	if err != nil {
		return nil, err
	}
	if err := a.checkDates(time.Now()); err != nil {
		return nil, err
	}
	return a, nil
}

// load skips a CA version that some of the files lack. So a rotation may reach
// them in any order, and takes effect with the last.
func load(files Files) (*Authority, error) {
	var cas [len(sides)][]*ca
	for _, s := range sides {
		var err error
		if cas[s], err = decodeSide(files, s); err != nil {
			return nil, err
		}
	}
	a := &Authority{files: files}
	for _, client := range cas[clientSide] {
		for _, peer := range cas[peerSide] {
			if related(client.cert, peer.cert) {
				return nil, errors.New("ca.crt and peer-ca.crt hold the same CA, or one signed the other, so a client could pose as a member; give each its own CA, or make both with `autoetcd pki init`")
			}
		}
		i := slices.IndexFunc(cas[peerSide], func(peer *ca) bool { return tagOf(peer.cert) == tagOf(client.cert) })
		if i < 0 || len(a.versions) == 0 && (client.key == nil || cas[peerSide][i].key == nil) {
			continue
		}
		e := caVersion{clientSide: client, peerSide: cas[peerSide][i]}
		a.versions, a.names = append(a.versions, e), append(a.names, e.name())
	}
	if len(a.versions) == 0 {
		return nil, fmt.Errorf("ca.crt and peer-ca.crt were not made together; %s", copyAdvice)
	}
	a.partial = a.versions[0] != caVersion{cas[clientSide][0], cas[peerSide][0]}
	return a, nil
}

const copyAdvice = "copy ca.crt, ca.key, peer-ca.crt and peer-ca.key from one CA directory"

func related(a, b *x509.Certificate) bool {
	signed := func(child, parent *x509.Certificate) bool {
		return bytes.Equal(child.RawIssuer, parent.RawSubject) && child.CheckSignatureFrom(parent) == nil
	}
	return sameKey(a.PublicKey, b.PublicKey) || signed(a, b) || signed(b, a)
}

func sameKey(a, b crypto.PublicKey) bool {
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}

func (a *Authority) checkDates(now time.Time) error {
	for _, s := range sides {
		switch cert := a.versions[0][s].cert; {
		case now.After(cert.NotAfter):
			return fmt.Errorf("the CA in %s expired on %s; check this host's clock, or run `autoetcd pki rotate` and give every host the result", s.certFile(), date(cert.NotAfter))
		case now.Before(cert.NotBefore):
			return fmt.Errorf("the CA in %s is not valid until %s; check the clock here and where it was made", s.certFile(), date(cert.NotBefore))
		}
	}
	return nil
}

// Versions names the CA versions, newest first.
func (a *Authority) Versions() []string { return slices.Clone(a.names) }

// Warnings says what needs an operator soon. The texts do not change with time.
func (a *Authority) Warnings(now time.Time) (warnings []string) {
	if a.partial {
		warnings = append(warnings, "only some of the CA files hold the newest CAs, so those are not in use; "+copyAdvice)
	}
	if end := a.notAfter(); end.Sub(now) < expiryNotice {
		warnings = append(warnings, fmt.Sprintf("the cluster's CA expires on %s; run `autoetcd pki rotate`", date(end)))
	}
	return warnings
}

func (a *Authority) notAfter() time.Time {
	newest := a.versions[0]
	return earlier(newest[clientSide].cert.NotAfter, newest[peerSide].cert.NotAfter)
}

// countFrom is how many CA versions are as new as minVersion: all, if it is unknown.
func (a *Authority) countFrom(minVersion string) int {
	if i := slices.Index(a.names, minVersion); i >= 0 {
		return i + 1
	}
	return len(a.names)
}

// roots returns one side's CAs from the newest count CA versions.
func (a *Authority) roots(s side, count int) (roots []*x509.Certificate) {
	for _, e := range a.versions[:count] {
		roots = append(roots, e[s].cert)
	}
	return roots
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
