package plan

import (
	"fmt"
	"slices"
)

// Room is the space on the disks that hold a host's data, in bytes.
type Room struct {
	// Database is the size of the database in place; zero if there is none.
	Database int64 `json:"database"`
	// Fits is the largest database that could be installed now, beside its WAL
	// and with the present data set aside. It is negative if none could.
	Fits int64 `json:"fits"`
	// WALFree is the free space where the WAL grows.
	WALFree int64 `json:"wal_free"`
	// Aside is the size of all that has been set aside.
	Aside int64 `json:"aside"`
}

// walSegment is the size of the files that etcd allocates for its WAL, one ahead of need.
const walSegment = 64 * mebibyte

// lacks says that a database does not fit on a host; empty if it does, or if that is unknown.
func (r *Report) lacks(database int64) string {
	if r.Room == nil || r.Room.Fits >= database {
		return ""
	}
	lack := fmt.Sprintf("has no room for a copy of the data, and lacks %d MiB", (database-r.Room.Fits-1)/mebibyte+1)
	if r.Room.Aside > 0 {
		lack += fmt.Sprintf(" (%d MiB is set aside there; see `autoetcd set-aside`)", r.Room.Aside/mebibyte)
	}
	return lack
}

func (r *Report) databaseSize() int64 {
	if r.Room == nil {
		return 0
	}
	return r.Room.Database
}

// lackOfRoom names a future voter that could not take the order's data; empty if all can.
func (o Observation) lackOfRoom(order Order, voters []Member, upload int64) string {
	var size int64
	if order.Snapshot != nil {
		size = order.Snapshot.Size
	}
	for _, r := range o.everyone() {
		if order.History != nil && slices.Contains(order.History.Disks, r.Address) {
			size = max(size, r.databaseSize())
		}
	}
	for _, m := range voters {
		need := size
		if m.Address == o.Self.Address {
			need += upload
		}
		if lack := o.host(m.Address).Report.lacks(need); lack != "" {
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
