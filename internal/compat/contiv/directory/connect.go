package directory

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strconv"

	ber "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"
)

// maxReceived bounds all that a directory sends during one login.
const maxReceived = 8 << 20

// The decoder's own limit is 2 GiB, and can only be set for the whole process.
func init() { ber.MaxPacketLengthBytes = maxReceived }

// connect returns a connection, encrypted if s says so, that breaks when ctx ends.
func connect(ctx context.Context, s Settings) (*ldap.Conn, error) {
	roots, err := s.roots()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		RootCAs:            roots,
		ServerName:         cmp.Or(s.TLSCertIssuedTo, s.host()),
		InsecureSkipVerify: s.InsecureSkipVerify,
	}

	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.address())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })

	var stream net.Conn = &limitedConn{Conn: socket, rest: io.LimitedReader{R: socket, N: maxReceived}}
	if s.LDAPS {
		encrypted := tls.Client(stream, config)
		if err := encrypted.HandshakeContext(ctx); err != nil {
			return nil, fmt.Errorf("ldaps: %w", err)
		}
		stream = encrypted
	}
	conn := ldap.NewConn(stream, s.LDAPS)
	conn.SetTimeout(loginTimeout)
	conn.Start()
	if s.StartTLS {
		if err := conn.StartTLS(config); err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("StartTLS: %w", err)
		}
	}
	return conn, nil
}

func (s Settings) address() string {
	return net.JoinHostPort(s.host(), strconv.Itoa(int(s.Port)))
}

type limitedConn struct {
	net.Conn
	rest io.LimitedReader
}

func (c *limitedConn) Read(p []byte) (int, error) {
	if c.rest.N <= 0 {
		return 0, fmt.Errorf("the directory sent more than %d MiB", maxReceived>>20)
	}
	return c.rest.Read(p)
}
