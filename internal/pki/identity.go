package pki

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/idna"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

// Paths locates the PEM files of one side.
type Paths struct{ Cert, Key, CA string }

// Identity is a member's own certificates, in files that never touch a disk.
// The keys never change within a process, so a reader cannot mix a pair.
type Identity struct {
	// Root is a client that is etcd's user root. It shares the key of Client.
	Peer, Client, Root Paths

	lifetime time.Duration
	sides    [len(sides)]credentials
	rootCert *files.MemFile
	clients  clientWatch

	mu       sync.Mutex
	state    State
	issuedAt time.Time
	hosts    []string
}

type credentials struct {
	key                       crypto.Signer
	certFile, keyFile, caFile *files.MemFile
}

// State is where a member stands in a rotation. Its slices are read-only.
type State struct {
	Versions   []string // in the directory, newest first
	Issuer     string   // of the present certificates
	Trusted    []string // now in the CA files, newest first
	OldClients bool     // see Connected

	NotAfter, CANotAfter time.Time
}

// NewIdentity issues certificates for hosts, which are IP addresses and names.
// It trusts every CA version until Refresh is given a minimum version.
func NewIdentity(a *Authority, lifetime time.Duration, hosts []string) (*Identity, error) {
	id := &Identity{lifetime: lifetime}
	if err := id.open(a, hosts); err != nil {
		return nil, errors.Join(err, id.Close())
	}
	return id, nil
}

func (id *Identity) open(a *Authority, hosts []string) (err error) {
	if id.rootCert, err = files.NewMemFile("root.crt", nil); err != nil {
		return err
	}
	for _, s := range sides {
		if err := id.sides[s].open(s); err != nil {
			return err
		}
	}
	id.Peer, id.Client = id.sides[peerSide].paths(), id.sides[clientSide].paths()
	id.Root = Paths{Cert: id.rootCert.Path(), Key: id.Client.Key, CA: id.Client.CA}
	return id.Refresh(a, hosts, "", time.Now())
}

func (c *credentials) open(s side) (err error) {
	if c.key, err = newKey(); err != nil {
		return err
	}
	key, err := encodeKey(c.key)
	if err != nil {
		return err
	}
	var errs [3]error
	c.keyFile, errs[0] = files.NewMemFile(s.String()+".key", key)
	c.certFile, errs[1] = files.NewMemFile(s.String()+".crt", nil)
	c.caFile, errs[2] = files.NewMemFile(s.certFile(), nil)
	return errors.Join(errs[:]...)
}

func (c *credentials) paths() Paths {
	return Paths{Cert: c.certFile.Path(), Key: c.keyFile.Path(), CA: c.caFile.Path()}
}

// Refresh reissues when a third of the lifetime is gone, a host is new, or the
// newest CA version changed. It makes the CA files hold every CA version from minVersion on,
// or all if minVersion is empty or unknown. With nothing due it only compares.
func (id *Identity) Refresh(a *Authority, hosts []string, minVersion string, now time.Time) error {
	id.mu.Lock()
	defer id.mu.Unlock()
	id.state.Versions, id.state.CANotAfter = a.names, a.notAfter()
	id.clients.follow(a, now)

	if trusted := a.names[:a.countFrom(minVersion)]; !slices.Equal(trusted, id.state.Trusted) {
		for _, s := range sides {
			if err := id.sides[s].caFile.Replace(encodeCerts(a.roots(s, len(trusted))...)); err != nil {
				return err
			}
		}
		id.state.Trusted = trusted
	}

	// Certificates go by the wall clock, which may jump either way.
	age := now.Round(0).Sub(id.issuedAt)
	grew := slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(id.hosts, host) })
	if grew || age >= id.lifetime/3 || age < -clockSkew/2 || id.state.Issuer != a.names[0] {
		return id.reissue(a, hosts, now)
	}
	return nil
}

func (id *Identity) reissue(a *Authority, hosts []string, now time.Time) error {
	leaf := x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	// A name that cannot be written must not stop the renewal of the others.
	unusable := addHosts(&leaf, hosts)
	notAfter := a.notAfter()
	for _, s := range sides {
		// etcd's JSON gateway would lend a common name to its callers as their user.
		leaf.Subject = pkix.Name{Organization: []string{"autoetcd"}}
		if s == peerSide {
			leaf.Subject.CommonName = "autoetcd member"
		}
		chain, err := a.issue(s, leaf, id.sides[s].key.Public(), id.lifetime, now)
		if err != nil {
			return err
		}
		if err := id.sides[s].certFile.Replace(encodeCerts(chain...)); err != nil {
			return err
		}
		notAfter = earlier(notAfter, chain[0].NotAfter)
	}
	chain, err := a.issue(clientSide, callerLeaf(model.Root), id.sides[clientSide].key.Public(), id.lifetime, now)
	if err != nil {
		return err
	}
	if err := id.rootCert.Replace(encodeCerts(chain...)); err != nil {
		return err
	}
	id.state.Issuer, id.state.NotAfter = a.names[0], notAfter
	id.issuedAt, id.hosts = now.Round(0), slices.Clone(hosts)
	return unusable
}

// hostNames accepts what resolvers do, underscores included.
var hostNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))

func addHosts(leaf *x509.Certificate, hosts []string) (unusable error) {
	seen := map[string]bool{"": true}
	for _, host := range hosts {
		name := strings.TrimSuffix(strings.Trim(host, "[] \t"), ".")
		if seen[name] {
			continue
		}
		seen[name] = true
		if ip, err := netip.ParseAddr(name); err == nil {
			if !ip.IsUnspecified() {
				leaf.IPAddresses = append(leaf.IPAddresses, ip.Unmap().AsSlice())
			}
		} else if name, err = hostNames.ToASCII(name); err == nil && !strings.ContainsAny(name, " /:@,") {
			leaf.DNSNames = append(leaf.DNSNames, name)
		} else {
			unusable = fmt.Errorf("%q cannot go in a certificate; give a host name or an IP address, without scheme or port", host)
		}
	}
	return unusable
}

// State is safe for concurrent use.
func (id *Identity) State() State {
	id.mu.Lock()
	defer id.mu.Unlock()
	state := id.state
	state.OldClients = id.clients.anyOld(time.Now())
	return state
}

// Close discards the files.
func (id *Identity) Close() (err error) {
	if id.rootCert != nil {
		err = id.rootCert.Close()
	}
	for _, c := range id.sides {
		for _, file := range []*files.MemFile{c.certFile, c.keyFile, c.caFile} {
			if file != nil {
				err = errors.Join(err, file.Close())
			}
		}
	}
	return err
}
