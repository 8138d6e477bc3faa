package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	caLifetime   = 10 * 365 * 24 * time.Hour
	keptVersions = 4
)

// New returns the files of a first CA version.
func New(now time.Time) (Files, error) {
	first, err := newVersion(now)
	if err != nil {
		return nil, err
	}
	return encodeVersions([]caVersion{first})
}

// Rotate returns files with a new CA version in front, even if the present one has
// expired. Files that are not ours are carried over.
func Rotate(files Files, now time.Time) (Files, error) {
	a, err := load(files)
	if err != nil {
		return nil, err
	}
	// A clock that is behind would make CAs that end early, or have ended.
	if start := a.versions[0][peerSide].cert.NotBefore; now.Before(start) {
		return nil, fmt.Errorf("the present CAs are not valid until %s; check the clock here and where they were made", date(start))
	}
	next, err := newVersion(now)
	if err != nil {
		return nil, err
	}
	versions := slices.Concat([]caVersion{next}, a.versions[:min(len(a.versions), keptVersions-1)])
	for _, s := range sides {
		for depth, e := range versions {
			if cert := e[s].cert; now.Before(cert.NotAfter) && cert.MaxPathLen >= 0 && cert.MaxPathLen < depth {
				return nil, fmt.Errorf("the path length of %q in %s forbids it to sign a successor; reissue that CA with the same key and name and no path length", cert.Subject, s.certFile())
			}
		}
		if next[s].cross, err = versions[1][s].sign(caTemplate(next[s].cert), next[s].cert.PublicKey); err != nil {
			return nil, err
		}
	}
	rotated, err := encodeVersions(versions)
	if err != nil {
		return nil, err
	}
	all := maps.Clone(files)
	maps.Copy(all, rotated)
	return all, nil
}

// CheckReplacement decides, with no I/O, whether after may replace the CA files
// before. It must load, and lose no other file and no CA version but the oldest of a full set.
func CheckReplacement(before, after Files) error {
	old, err := load(before)
	if err != nil {
		return err
	}
	next, err := load(after)
	if err != nil {
		return fmt.Errorf("the new CA files do not load, so nothing was changed: %w", err)
	}
	for i, name := range old.names {
		if i < keptVersions-1 && !slices.Contains(next.names, name) {
			return fmt.Errorf("the new CA files lack version %s, which may be in use, so nothing was changed", name)
		}
	}
	for name, content := range before {
		if !slices.Contains(caFiles, name) && !bytes.Equal(content, after[name]) {
			return fmt.Errorf("the new CA files would lose %s, so nothing was changed", name)
		}
	}
	return nil
}

// Dropped names the CA versions in earlier files that a no longer has.
func (a *Authority) Dropped(earlier Files) []string {
	before, err := load(earlier)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(before.Versions(), func(name string) bool { return slices.Contains(a.names, name) })
}

func newVersion(now time.Time) (e caVersion, err error) {
	var tag [8]byte
	_, _ = rand.Read(tag[:]) // it never fails
	for _, s := range sides {
		c := &ca{cert: caTemplate(&x509.Certificate{
			Subject:   pkix.Name{CommonName: fmt.Sprintf("autoetcd %s CA %x", s, tag)},
			NotBefore: now.Add(-clockSkew), NotAfter: now.Add(caLifetime),
		})}
		if c.key, err = newKey(); err != nil {
			return e, err
		}
		if c.cert, err = c.sign(c.cert, c.key.Public()); err != nil {
			return e, err
		}
		e[s] = c
	}
	return e, nil
}

// caTemplate describes a CA with the name and dates of like.
func caTemplate(like *x509.Certificate) *x509.Certificate {
	return &x509.Certificate{
		Subject: like.Subject, SubjectKeyId: like.SubjectKeyId, NotBefore: like.NotBefore, NotAfter: like.NotAfter,
		IsCA: true, BasicConstraintsValid: true, MaxPathLen: -1, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
}
