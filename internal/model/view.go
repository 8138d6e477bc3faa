package model

// View is the cluster as this member has applied it.
type View struct {
	Members []Member
	Removed []ID
	Leader  ID
	Ready   bool
	Pace    Pace
	// SteppedAside means that it sends its clients to the other members.
	SteppedAside bool
	// Unpublished means that it has caught up, yet does not serve.
	Unpublished bool
	// Position is what has been applied; its revision may be a moment old.
	Position Position
	Space    Space
	Alarms   []Alarm
	// Auth means that etcd's auth is on.
	Auth bool
	// Routes are the members that have been rerouted.
	Routes map[ID][]string
}
