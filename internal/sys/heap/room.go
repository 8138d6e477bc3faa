package heap

import (
	"math"
	"runtime"
	"runtime/metrics"
	"time"

	"golang.org/x/time/rate"
)

// Room returns how much more the process can keep in memory, and the Go runtime's limit. That is zero if there is none.
func Room() (room, limit int64) {
	samples := []metrics.Sample{{Name: "/gc/gomemlimit:bytes"}}
	if metrics.Read(samples); samples[0].Value.Uint64() == math.MaxInt64 {
		return 0, 0
	}
	limit = int64(samples[0].Value.Uint64())
	return limit - int64(read().scanned), limit
}

var collections = rate.Sometimes{Interval: time.Second}

// RoomAfterCollecting is Room without the garbage of earlier work. It collects at most once a second.
func RoomAfterCollecting() int64 {
	collections.Do(runtime.GC)
	room, _ := Room()
	return room
}
