//go:build bench

package bench

import (
	"context"
	"fmt"
	"testing"
	"time"
)

const (
	million, tenth side = "1M", "100k"
	counting       side = "usage"
)

var byKeys, byUsage = [2]side{million, tenth}, [2]side{counting, notChecking}

// usageTime asks a cluster that nobody else uses.
var usageTime = inTurn(func(t *testing.T, s side) figures {
	c, keys := ours.startCluster(t), map[side]int{million: 1_000_000, tenth: 100_000}[s]
	stored := fillKeys(t, c, keys)
	time.Sleep(3 * settleTime) // To let the members give back the fill's memory, which takes both cores for a while.
	var times samples
	for range *runs {
		times = append(times, milliseconds(func() { c.Hosts[0].Admin("usage", "-o", "json").Expect(0, fmt.Sprintf(`"keys": %d,`, stored)) }))
	}
	return figures{listTime: times}
})

// usageLoad puts for as long as the leader counts a million keys, and for a while before and after.
var usageLoad = &experiment{run: func(t *testing.T, _ [2]side) [2]figures {
	c := ours.startCluster(t)
	fillMillion(t, c)() // To let the work that the fill has left behind end.
	client := defaultClient(t, c.TLS, c.Hosts...)
	during, normal := &pool{answers: map[uint64]int{}}, &pool{answers: map[uint64]int{}}
	load := func(p *pool, goOn func(slices int) bool) {
		for slices := 0; goOn(slices); slices++ {
			p.addSlice(t, func(ctx context.Context, key string) (uint64, error) { return put(ctx, client, key) }, inFlight)
		}
	}
	load(normal, func(slices int) bool { return slices < millionSlices })
	command := leaderOf(t, c).StartAdmin("usage")
	load(during, func(slices int) bool { return slices == 0 || !command.Exited() })
	command.Wait().Expect(0)
	load(normal, func(slices int) bool { return slices < millionSlices })
	t.Logf("under that load, usage took %s", during.elapsed)
	return [2]figures{during.figures(t, 0), normal.figures(t, 0)}
}}
