package engine

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/peer"
)

func TestOnlyARequestWithNowhereElseToGoIsKept(t *testing.T) {
	caller, request := &peer.Peer{Addr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}, &pb.RangeRequest{Key: []byte("key")}
	same := func(began time.Time) time.Time { return began.Add(time.Minute) }
	fresh := func(time.Time) time.Time { return time.Now().Add(time.Minute) }
	none := func(time.Time) time.Time { return time.Time{} }
	for name, test := range map[string]struct {
		every    time.Duration
		deadline func(began time.Time) time.Time
		kept     bool
	}{
		"a retry":                  {retryPause, same, true},
		"a retry without deadline": {retryPause, none, true},
		"a poll at a retry's pace": {retryPause, fresh, false},
		"a slower poll":            {100 * time.Millisecond, fresh, false},
		"a tight loop":             {time.Millisecond, none, false},
		"a rare poll":              {time.Second, none, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var b bounces
			began, kept := time.Now(), false
			for range 50 {
				kept = b.count(caller, request, test.deadline(began)) > maxBounces || kept
				time.Sleep(test.every)
			}
			if kept != test.kept {
				t.Errorf("%s: kept is %t", name, kept)
			}
		})
	}
}
