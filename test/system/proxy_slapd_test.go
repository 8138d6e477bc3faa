//go:build system && linux

package system

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/autoetcd/autoetcd/internal/compat/contiv/directory"
	"github.com/autoetcd/autoetcd/test/harness"
)

const (
	ldapBase            = "dc=example,dc=test"
	ldapServicePassword = "svc-throwaway"
)

// slapdConfig adds as much of Active Directory's schema as a login needs. Like
// Active Directory, it takes a DN with an empty password as an anonymous bind.
const slapdConfig = `
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
attributetype ( 1.2.840.113556.1.4.221 NAME 'sAMAccountName'
  EQUALITY caseIgnoreMatch SUBSTR caseIgnoreSubstringsMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.15 )
attributetype ( 1.2.840.113556.1.2.102 NAME 'memberOf'
  EQUALITY caseIgnoreMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.15 )
attributetype ( 1.2.840.113556.1.4.146 NAME 'objectSid' EQUALITY octetStringMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.40 )
attributetype ( 1.2.840.113556.1.4.98 NAME 'primaryGroupID' EQUALITY integerMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.27 )
objectclass ( 1.2.840.113556.1.5.9 NAME 'user' SUP top STRUCTURAL MUST cn
  MAY ( sAMAccountName $ memberOf $ userPassword $ objectSid $ primaryGroupID ) )
objectclass ( 1.2.840.113556.1.5.8 NAME 'group' SUP top STRUCTURAL MUST cn MAY ( memberOf $ objectSid ) )
allow bind_anon_dn
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile %[2]s
TLSCertificateKeyFile %[3]s
database mdb
dbnosync
suffix "dc=example,dc=test"
directory %[1]s
access to attrs=userPassword by * auth
access to attrs=member,uniqueMember,memberUid by dn.exact="cn=svc,dc=example,dc=test" read
access to * by * read
`

// ldapEntries lie under ldapBase, which $ stands for. Each is an RDN and more attributes.
var ldapEntries = []string{
	"cn=svc | objectClass: user | userPassword: " + ldapServicePassword,

	"cn=Dana | objectClass: user | sAMAccountName: dana | userPassword: dana-throwaway | memberOf: cn=Team,$",
	"cn=Solo | objectClass: user | sAMAccountName: solo | userPassword: solo-throwaway",
	"cn=Alice | objectClass: user | sAMAccountName: alice | userPassword: alice-in-directory | memberOf: cn=Team,$",
	"cn=Odd | objectClass: user | sAMAccountName: odd (*) | userPassword: odd-throwaway | memberOf: cn=Team,$",
	"cn=Twin1 | objectClass: user | sAMAccountName: twin | userPassword: twin-throwaway | memberOf: cn=Team,$",
	"cn=Twin2 | objectClass: user | sAMAccountName: twin | userPassword: twin-throwaway | memberOf: cn=Team,$",
	"cn=Lost | objectClass: user | sAMAccountName: lost | userPassword: lost-throwaway | memberOf: cn=Gone,$ | memberOf: cn=svc,$ | memberOf: cn=Team,$",
	`cn=Semi | objectClass: user | sAMAccountName: semi | userPassword: semi-throwaway | memberOf: cn=Guests\;cn=NetOps,$`,
	// These SIDs end in 1104 and 513, and have every byte that is special in a filter.
	"cn=Pia | objectClass: user | sAMAccountName: pia | userPassword: pia-throwaway | primaryGroupID: 513 | objectSid:: AQUAAAAAAAUVAAAAKCkqXKnDgP8HAAAAUAQAAA==",
	"cn=Domain Users | objectClass: group | memberOf: cn=Team,$ | objectSid:: AQUAAAAAAAUVAAAAKCkqXKnDgP8HAAAAAQIAAA==",
	"cn=Team | objectClass: group | memberOf: cn=NetOps,$",
	"cn=NetOps | objectClass: group | memberOf: cn=Team,$",

	"cn=Omar (ops) | objectClass: person | objectClass: uidObject | sn: Omar | uid: omar | userPassword: omar-throwaway",
	"cn=Alias | objectClass: person | objectClass: uidObject | sn: Alias | uid: a.example | uid: Alice | userPassword: alice-in-directory",
	"cn=Gil | objectClass: account | objectClass: posixAccount | uid: gil | uidNumber: 7 | gidNumber: 1000 | homeDirectory: / | userPassword: gil-throwaway",
	"cn=aliases | objectClass: groupOfNames | member: cn=Alias,$",
	"cn=named | objectClass: groupOfNames | member: cn=Omar (ops),$ | member: cn=unique,$",
	"cn=unique | objectClass: groupOfUniqueNames | uniqueMember: cn=named,$",
	"cn=posix | objectClass: posixGroup | gidNumber: 1000 | memberUid: omar",
	"cn=others | objectClass: groupOfNames | member: cn=Dana,$",
}

// slapd is a real OpenLDAP server on loopback. It speaks ldaps on the port after its own.
type slapd struct {
	*harness.Process
	port int
	ca   string
}

func startSlapd(t *testing.T) slapd {
	t.Helper()
	dir, port := t.TempDir(), harness.Ports(t, 1)
	config, entries := filepath.Join(dir, "slapd.conf"), filepath.Join(dir, "entries.ldif")
	certFile, keyFile, ca := selfSigned(t)
	harness.WriteFile(t, config, fmt.Sprintf(slapdConfig, dir, certFile, keyFile))

	ldif := "dn: $\nobjectClass: domain\ndc: example\n\n"
	for _, entry := range ldapEntries {
		rdn, attributes, _ := strings.Cut(entry, " | ")
		ldif += fmt.Sprintf("dn: %s,$\n%s\n%s\n\n", rdn, strings.Replace(rdn, "=", ": ", 1), strings.ReplaceAll(attributes, " | ", "\n"))
	}
	harness.WriteFile(t, entries, strings.ReplaceAll(ldif, "$", ldapBase))
	harness.Exec(t, "/usr/sbin/slapadd", "-f", config, "-l", entries).Expect(0)

	urls := fmt.Sprintf("ldap://%s ldaps://%s", harness.Loopback(port), harness.Loopback(port+1))
	process := harness.Spawn(t, "slapd", harness.Command("/usr/sbin/slapd", "-f", config, "-h", urls, "-d", "stats"))
	for _, address := range []string{harness.Loopback(port), harness.Loopback(port + 1)} {
		harness.Eventually(t, "slapd to listen", func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	return slapd{process, port, ca}
}

func (s slapd) settings() directory.Settings {
	return directory.Settings{
		Server: "127.0.0.1", Port: uint16(s.port), BaseDN: ldapBase,
		ServiceAccountDN: inBase("svc"), ServiceAccountPassword: ldapServicePassword,
	}
}

func inBase(cn string) string { return "cn=" + cn + "," + ldapBase }

// selfSigned writes a key pair for ldap.test, and returns the certificate too.
func selfSigned(t *testing.T) (certFile, keyFile, certificate string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ldap.test"}, DNSNames: []string{"ldap.test"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	public, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	harness.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Must(t, err)

	dir := t.TempDir()
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public}))
	harness.WriteFile(t, certFile, certificate)
	harness.WriteFile(t, keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return certFile, keyFile, certificate
}
