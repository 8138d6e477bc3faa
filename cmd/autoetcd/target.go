package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/pki"
	"github.com/autoetcd/autoetcd/internal/roster"
)

const (
	defaultMember = "127.0.0.1:2380"
	askTimeout    = 5 * time.Second
)

// target is the member that an admin command talks to.
type target struct {
	address, cluster, caDir string
	insecure                bool
	files                   transport.TLSInfo
	user, password          string

	// secure is nil for plain HTTP.
	secure func() (*tls.Config, error)
	client *rpc.Client
}

func newTarget(cmd *cobra.Command) *target {
	t := &target{}
	flags := cmd.Flags()
	flags.StringVar(&t.address, "member", "", "any running member, as `HOST[:PEER-PORT]` (default the one in this container, else 127.0.0.1)")
	flags.StringVar(&t.cluster, "cluster", "", "refuse a member of any other cluster `name`")
	flags.BoolVar(&t.insecure, "insecure", false, "allow plain HTTP beyond loopback")
	flags.StringVar(&t.caDir, "ca-dir", "", "the cluster's CA `directory`")
	flags.StringVar(&t.files.TrustedCAFile, "cacert", "", "with your own certificates: the CA `file` of the peer port")
	flags.StringVar(&t.files.CertFile, "cert", "", "with your own certificates: a certificate `file` that the peer port accepts")
	flags.StringVar(&t.files.KeyFile, "key", "", "with your own certificates: its key `file`")
	flags.StringVar(&t.user, "user", "", "with etcd's auth on: a user with the root role, as `NAME[:PASSWORD]`")
	flags.StringVar(&t.password, "password", "", "that user's `password`, which is asked for if it is given nowhere")
	return t
}

// resolve settles the address and the credentials.
func (t *target) resolve(cmd *cobra.Command) (err error) {
	contact, local := localMember()
	if local = local && t.address == ""; local {
		t.address, t.insecure = contact.Address, true
		if password := rootPassword(contact); password != "" && !contact.TLS && t.user+t.password == "" {
			t.user, t.password = model.Root, password
		}
	}
	switch {
	case !t.files.Empty() || t.files.TrustedCAFile != "":
		t.secure = (&rpc.TLSConfig{TLSInfo: t.files, ChainOnly: local && contact.SkipHostname}).Dialer()
	case t.caDir != "" && !local:
		t.secure = func() (*tls.Config, error) { return adminTLS(t.caDir) }
	case local && contact.TLS:
		files := transport.TLSInfo{CertFile: contact.CertFile, KeyFile: contact.KeyFile, TrustedCAFile: contact.CAFile}
		t.secure = (&rpc.TLSConfig{TLSInfo: files, ChainOnly: contact.SkipHostname}).Dialer()
	}
	if t.address, err = roster.ParseAddress(cmp.Or(t.address, defaultMember), 2380); err != nil {
		return misuse(cmd, "--member: %w", err)
	}
	t.client = rpc.NewClient(t.cluster, t.secure)
	return nil
}

// localMember finds the member that runs beside this command, if there is just one.
func localMember() (rpc.Contact, bool) {
	contacts, err := rpc.FindContacts()
	if err != nil || len(contacts) != 1 {
		return rpc.Contact{}, false
	}
	return contacts[0], true
}

// rootPassword is empty unless the member declares one.
func rootPassword(contact rpc.Contact) string {
	password, _ := os.ReadFile(contact.RootPasswordFile) // the member says so if one is needed
	return string(password)
}

func adminTLS(caDir string) (*tls.Config, error) {
	authority, err := pki.NewDirSource(caDir).Authority()
	if err != nil {
		return nil, err
	}
	return authority.AdminTLS()
}

// connect prepares for a command that changes the cluster.
func (t *target) connect(ctx context.Context, cmd *cobra.Command) error {
	if err := t.resolve(cmd); err != nil {
		return err
	}
	if t.secure == nil && !t.insecure && !isLoopback(t.address) {
		return misuse(cmd, "%s is not on loopback: pass --insecure for plain HTTP, or --ca-dir", t.address)
	}
	s, err := t.status(ctx)
	if err != nil {
		return err
	}
	t.client.Cluster = s.Cluster
	t.client.User, t.client.Password, err = readLogin(cmd, t.user, t.password)
	return err
}

// status also works with no certificate, or a wrong one, where the member's status is open to all.
func (t *target) status(ctx context.Context) (status.Status, error) {
	fetch := func(from func(context.Context, string) (status.Status, error), where string) (status.Status, error) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		return from(ctx, where)
	}
	var s status.Status
	var err error
	if t.secure != nil {
		if s, err = fetch(t.client.Status, t.address); err != nil {
			if open, openErr := fetch(status.FetchFromHost, t.address); openErr == nil {
				s, err = open, nil
			}
		}
	} else if s, err = fetch(status.FetchFromHost, t.address); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		s, err = fetch(t.client.Status, t.address) // for its account of the failure
	}
	switch {
	case err != nil:
		return s, fmt.Errorf("no answer from the member %s: %w; check that autoetcd runs there, or name another with --member HOST[:PEER-PORT]", t.address, err)
	case t.cluster != "" && s.Cluster != t.cluster:
		return s, fmt.Errorf("%s is in cluster %q, not %q; check --member and --cluster", t.address, s.Cluster, t.cluster)
	}
	return s, nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
