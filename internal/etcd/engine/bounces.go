package engine

import (
	"fmt"
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
)

// maxBounces is how often one request is sent away before it is taken to have
// nowhere else to go, and waits here. clientv3 gives up at 100.
const maxBounces = 12

// bounces counts how often each request has come back, within one absence.
type bounces struct {
	mu   sync.Mutex
	seen map[uint64]bounced
}

type bounced struct {
	times       int
	first, last time.Time
	// deadline is the first one's, or zero for none.
	deadline time.Time
}

const (
	maxRemembered = 1 << 16
	retryPause    = 25 * time.Millisecond
)

var bounceSeed = maphash.MakeSeed()

func (b *bounces) count(caller *peer.Peer, request any, deadline time.Time) int {
	// The port is left out, since a client that was told to reconnect has a new one.
	address := caller.Addr.String()
	identity := fmt.Appendf(nil, "%s %T ", address[:max(0, strings.LastIndexByte(address, ':'))], request)
	if message, ok := request.(proto.Message); ok {
		identity, _ = proto.MarshalOptions{}.MarshalAppend(identity, message) // it was just unmarshalled
	}
	key := maphash.Bytes(bounceSeed, identity)

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.seen == nil || len(b.seen) >= maxRemembered {
		b.seen = map[uint64]bounced{}
	}
	seen, now := b.seen[key], time.Now()
	if !seen.isRetriedBy(now, deadline) {
		seen = bounced{first: now, deadline: deadline}
	}
	seen.times, seen.last = seen.times+1, now
	b.seen[key] = seen
	return seen.times
}

// isRetriedBy tells a retry from another request that looks the same, from a client that was served elsewhere.
func (b bounced) isRetriedBy(now, deadline time.Time) bool {
	// clientv3 pauses before it tries its only endpoint again.
	if since := now.Sub(b.last); since < retryPause/2 || since > 20*retryPause {
		return false
	}
	// A retry keeps its deadline. That is judged over many tries, since each arrives with a delay of its own.
	return b.times < maxBounces || deadline.Sub(b.deadline) < now.Sub(b.first)/2
}

func (b *bounces) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen = nil
}
