// Package heap paces Go's garbage collector.
//
// Go collects whenever the heap has doubled. etcd's live heap is often only a few
// megabytes, so under load that is many times a second. While the process is busy its
// heap gets a fixed room to grow in, and once it is idle that memory is given back.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// busyRoom is how far the heap of a busy process may grow between collections, at the least.
	busyRoom = 64 << 20
	// A process is busy from when it has allocated busyBytes within busyWindow, until a window passes in which it has not.
	busyBytes, busyWindow = 8 << 20, 5 * time.Second

	// An idle process makes so little garbage that it can afford to collect sooner than Go's default.
	idlePercent, goPercent = 15, 100
	// goMinimum is the heap below which Go paces as if it had that size.
	goMinimum = 4 << 20
)

// Pace runs until ctx ends. A limit of zero stands for the cgroup's, if there is one.
// What the user has set in GOGC or GOMEMLIMIT is left alone.
func Pace(ctx context.Context, limit uint64) {
	if limit == 0 {
		limit, _ = memlimit.FromCgroup() // zero without one
	}
	room := uint64(busyRoom)
	if limit > 0 {
		// The rest is for the keeper, the program's code and the database's pages.
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(int64(limit - limit/8))
		}
		room = min(room, limit/8)
	}
	if os.Getenv("GOGC") == "" {
		pace(ctx, room, busyWindow)
	}
}

func pace(ctx context.Context, room uint64, window time.Duration) {
	windows := time.NewTicker(window)
	defer windows.Stop()
	collected, percent := nextCollection(), goPercent
	for busy, start := false, read(); ; {
		var now usage
		select {
		case <-collected:
			collected, now = nextCollection(), read()
			busy = busy || now.allocated-start.allocated >= busyBytes
		case <-windows.C:
			now = read()
			busy, start = now.allocated-start.allocated >= busyBytes, now
		case <-ctx.Done():
			return
		}
		next := idlePercent
		if busy {
			next = percentFor(now.scanned, room)
		}
		if next != percent { // setting it stops the world
			debug.SetGCPercent(next)
			if percent = next; !busy {
				debug.FreeOSMemory()
			}
		}
	}
}

// percentFor is the GOGC that gives a heap about that room. It moves in steps, and so seldom.
func percentFor(scanned, room uint64) int {
	const step = 50
	return max(goPercent, int(100*room/max(scanned, goMinimum))/step*step)
}

// nextCollection is closed soon after one.
func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*int), func(c chan struct{}) { close(c) }, collected)
	return collected
}

type usage struct {
	// allocated counts from the start. scanned is what GOGC is a percentage of.
	allocated, scanned uint64
}

func read() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	u := usage{allocated: samples[0].Value.Uint64()}
	for _, sample := range samples[1:] {
		u.scanned += sample.Value.Uint64()
	}
	return u
}
