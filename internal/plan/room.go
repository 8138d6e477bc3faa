package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autoetcd/autoetcd/internal/model"
)

// walSegment is the size of the files that etcd allocates for its WAL, one ahead of need.
const walSegment = 64 * mebibyte

// lacksRoom says that a database does not fit on a host; empty if it does, or if that is unknown.
func lacksRoom(r *model.Report, database int64) string {
	if r.Room == nil || r.Room.Fits >= database {
		return ""
	}
	lack := fmt.Sprintf("has no room for a copy of the data, and lacks %d MiB", (database-r.Room.Fits-1)/mebibyte+1)
	if r.Room.Aside > 0 {
		lack += fmt.Sprintf(" (%d MiB is set aside there; see `autoetcd set-aside`)", r.Room.Aside/mebibyte)
	}
	return lack
}

// lackOfRoom names a future voter that could not take the request's data; empty if all can.
func (o Observation) lackOfRoom(request model.Request, voters []model.Member, upload int64) string {
	var size int64
	if request.Snapshot != nil {
		size = request.Snapshot.Size
	}
	for _, r := range o.everyone() {
		if request.History != nil && slices.Contains(request.History.Disks, r.Address) {
			size = max(size, r.DatabaseSize())
		}
	}
	for _, m := range voters {
		need := size
		if m.Address == o.Self.Address {
			need += upload
		}
		if lack := lacksRoom(o.host(m.Address).Report, need); lack != "" {
			return m.Address + " " + lack + "; make room there"
		}
	}
	return ""
}

// roomWarnings come while set-aside data can still be deleted at leisure.
func (c cluster) roomWarnings() (warnings []string) {
	for _, r := range c.hosts {
		if room := r.Room; room != nil && room.Aside > 0 && (room.Fits < room.Database || room.WALFree < 2*walSegment) {
			warnings = append(warnings, fmt.Sprintf("%s is short of room, and has %d MiB set aside; list and delete that with `autoetcd set-aside --member %[1]s`",
				r.Address, room.Aside/mebibyte))
		}
	}
	slices.Sort(warnings)
	return warnings
}

// RanOutOfSpace reports whether a crash was for a disk that is still too full for etcd.
func RanOutOfSpace(cause string, free int64) bool {
	return strings.Contains(cause, "no space left on device") && free < 2*walSegment
}
