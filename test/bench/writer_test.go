//go:build bench

package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/autoetcd/autoetcd/test/harness"
)

const writePause = 2 * time.Millisecond

// defaultClient keeps clientv3's own balancing, retries and backoff. It returns
// once every host has answered it, so that its requests go round them evenly.
func defaultClient(t *testing.T, secure *tls.Config, hosts ...*harness.Host) *clientv3.Client {
	t.Helper()
	config := clientv3.Config{TLS: secure, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithNoProxy()}}
	for _, h := range hosts {
		config.Endpoints = append(config.Endpoints, h.ClientURL())
	}
	client, err := clientv3.New(config)
	harness.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for answered := map[uint64]bool{}; len(answered) < len(hosts); {
		response, err := client.Get(ctx, "any")
		harness.Must(t, err)
		answered[response.Header.GetMemberId()] = true
	}
	return client
}

// persona is a kind of client, and the figures that it yields.
type persona struct {
	deadline      time.Duration
	gap, failures figure
}

var (
	hasty   = persona{250 * time.Millisecond, hastyGap, hastyFailures}
	patient = persona{10 * time.Second, patientGap, patientFailures}
)

// writer puts in sequence, and notes the longest time between acknowledgements.
type writer struct {
	persona
	t     *testing.T
	stop  func()
	acked atomic.Int64
	// longest and failed may be read after stop.
	longest time.Duration
	failed  int
}

func (p persona) start(t *testing.T, hosts []*harness.Host) *writer {
	t.Helper()
	client := defaultClient(t, nil, hosts...)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	w := &writer{persona: p, t: t, stop: func() {
		cancel()
		<-done
		_ = client.Close()
	}}
	go func() {
		defer close(done)
		w.write(ctx, client)
	}()
	w.awaitProgress()
	return w
}

func (w *writer) write(ctx context.Context, client *clientv3.Client) {
	var last time.Time
	for ; ctx.Err() == nil; time.Sleep(writePause) {
		attempt, cancel := context.WithTimeout(ctx, w.deadline)
		_, err := client.Put(attempt, fmt.Sprint("/writer/", w.deadline), "value")
		cancel()
		if err == nil {
			now := time.Now()
			if w.acked.Add(1) > 1 {
				w.longest = max(w.longest, now.Sub(last))
			}
			last = now
		} else if ctx.Err() == nil {
			w.failed++
		}
	}
}

// awaitProgress waits for enough puts to have gone round the members several times.
func (w *writer) awaitProgress() {
	w.t.Helper()
	enough := w.acked.Load() + 12
	harness.Eventually(w.t, "the writer to make progress", func() error {
		if w.acked.Load() < enough {
			return errors.New("too few puts succeed")
		}
		return nil
	})
}

// record lets the writers see the end of any gap that is open, and stops them.
func (f figures) record(writers ...*writer) {
	for _, w := range writers {
		w.awaitProgress()
	}
	for _, w := range writers {
		w.stop()
		f[w.gap] = append(f[w.gap], w.longest.Seconds()*1000)
		f[w.failures] = append(f[w.failures], float64(w.failed))
	}
}
