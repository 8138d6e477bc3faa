package engine

import (
	"os"
	"path/filepath"
	"time"

	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	releaseStep  = 8 << 20
	releasePause = 5 * time.Millisecond
)

// releaseSlowly closes a file that has been replaced. Freeing a large one at once
// stalls every sync on its disk, so it is first cut down in steps, while goOn agrees.
// A file that anyone else can still reach, such as a running cp, is left whole.
func releaseSlowly(f *os.File, goOn func() bool) {
	defer f.Close()
	info, err := f.Stat()
	// Until the replacement is durable, a power cut would bring this file back.
	if err != nil || !orphaned(f) || files.SyncDir(filepath.Dir(f.Name())) != nil {
		return
	}
	for size := info.Size() - releaseStep; size > 0 && goOn(); size -= releaseStep {
		if files.Truncate(f, size) != nil {
			return
		}
	}
}
