package plan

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
