package doctor

import (
	"cmp"
	"errors"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// From etcd's source, and its FAQ.
const (
	walSegment   = 64_000_000
	defaultQuota = 2 << 30
	slowSync     = 10 * time.Millisecond // at the 99th percentile
)

// walReserve is the segment that etcd writes, and the next, which it allocates ahead.
const walReserve = 2 * walSegment

func judgeDisks(f facts) []Finding {
	// A defrag writes a second copy of a database that may have grown to its quota.
	largest := max(cmp.Or(f.Needs.Quota, defaultQuota), f.data.dbBytes)
	growth := int64(min(2*uint64(largest), 1<<62)) - f.data.dbBytes
	findings := judgeDisk(f, f.data, "--data-dir", growth)
	if f.otherUser != "" {
		findings[0] = finding(Fail, "directory", "%s is in use by the member %s", f.data.path, f.otherUser).
			fix("choose another --data-dir, or to check that member, give all of its flags or none")
	}
	if f.wal != nil {
		findings = append(findings, judgeDisk(f, *f.wal, "--wal-dir", 0)...)
	}
	return findings
}

func judgeDisk(f facts, d disk, flag string, growth int64) []Finding {
	findings := []Finding{judgeDirectory(d, flag, f.user)}
	if d.err != nil {
		return findings
	}
	return append(findings, judgeSpace(d, flag, growth, f.data.hasData), judgeSyncs(d, flag, f.Needs.Heartbeat))
}

func judgeDirectory(d disk, flag string, user int) Finding {
	const check = "directory"
	switch {
	case errors.Is(d.err, errNoAnswer):
		return finding(Fail, check, "%s does not answer", d.path).fix("check its mount and its device, and the kernel's log")
	case errors.Is(d.err, syscall.EACCES):
		return finding(Fail, check, "%s cannot be used: %v", d.path, d.err).
			fix("give user %d access to it, or run doctor as the member's user", user)
	case d.err != nil:
		return finding(Fail, check, "%s cannot be used: %v", d.path, d.err).fix("make it a writable directory, or choose another %s", flag)
	case d.inMemory:
		return finding(Warn, check, "%s is in memory (tmpfs), so a reboot erases it", d.path).fix("put %s on a disk", flag)
	case d.hasData:
		return finding(OK, check, "%s is writable, and holds a database of %s", d.path, size(d.dbBytes))
	case d.existing != filepath.Clean(d.path):
		return finding(OK, check, "%s does not exist yet, and can be created", d.path)
	}
	return finding(OK, check, "%s is writable", d.path)
}

func judgeSpace(d disk, flag string, growth int64, started bool) Finding {
	const check = "space"
	least, wanted := int64(walReserve), growth+walReserve
	if started {
		least = walSegment // the log has its reserve, and needs one more segment to go on
	}
	switch {
	case d.free < least:
		return finding(Fail, check, "%s has %s free, and etcd needs %s for its log", d.path, size(d.free), size(least)).
			fix("free %s there, or move %s to a larger disk", size(wanted-d.free), flag)
	case d.free < wanted && growth > 0:
		return finding(Warn, check, "%s has %s free; a full database, its copy in a defrag and the log need %s", d.path, size(d.free), size(wanted)).
			fix("free %s there, or set a lower --quota-backend-bytes, so that the quota is reached before the disk is full", size(wanted-d.free))
	}
	return finding(OK, check, "%s has %s free", d.path, size(d.free))
}

func judgeSyncs(d disk, flag string, heartbeat time.Duration) Finding {
	const check = "fsync"
	switch {
	case d.syncErr != nil:
		return finding(Fail, check, "a test write in %s failed: %v", d.existing, d.syncErr).fix("check its device, its quota and inodes, and the kernel's log")
	case len(d.syncs) == 0:
		return finding(Note, check, "%s is too full for a test write", d.path)
	}
	median, p99 := percentile(d.syncs, 50), percentile(d.syncs, 99)
	found := finding(OK, check, "%s: median %v, p99 %v over %d syncs", d.path, short(median), short(p99), len(d.syncs))
	switch {
	case median > heartbeat:
		found.Level, found.Message = Fail, found.Message+"; most take longer than the heartbeat of "+heartbeat.String()
	case p99 >= slowSync:
		found.Level, found.Message = Warn, found.Message+"; etcd wants a p99 under "+slowSync.String()
	default:
		return found
	}
	return found.fix("put %s on a local SSD that nothing else keeps busy", flag)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
