//go:build bench

package bench

import (
	"context"
	"errors"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/autoetcd/autoetcd/test/harness"
)

var (
	kill    = inTurn(measureKill)
	rolling = inTurn(measureRolling)
	freeze  = together(measureFreeze)
)

// stockStalls is how many of stock's 7 s stalls are waited out on a silent
// leader. They hardly vary, and take most of the time.
const stockStalls = 3

func (s side) startCluster(t *testing.T) *harness.Cluster {
	t.Helper()
	c := s.newCluster(t, 3)
	c.Start()
	s.awaitWhole(c)
	return c
}

func (s side) awaitWhole(c *harness.Cluster) {
	awaitVoters(c.Hosts...)
	if s != stock && s != tuned {
		c.AwaitHealthy()
	}
}

func statusOf(h *harness.Host) (status *clientv3.StatusResponse) {
	h.Await("give its status", func(ctx context.Context, client *clientv3.Client) (err error) {
		status, err = client.Status(ctx, h.ClientURL())
		return err
	})
	return status
}

// leaderOf asks etcd itself, and so serves both sides.
func leaderOf(t *testing.T, c *harness.Cluster) (leader *harness.Host) {
	t.Helper()
	harness.Eventually(t, "a leader", func() error {
		for _, leader = range c.Running() {
			if status := statusOf(leader); status.Leader == status.Header.GetMemberId() {
				return nil
			}
		}
		return errors.New("no member leads")
	})
	return leader
}

func measureKill(t *testing.T, s side) figures {
	c, found := s.startCluster(t), figures{}
	for range *runs {
		leader := leaderOf(t, c)
		writers := []*writer{hasty.start(t, c.Hosts), patient.start(t, c.Hosts)}
		leader.Kill()
		found.record(writers...)
		leader.Start()
		s.awaitWhole(c)
	}
	return found
}

func measureRolling(t *testing.T, s side) figures {
	c, found := s.startCluster(t), figures{}
	for range *runs {
		watcher := defaultClient(t, nil, c.Hosts...)
		events := watcher.Watch(t.Context(), "/watched", clientv3.WithCreatedNotify())
		created := <-events
		harness.Must(t, created.Err())
		w := patient.start(t, c.Hosts)
		for _, h := range c.Hosts {
			// Stock etcd ends by the signal, so no exit status is expected.
			h.Process.Signal(syscall.SIGTERM)
			h.Wait()
			awaitVoters(h.Start())
		}
		found.record(w)
		select {
		case response := <-events:
			t.Fatalf("the watch has ended: %v", response.Err())
		default:
		}
		_ = watcher.Close()
		s.awaitWhole(c)
	}
	return found
}

func measureFreeze(t *testing.T, s side) figures {
	return measureSilence(t, s, s.startCluster(t), func(h *harness.Host) func() {
		pid := h.Process.PID()
		if s != stock {
			pid = h.MemberPID()
		}
		harness.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
		return func() { harness.Must(t, syscall.Kill(pid, syscall.SIGCONT)) }
	})
}

// measureSilence silences each leader in turn. The hasty client has every endpoint. The patient
// one has the followers', since it would wait out its deadline at the leader on either side.
// It makes three times the runs, since election timeouts are random.
func measureSilence(t *testing.T, s side, c *harness.Cluster, silence func(*harness.Host) (undo func())) figures {
	found := figures{}
	for run := range 3 * *runs {
		leader := leaderOf(t, c)
		followers := c.Others(leader)
		quick, slow := hasty.start(t, c.Hosts), patient.start(t, followers)
		undo := silence(leader)
		found.record(quick)
		if s == stock && run >= stockStalls {
			slow.stop()
		} else {
			found.record(slow)
		}
		undo()
		s.awaitWhole(c)
	}
	return found
}
