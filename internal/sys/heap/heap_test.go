package heap

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"
)

func setting(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestASmallHeapGetsRoomAndALargeOneGosOwnPace(t *testing.T) {
	for scanned, want := range map[uint64]int{0: 1600, 8 << 20: 800, 30 << 20: 200, 64 << 20: 100, 4 << 30: 100} {
		if got := percentFor(scanned, busyRoom); got != want {
			t.Errorf("%d bytes: GOGC is %d, want %d", scanned, got, want)
		}
	}
}

var garbage []byte

func TestTheRoomComesWithWorkAndGoesWithIt(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(goPercent))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var pacer sync.WaitGroup
	pacer.Go(func() { pace(ctx, busyRoom, 100*time.Millisecond) })
	defer pacer.Wait()
	defer cancel()

	for setting("/gc/gogc:percent") <= goPercent && ctx.Err() == nil {
		garbage = make([]byte, 1<<20)
	}
	if ctx.Err() != nil {
		t.Fatal("a busy process kept Go's pace")
	}
	forced := setting("/gc/cycles/forced:gc-cycles")
	for ticks := time.Tick(10 * time.Millisecond); (setting("/gc/gogc:percent") != idlePercent || setting("/gc/cycles/forced:gc-cycles") == forced) && ctx.Err() == nil; {
		<-ticks
	}
	if ctx.Err() != nil {
		t.Fatal("an idle process kept its memory")
	}
}

func TestTheLimitGoesToTheRuntimeUnlessTheUserGaveItOne(t *testing.T) {
	const users = 1 << 40
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	t.Setenv("GOGC", "100") // with which Pace returns at once
	for variable, want := range map[string]uint64{"": 7 << 30, "1TiB": users} {
		debug.SetMemoryLimit(users)
		t.Setenv("GOMEMLIMIT", variable)
		Pace(t.Context(), 8<<30)
		if got := setting("/gc/gomemlimit:bytes"); got != want {
			t.Errorf("GOMEMLIMIT=%s: the runtime's limit is %d, want %d", variable, got, want)
		}
	}
}
