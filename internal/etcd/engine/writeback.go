package engine

import (
	"path/filepath"
	"time"
)

// flushWhileDefragging writes the new database out as it grows, until done is
// closed. etcd would sync it all at once, and stall whatever shares the disk.
func (e *Engine) flushWhileDefragging(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(2 * time.Millisecond):
		}
		copies, _ := filepath.Glob(filepath.Join(e.server.Cfg.SnapDir(), "db.tmp.*"))
		for _, path := range copies {
			syncFile(path)
		}
	}
}
