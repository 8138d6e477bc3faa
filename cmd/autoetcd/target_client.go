package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
)

// clientPort is how a command that acts as an ordinary client of etcd reaches the cluster.
type clientPort struct {
	*target
	endpoints []string
}

func newClientPort(cmd *cobra.Command, member *target) *clientPort {
	p := &clientPort{target: member}
	cmd.Flags().StringSliceVar(&p.endpoints, "endpoints", nil, "client `URLs` to use without asking a --member; --cacert, --cert and --key are then the client port's")
	return p
}

// dial also returns the member's status, which is empty with --endpoints.
func (p *clientPort) dial(ctx context.Context, cmd *cobra.Command) (_ *clientv3.Client, s status.Status, err error) {
	config := clientv3.Config{Endpoints: p.endpoints, DialTimeout: askTimeout, Logger: zap.NewNop(), MaxCallSendMsgSize: 1 << 30}
	files := p.files
	if contact, local := localMember(); len(p.endpoints) > 0 {
		if config.Username, config.Password, err = readLogin(cmd, p.user, p.password); err != nil {
			return nil, s, err
		}
	} else {
		local = local && p.address == "" && contact.Endpoint != ""
		if err := p.connect(ctx, cmd); err != nil {
			return nil, s, err
		}
		if s, err = p.status(ctx); err != nil {
			return nil, s, err
		}
		config.Endpoints, config.Username, config.Password = clientURLs(s), p.client.User, p.client.Password
		if local {
			config.Endpoints = []string{contact.Endpoint}
			if files.Empty() {
				files = transport.TLSInfo{CertFile: cmp.Or(contact.RootCertFile, contact.ClientCertFile), KeyFile: contact.ClientKeyFile, TrustedCAFile: contact.ClientCAFile}
			}
			if password := rootPassword(contact); config.Username == "" && password != "" {
				config.Username, config.Password = model.Root, password
			}
		}
	}
	if len(config.Endpoints) == 0 {
		return nil, s, fmt.Errorf("no member serves clients: %s", printable(s.Reason))
	}
	if config.TLS, err = p.clientTLS(config.Endpoints[0], files); err != nil {
		return nil, s, err
	}
	client, err := dialChecked(ctx, config)
	if err != nil {
		return nil, s, fmt.Errorf("cannot use the client port at %s: %w; check --user and the TLS flags, or name another with --endpoints", printable(config.Endpoints[0]), err)
	}
	return client, s, nil
}

// clientURLs prefers the member that was asked, since this host is known to reach it.
func clientURLs(s status.Status) []string {
	voters := slices.DeleteFunc(slices.Clone(s.Members), func(m status.Member) bool {
		return len(m.ClientURLs) == 0 || !m.Healthy || m.Role != status.Leader && m.Role != status.Voter
	})
	if len(voters) == 0 {
		return nil
	}
	return voters[max(0, slices.IndexFunc(voters, func(m status.Member) bool { return m.Address == s.Address }))].ClientURLs[:1]
}

func (p *clientPort) clientTLS(endpoint string, files transport.TLSInfo) (*tls.Config, error) {
	hasFiles := !files.Empty() || files.TrustedCAFile != ""
	switch scheme, _, named := strings.Cut(endpoint, "://"); {
	case scheme == "http" || scheme == "unix" || !named && !hasFiles && p.caDir == "":
		return nil, nil
	case p.caDir != "" && !hasFiles:
		return clientTLS(p.caDir)
	}
	return files.ClientConfig()
}

func dialChecked(ctx context.Context, config clientv3.Config) (*clientv3.Client, error) {
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	if _, err := client.MemberList(ctx); err != nil {
		_ = client.Close()
		return nil, err
	}
	return client, nil
}
