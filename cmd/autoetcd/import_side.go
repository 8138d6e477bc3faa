package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/autoetcd/autoetcd/internal/compat/v2api"
	"github.com/autoetcd/autoetcd/internal/compat/v2import"
	"github.com/autoetcd/autoetcd/internal/pki"
)

// importSide is where an import reads or writes.
type importSide struct {
	flag, place, caDir string
	files              transport.TLSInfo
}

func (s *importSide) declare(cmd *cobra.Command, flag, usage string) {
	s.flag = "--" + flag
	flags := cmd.Flags()
	flags.StringVar(&s.place, flag, "", usage)
	flags.StringVar(&s.files.TrustedCAFile, flag+"-cacert", "", "the CA `file` of "+s.flag)
	flags.StringVar(&s.files.CertFile, flag+"-cert", "", "a client certificate `file` for "+s.flag)
	flags.StringVar(&s.files.KeyFile, flag+"-key", "", "the key `file` of "+s.flag+"-cert")
}

func (s *importSide) isURL() bool { return strings.Contains(s.place, "://") }

// server never quotes the URL in an error, since it may hold a password.
func (s *importSide) server(cmd *cobra.Command) (server v2import.Server, err error) {
	u, err := url.Parse(strings.TrimSpace(s.place))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Host, ",") {
		return server, misuse(cmd, "%s must be one URL, such as http://HOST:PORT or https://HOST:PORT", s.flag)
	}
	hasFiles := !s.files.Empty() || s.files.TrustedCAFile != ""
	switch path := strings.Trim(u.Path, "/"); {
	case path != "" && path != "v2/keys":
		return server, misuse(cmd, "%s takes no path; to import one directory, save it to a file", s.flag)
	case u.Scheme == "http" && hasFiles:
		return server, misuse(cmd, "%s has TLS files, so its URL must begin with https://", s.flag)
	case u.Scheme == "http":
	case s.caDir != "" && !hasFiles:
		server.TLS, err = clientTLS(s.caDir)
	default:
		server.TLS, err = s.files.ClientConfig()
	}
	if err != nil {
		return server, fmt.Errorf("cannot set up TLS for %s: %w", s.flag, err)
	}
	server.URL = &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}
	return server, nil
}

// clientTLS opens the client port with a throwaway certificate.
func clientTLS(caDir string) (*tls.Config, error) {
	authority, err := pki.NewDirSource(caDir).Authority()
	if err != nil {
		return nil, err
	}
	files, err := authority.IssueClient("root", time.Hour, time.Now())
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(files["tls.crt"], files["tls.key"])
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files["ca.crt"])
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, MinVersion: tls.VersionTLS12}, err
}

// dialV3 tries a read, so that a wrong address fails long before the import's own timeout.
func dialV3(ctx context.Context, server v2import.Server) (*clientv3.Client, error) {
	password, _ := server.URL.User.Password()
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{server.URL.Scheme + "://" + server.URL.Host}, TLS: server.TLS,
		Username: server.URL.User.Username(), Password: password,
		Context: ctx, DialTimeout: askTimeout, Logger: zap.NewNop(),
	})
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
		defer cancel()
		if _, err = client.Get(ctx, v2api.Prefix); err == nil {
			return client, nil
		}
		_ = client.Close()
	}
	return nil, fmt.Errorf("nothing was imported: cannot read from %s: %w; check --to, its TLS flags or --ca-dir, and `autoetcd status`", server.URL.Host, err)
}
