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
	// Advertised are the peer URLs that this host was told to advertise; empty if that is unknown.
	Advertised []string `json:"advertised,omitempty"`
	// Moved means that those have changed, and that the membership has yet to follow (rule 15).
	Moved bool `json:"moved,omitempty"`
	// JoinedBeside are the voters that this member found, if it joined in place of one to spread them over zones.
	JoinedBeside []ID `json:"joined_beside,omitempty"`
	// CopiedFrom is the member whose keys this one began with, until a hash check finds that all voters agree.
	CopiedFrom ID `json:"copied_from,omitempty"`
	// Removals are kept only where a host is called as etcd.
	Removals []Removal `json:"removals,omitempty"`
	// Left means that this host itself is retired.
	Left bool `json:"left,omitempty"`
}

// Removal says where a removed member was, and who removed it. etcd keeps only its ID.
// Members merge their lists: each of the two marks stays once anyone has set it.
type Removal struct {
	Member  ID     `json:"member"`
	Address string `json:"address"`
	// ByAgent means that it was removed to be replaced, and not by a person.
	ByAgent bool `json:"by_agent,omitempty"`
	// Refilled means that the address has had another member since.
	Refilled bool `json:"refilled,omitempty"`
}
