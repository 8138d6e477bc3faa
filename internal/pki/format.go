package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/autoetcd/autoetcd/internal/sys/files"
	"github.com/autoetcd/autoetcd/internal/sys/lazy"
)

// The version is a line of text before the first block, since Go skips a
// certificate that has a PEM header. Files without it are version 1.
//
// Cross certificates lie in the key file, which leaves the certificate file a
// plain bundle of roots for any program.
const (
	formatVersion = 1
	formatLine    = "# autoetcd CA format %d\n"
	maxFileSize   = 1 << 20
	maxBlocks     = 64
)

var (
	formatPattern = lazy.Regexp(`(?mi)^#\s*autoetcd CA format\s+(\d+)`)
	namePattern   = lazy.Regexp(`^autoetcd (?:client|peer) CA ([0-9a-f]{16})$`)
)

// tagOf returns what the two CAs of a CA version share. A user's own have none.
func tagOf(cert *x509.Certificate) string {
	if match := namePattern().FindStringSubmatch(cert.Subject.CommonName); match != nil {
		return match[1]
	}
	return ""
}

// decodeSide returns one side's CAs, newest first. At least one has its key.
func decodeSide(files Files, s side) ([]*ca, error) {
	var decoded [2]contents
	for i, name := range []string{s.certFile(), s.keyFile()} {
		if len(files[name]) == 0 {
			return nil, fmt.Errorf("%s is missing or empty; %s", name, copyAdvice)
		}
		var err error
		if decoded[i], err = decode(files[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	public, private := decoded[0], decoded[1]
	switch {
	case len(public.certs) == 0:
		return nil, fmt.Errorf("%s holds no PEM certificate; %s", s.certFile(), copyAdvice)
	case len(private.keys) == 0:
		return nil, fmt.Errorf("%s holds no PEM private key; %s", s.keyFile(), copyAdvice)
	}

	var cas []*ca
	var own *ca
	for _, cert := range public.certs {
		if !cert.IsCA || cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0 {
			return nil, fmt.Errorf("%s holds %q, which may not sign certificates; put a CA there, or make one with `autoetcd pki init`", s.certFile(), cert.Subject)
		}
		if own != nil && tagOf(cert) == "" {
			own.parents = append(own.parents, cert)
			continue
		}
		c := private.complete(cert)
		if cas = append(cas, c); tagOf(cert) == "" {
			own = c
		}
	}
	if !slices.ContainsFunc(cas, func(c *ca) bool { return c.key != nil }) {
		return nil, fmt.Errorf("%s does not match the first certificate in %s; %s", s.keyFile(), s.certFile(), copyAdvice)
	}
	return cas, nil
}

// contents is what one PEM file holds.
type contents struct {
	certs []*x509.Certificate
	keys  []crypto.Signer
}

// complete finds, in a key file, what belongs to cert.
func (c contents) complete(cert *x509.Certificate) *ca {
	found := &ca{cert: cert}
	for _, key := range c.keys {
		if sameKey(key.Public(), cert.PublicKey) {
			found.key = key
		}
	}
	for _, cross := range c.certs {
		if sameKey(cross.PublicKey, cert.PublicKey) && !cross.Equal(cert) {
			found.cross = cross
		}
	}
	return found
}

func decode(data []byte) (c contents, err error) {
	if len(data) > maxFileSize {
		return c, errTooLarge
	}
	data = tidy(data)
	if match := formatPattern().FindSubmatch(data); match != nil {
		if version, err := strconv.Atoi(string(match[1])); err != nil || version > formatVersion {
			return c, fmt.Errorf("it has format %.20s, and this autoetcd reads up to %d; upgrade autoetcd", match[1], formatVersion)
		}
	}
	blocks := bytes.Count(data, []byte("-----BEGIN "))
	if blocks > maxBlocks {
		return c, fmt.Errorf("it has more than %d PEM blocks; keep only this cluster's CAs in it", maxBlocks)
	}
	for range blocks {
		var block *pem.Block
		if block, data = pem.Decode(data); block == nil {
			return c, errors.New("a PEM block is cut short or damaged; copy the file again")
		}
		if err := c.add(block); err != nil {
			return c, err
		}
	}
	return c, nil
}

// tidy undoes what editors, pasting and joining files do: UTF-16, byte order marks, CRLF and indentation.
func tidy(data []byte) (clean []byte) {
	for line := range bytes.Lines(files.DecodeText(data)) {
		clean = append(append(clean, bytes.Trim(line, "\ufeff \t\r\n")...), '\n')
	}
	return clean
}

func (c *contents) add(block *pem.Block) error {
	var key any
	var err error
	switch {
	case block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"):
		return errors.New("the key has a passphrase; remove it with `openssl pkey`")
	case block.Type == "CERTIFICATE":
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return fmt.Errorf("a certificate is damaged: %w; copy the file again", err)
		}
		c.certs = append(c.certs, cert)
		return nil
	case block.Type == "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case block.Type == "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		return nil // such as the EC PARAMETERS that openssl writes
	}
	signer, ok := key.(crypto.Signer)
	if err != nil || !ok {
		return errors.New("a key is damaged, or is not ECDSA, RSA or Ed25519; copy the file again")
	}
	c.keys = append(c.keys, signer)
	return nil
}

func encodeVersions(versions []caVersion) (Files, error) {
	files := Files{}
	for _, s := range sides {
		certs, keys := fmt.Appendf(nil, formatLine, formatVersion), fmt.Appendf(nil, formatLine, formatVersion)
		for _, e := range versions {
			c, label := e[s], []byte("# edition "+e.name()+"\n")
			certs = slices.Concat(certs, label, encodeCerts(c.cert), encodeCerts(c.parents...))
			keys = append(keys, label...)
			if c.key != nil {
				key, err := encodeKey(c.key)
				if err != nil {
					return nil, err
				}
				keys = append(keys, key...)
			}
			if c.cross != nil {
				keys = append(keys, encodeCerts(c.cross)...)
			}
		}
		files[s.certFile()], files[s.keyFile()] = certs, keys
	}
	return files, nil
}

func encodeCerts(certs ...*x509.Certificate) (data []byte) {
	for _, cert := range certs {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return data
}

func encodeKey(key crypto.Signer) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}
