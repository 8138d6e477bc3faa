package engine

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/autoetcd/autoetcd/internal/model"
)

const (
	// readMemory is how long a slow read is remembered.
	readMemory = time.Second
	// syncSamples is of how many seconds with writes the median is taken.
	syncSamples = 5
)

// pace keeps what goes into a model.Pace.
type pace struct {
	mu sync.Mutex
	// answered means that a first read has been. waitingSince and syncingSince are zero while none is under way.
	answered                   bool
	waitingSince, syncingSince time.Time
	slowest                    time.Duration
	slowestAt, lateAt          time.Time
	syncs                      []time.Duration
	unheard                    int
}

func (p *pace) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// beginRead goes on counting from an earlier read that has failed.
func (p *pace) beginRead(now time.Time) {
	p.update(func() {
		if p.answered && p.waitingSince.IsZero() {
			p.waitingSince = now
		}
	})
}

func (p *pace) endRead(now time.Time, late time.Duration) {
	p.update(func() {
		took := since(p.waitingSince, now)
		if took >= p.slowest || now.Sub(p.slowestAt) > readMemory {
			p.slowest, p.slowestAt = took, now
		}
		if took >= late {
			p.lateAt = now
		}
		p.answered, p.waitingSince = true, time.Time{}
	})
}

func (p *pace) addSync(mean time.Duration) {
	p.update(func() { p.syncs = append(p.syncs[max(0, len(p.syncs)+1-syncSamples):], mean) })
}

func (p *pace) at(now time.Time) model.Pace {
	p.mu.Lock()
	defer p.mu.Unlock()
	pace := model.Pace{Waiting: since(p.waitingSince, now), Syncing: since(p.syncingSince, now), Unheard: p.unheard}
	if now.Sub(p.slowestAt) <= readMemory {
		pace.Read = p.slowest
	}
	if pace.Waiting < readinessInterval {
		pace.SinceLate = min(now.Sub(p.lateAt), time.Hour)
	}
	if len(p.syncs) == syncSamples {
		pace.Sync = slices.Sorted(slices.Values(p.syncs))[syncSamples/2]
	}
	return pace
}

// since is zero for what has not begun.
func since(start, now time.Time) time.Duration {
	if start.IsZero() {
		return 0
	}
	return now.Sub(start)
}

// probeDisk finds out whether the disk is why etcd is late, by syncing the files that etcd syncs. That
// writes nothing of its own, and takes no error from etcd, which has them open too. It never waits.
func (e *Engine) probeDisk() {
	var probing bool
	e.pace.update(func() {
		if probing = !e.pace.syncingSince.IsZero(); !probing {
			e.pace.syncingSince = time.Now()
		}
	})
	if probing {
		return
	}
	go func() {
		defer e.pace.update(func() { e.pace.syncingSince = time.Time{} })
		segments, _ := filepath.Glob(filepath.Join(e.server.Cfg.WALDir(), "*.wal"))
		for _, path := range append(segments[max(0, len(segments)-1):], e.server.Cfg.BackendPath()) {
			syncFile(path)
		}
	}()
}

func syncFile(path string) {
	if f, err := os.Open(path); err == nil {
		_, _ = f.Sync(), f.Close() // etcd's own sync reports any error
	}
}
