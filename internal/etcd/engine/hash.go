package engine

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"
)

const (
	// gentleTime is how long a hash rests so much that clients do not notice it. Then it
	// hurries, to end before its revision is compacted, which Kubernetes does within 5 to 10 minutes.
	gentleTime = 2 * time.Minute
	// The rests are so many times as long as the work.
	gentleRest, hurriedRest = 30, 3
	// Shorter rests are added up. A longer one is for a page that the machine held up.
	minRest, maxRest = 5 * time.Millisecond, 50 * time.Millisecond
)

// Hash sums the live keys at a revision. etcd's own hash blocks every write while
// it reads the whole database; this reads a page at a time, and rests between.
func (e *Engine) Hash(ctx context.Context, revision int64) (string, error) {
	if err := e.Check(ctx); err != nil { // brings this member up to the revision
		return "", err
	}
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	var keys int
	var owed time.Duration
	hurryAt := time.Now().Add(gentleTime)
	for pages := (pager{engine: e, from: allKeys, end: allKeys, revision: revision}); !pages.done; {
		began := time.Now()
		page, err := pages.next(ctx, pageKeys)
		if err != nil {
			return "", err
		}
		for _, kv := range page {
			var header []byte
			for _, n := range []int64{int64(len(kv.Key)), int64(len(kv.Value)), kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease} {
				header = binary.AppendVarint(header, n)
			}
			_, _ = hash.Write(append(header, kv.Key...))
			_, _ = hash.Write(kv.Value)
		}
		keys += len(page)
		rest := gentleRest * time.Since(began)
		if began.After(hurryAt) {
			rest = hurriedRest * time.Since(began)
		}
		owed = e.rest(owed + rest)
	}
	return fmt.Sprintf("%d keys, CRC %08x", keys, hash.Sum32()), nil
}

// rest pauses once enough is owed, and returns what is still owed.
func (e *Engine) rest(owed time.Duration) time.Duration {
	if owed <= minRest {
		return owed
	}
	e.pause(min(owed, maxRest))
	return 0
}

// StartHash is Hash in the background.
func (e *Engine) StartHash(ctx context.Context, revision int64, done func(hash string, err error)) {
	go func() { done(e.Hash(ctx, revision)) }()
}
