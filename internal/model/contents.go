package model

// Contents is what a directory holds.
type Contents struct {
	Disk Disk
	// Damage is what is wrong with a damaged disk.
	Damage string
	// Record has only the cluster ID if our own file is missing.
	Record  Record
	Promise *Promise

	ID       ID
	Members  []Member
	Removed  []ID
	Position Position
	// LogIsCut means that the WAL ends before the database does.
	LogIsCut bool
	// Auth means that etcd's auth is on in the database.
	Auth  bool
	Stock StockDisk
}

// Record is what we keep beside etcd's data. Losing it loses nothing: the other
// members supply it again.
type Record struct {
	Cluster    string     `json:"cluster"`
	Generation Generation `json:"generation"`
	Retired    []ID       `json:"retired,omitempty"`
	// MinCAVersion is the oldest version of the CAs that is still trusted.
	MinCAVersion string `json:"trust_floor,omitempty"`
	// Left means that this host itself is retired.
	Left bool `json:"left,omitempty"`
}
