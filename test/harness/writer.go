package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	writePause   = 10 * time.Millisecond
	writeTimeout = time.Second
)

// Unhurried is the flag for a test in which no write may fail. With it a busy machine
// neither causes an election nor runs out the time that a transfer of leadership is given.
const Unhurried = "--election-timeout=5000"

// Writer puts new keys in the background and remembers which were acknowledged.
type Writer struct {
	cluster *Cluster
	prefix  string
	timeout time.Duration
	cancel  context.CancelFunc
	done    chan struct{}
	// turn is held for each put, and by Hold.
	turn sync.Mutex

	mu       sync.Mutex
	acked    []Write
	failures []error
}

// Write is one acknowledged put.
type Write struct {
	Key, Value string
	Revision   int64
	// Time is when the acknowledgement arrived.
	Time time.Time
}

// StartWriter starts writing through the hosts, at their present addresses, and
// returns after the first acknowledgement.
func (c *Cluster) StartWriter(hosts ...*Host) *Writer {
	c.t.Helper()
	return c.startWriter(writeTimeout, hosts)
}

// StartPatientWriter is StartWriter for a client that waits as long as it takes,
// so that only the cluster can fail a put.
func (c *Cluster) StartPatientWriter(hosts ...*Host) *Writer {
	c.t.Helper()
	return c.startWriter(Patience, hosts)
}

func (c *Cluster) startWriter(timeout time.Duration, hosts []*Host) *Writer {
	c.t.Helper()
	client := c.Client(hosts...)
	ctx, cancel := context.WithCancel(context.Background())
	w := &Writer{cluster: c, prefix: "/writer/" + rand.Text()[:8] + "/", timeout: timeout, cancel: cancel, done: make(chan struct{})}
	go w.write(ctx, client)
	c.t.Cleanup(w.Stop)
	w.AwaitProgress()
	return w
}

func (w *Writer) write(ctx context.Context, client *clientv3.Client) {
	defer close(w.done)
	defer client.Close()
	for i := 0; ctx.Err() == nil; i++ {
		key, value := w.prefix+strconv.Itoa(i), rand.Text()
		w.turn.Lock()
		attempt, cancel := context.WithTimeout(ctx, w.timeout)
		response, err := client.Put(attempt, key, value)
		cancel()
		w.turn.Unlock()
		w.mu.Lock()
		if err == nil {
			w.acked = append(w.acked, Write{Key: key, Value: value, Revision: response.Header.Revision, Time: time.Now()})
		} else if ctx.Err() == nil {
			w.failures = append(w.failures, fmt.Errorf("%s at %s: %w", key, time.Now().Format(time.StampMilli), err))
		}
		w.mu.Unlock()
		time.Sleep(writePause)
	}
}

// Acknowledged returns the successful puts so far, oldest first.
func (w *Writer) Acknowledged() []Write {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.acked[:len(w.acked):len(w.acked)]
}

// AwaitProgress waits until a put that began after this call is acknowledged.
func (w *Writer) AwaitProgress() {
	w.cluster.t.Helper()
	inFlight := len(w.Acknowledged()) + 1
	Eventually(w.cluster.t, "the writer to make progress", func() error {
		if len(w.Acknowledged()) <= inFlight {
			return errors.New("no put succeeds")
		}
		return nil
	})
}

// Hold waits for the put in flight, and begins no other until it is released.
func (w *Writer) Hold() (release func()) {
	w.turn.Lock()
	release = sync.OnceFunc(w.turn.Unlock)
	w.cluster.t.Cleanup(release)
	return release
}

// Prefix is how each of its keys begins.
func (w *Writer) Prefix() string { return w.prefix }

// Stop ends the writing.
func (w *Writer) Stop() {
	w.cancel()
	<-w.done
}

// Verify stops the writer, and checks that each host has every acknowledged put
// at the revision that was acknowledged.
func (w *Writer) Verify(hosts ...*Host) {
	w.cluster.t.Helper()
	w.Stop()
	w.VerifyUntil(time.Now(), hosts...)
}

// VerifyNoneFailed is Verify, and checks also that every put was acknowledged.
func (w *Writer) VerifyNoneFailed(hosts ...*Host) {
	w.cluster.t.Helper()
	w.AwaitProgress()
	w.Verify(hosts...)
	Must(w.cluster.t, errors.Join(w.failures...))
}

// VerifyUntil is Verify, but lets the puts that were acknowledged after a moment
// be missing. Those that are there must still be exact, and have no hole among them.
func (w *Writer) VerifyUntil(moment time.Time, hosts ...*Host) {
	t := w.cluster.t
	t.Helper()
	w.Stop()
	for _, h := range w.cluster.orRunning(hosts) {
		stored := map[string]Write{}
		for _, kv := range h.Get(w.prefix, clientv3.WithPrefix()).Kvs {
			stored[string(kv.Key)] = Write{Value: string(kv.Value), Revision: kv.ModRevision}
		}
		var newest int64
		for _, kv := range stored {
			newest = max(newest, kv.Revision)
		}
		for _, put := range w.acked {
			if put.Time.After(moment) && put.Revision > newest {
				break
			}
			if got := stored[put.Key]; got.Value != put.Value || got.Revision != put.Revision {
				t.Fatalf("%s was acknowledged as %q at revision %d, but %s has %q at revision %d",
					put.Key, put.Value, put.Revision, h, got.Value, got.Revision)
			}
		}
	}
}
