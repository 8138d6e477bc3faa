package doctor

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/autoetcd/autoetcd/internal/api/rpc"
	"github.com/autoetcd/autoetcd/internal/api/status"
	"github.com/autoetcd/autoetcd/internal/pki"
)

const roundTrips = 5

var errNoCredentials = errors.New("this host has no certificate to present yet")

// caller asks members for their status.
type caller struct {
	// askAgent presents what this host's member would, so it tests the trust between the two.
	askAgent func(ctx context.Context, address string) (status.Status, error)
}

func newCaller(s subject) caller {
	client := sync.OnceValues(func() (*rpc.Client, error) { return agentClient(s) })
	return caller{askAgent: func(ctx context.Context, address string) (status.Status, error) {
		c, err := client()
		if err != nil {
			return status.Status{}, errNoCredentials // the check of the certificates says why
		}
		return c.Status(ctx, address)
	}}
}

func agentClient(s subject) (*rpc.Client, error) {
	switch {
	case !s.TLS:
		return rpc.NewClient(s.Cluster, nil), nil
	case s.CertFile != "":
		files := transport.TLSInfo{CertFile: s.CertFile, KeyFile: s.KeyFile, TrustedCAFile: s.CAFile}
		secure := (&rpc.TLSConfig{TLSInfo: files, ChainOnly: s.SkipHostname}).Dialer()
		_, err := secure()
		return rpc.NewClient(s.Cluster, secure), err
	case s.Needs.IssuesPeer && s.Needs.CADir != "":
		authority, err := pki.NewDirSource(s.Needs.CADir).Authority()
		if err != nil {
			return nil, err
		}
		return rpc.NewClient(s.Cluster, authority.AdminTLS), nil
	}
	return nil, errNoCredentials
}

func ask(ctx context.Context, fetch func(context.Context, string) (status.Status, error), where string) answer {
	a, err := within(ctx, stepLimit, func(ctx context.Context) (a answer, err error) {
		// Handshakes are left out, so that they do not blur the peer's clock.
		var sent atomic.Pointer[time.Time]
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.CompareAndSwap(nil, new(time.Now())) }})
		if a.Status, err = fetch(ctx, where); err == nil {
			a.sent, a.received = *sent.Load(), time.Now()
		}
		return a, err
	})
	a.err = err
	return a
}

// askOwn also tries without TLS, since a member answers even while its certificates are unusable.
func (c caller) askOwn(ctx context.Context, contact rpc.Contact) answer {
	for _, listener := range contact.Needs.Listeners {
		// A default status port may be another program's.
		if listener.Role != "status" || listener.Optional {
			continue
		}
		if a := ask(ctx, status.Fetch, "http://"+listener.Address); a.err == nil {
			return a
		}
	}
	if a := ask(ctx, c.askAgent, contact.Address); a.err == nil {
		return a
	}
	return ask(ctx, status.FetchFromHost, contact.Address)
}

func (c caller) measurePeer(ctx context.Context, address string) peer {
	p := peer{address: address, answer: answer{err: errNoAnswer}}
	var times []time.Duration
	if times, p.dialErr = knock(ctx, address, roundTrips); len(times) > 0 {
		slices.Sort(times)
		p.roundTrip = percentile(times, 50)
	}
	if p.dialErr == nil {
		p.answer = ask(ctx, c.askAgent, address)
		p.agentErr = p.answer.err
	}
	if p.answer.err != nil && !blocked(p.dialErr) {
		p.answer = ask(ctx, status.FetchFromHost, address)
	}
	return p
}

// knock times TCP handshakes, and returns the outcome of the first. A refusal
// takes one round trip too, so a peer need not be running.
func knock(ctx context.Context, address string, count int) (times []time.Duration, first error) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	for i := range count {
		var began time.Time
		// Control runs once the name has resolved. With no fallback delay, addresses are tried one at a time.
		dialer := net.Dialer{FallbackDelay: -1, Control: func(_, _ string, _ syscall.RawConn) error {
			began = time.Now()
			return nil
		}}
		conn, err := dialer.DialContext(ctx, "tcp", address)
		took := time.Since(began)
		if i == 0 {
			first = err
		}
		if err == nil {
			_ = conn.Close()
		} else if !refused(err) {
			break
		}
		times = append(times, took)
	}
	return times, first
}
