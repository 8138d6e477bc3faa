//go:build kube

package kube

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/test/harness"
)

// loadScript puts new keys in the background, and watches them. It takes etcdctl with its flags.
const loadScript = `
touch /tmp/acked /tmp/failed
%[1]s --dial-timeout=10s watch --prefix /load/ --rev 1 </dev/null >/tmp/watched 2>&1 &
(
	i=0
	until [ -e /tmp/stop ]; do
		i=$((i + 1))
		if out=$(%[1]s --dial-timeout=10s --command-timeout=10s put /load/$i $i 2>&1); then echo $i >>/tmp/acked; else echo "$(date +%%T) $out" >>/tmp/failed; fi
		sleep 0.3
	done
	touch /tmp/stopped
) </dev/null >/dev/null 2>&1 &`

// load is what became of those puts.
type load struct {
	acked    []string
	failures string
}

func (c client) startLoad(t *testing.T, etcdctl string) {
	t.Helper()
	c.expect(t, fmt.Sprintf(loadScript, etcdctl), "")
	c.awaitWrites(t)
}

func (c client) read(t *testing.T, script string) string {
	t.Helper()
	out, err := c.try(script)
	harness.Must(t, err)
	return out
}

// awaitWrites waits until a few more puts are acknowledged.
func (c client) awaitWrites(t *testing.T) {
	t.Helper()
	count := func() int {
		n, err := strconv.Atoi(c.read(t, "wc -l </tmp/acked"))
		harness.Must(t, err)
		return n
	}
	want := count() + 5
	eventually(t, "puts to be acknowledged", func() error { return unless(count() >= want, "fewer than %d are", want) })
}

// stopLoad also expects the one watch to have seen every acknowledged put.
func (c client) stopLoad(t *testing.T) load {
	t.Helper()
	c.awaitWrites(t)
	l := load{acked: strings.Fields(c.read(t, "touch /tmp/stop; until [ -e /tmp/stopped ]; do sleep 0.1; done; cat /tmp/acked"))}
	l.failures = c.read(t, "cat /tmp/failed")
	t.Logf("%d puts were acknowledged; the failures: %s", len(l.acked), l.failures)
	eventually(t, "the watch to see them", func() error { return l.allIn(c.read(t, "cat /tmp/watched")) })
	return l
}

func (l load) allIn(output string) error {
	lines := strings.Fields(output)
	for _, value := range l.acked {
		if !slices.Contains(lines, "/load/"+value) {
			return fmt.Errorf("/load/%s was acknowledged, but is not in %q", value, output[max(0, len(output)-600):])
		}
	}
	return nil
}

func (l load) expectStored(t *testing.T, m members) {
	t.Helper()
	pods, err := m.pods()
	harness.Must(t, err)
	for _, pod := range pods {
		harness.Must(t, l.allIn(m.kubectl(t, "exec", pod.Metadata.Name, "--", "autoetcd", "etcdctl", "get", "--prefix", "/load/", "--keys-only")))
	}
}

// moveLeader makes a pod's member the leader. An old member that stops while it leads
// can end a watch that resumes on another old one, whatever is to replace them.
func (c client) moveLeader(t *testing.T, etcdctl, pod string) {
	t.Helper()
	c.read(t, fmt.Sprintf(`members=$(%[1]s member list | tr -d ' ')
		ETCDCTL_ENDPOINTS=$(echo $(echo "$members" | cut -d, -f5) | tr ' ' ,) %[1]s move-leader $(echo "$members" | grep ,%[2]s, | cut -d, -f1)`, etcdctl, pod))
}
