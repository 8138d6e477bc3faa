package model

import "github.com/coreos/go-semver/semver"

// Stock is what a disk says of data that stock etcd wrote.
type Stock struct {
	// Pending means that the data has not been copied and converted yet.
	Pending bool
	// Problem is why it cannot be.
	Problem string
	// V2Keys is the top level of the users' v2 tree.
	V2Keys []string
	// Version is the cluster's, which is that of its oldest member. It is empty
	// if etcd 3.5 or later wrote the data and never recorded one.
	Version string
	// Peers are the members, with any whose addition may have been committed.
	Peers []Member
}

// OlderThan reports whether an etcd version is before 3.minor. One that does not parse is.
func OlderThan(version string, minor int) bool {
	theirs, err := semver.NewVersion(version)
	return err != nil || theirs.LessThan(semver.Version{Major: 3, Minor: int64(minor), PreRelease: "0"})
}

// StockDisk is what matters about a directory that stock etcd wrote. It is empty
// once the data has a lineage, which takes an agent on every member.
type StockDisk struct {
	Stock
	// Members and Removed are as last committed, which the database may not say.
	Members []Member
	Removed []ID
	// Room is the free space that Adopt needs.
	Room int64
}
