package model

// UsageQuery asks what fills the store. Keys are any bytes, so they do not travel as JSON's text.
type UsageQuery struct {
	Prefix []byte `json:"prefix"`
	// Depth is how many names, each ending in a slash, are told apart below Prefix.
	Depth int `json:"depth"`
}

// Usage is what one member holds under a prefix.
type Usage struct {
	Revision int64 `json:"revision"`
	// Depth is less than was asked for if there were too many prefixes.
	Depth    int         `json:"depth"`
	Prefixes int         `json:"prefixes"`
	Total    PrefixUsage `json:"total"`
	// Largest and Hottest are the first few by bytes and by recent writes.
	Largest []PrefixUsage `json:"largest"`
	Hottest []PrefixUsage `json:"hottest"`
	// RecentSeconds is how far back writes are counted. RecentCompacted means that some of those are gone.
	RecentSeconds   int64 `json:"recent_seconds"`
	RecentCompacted bool  `json:"recent_compacted"`
	// Compacting means that a compaction ran meanwhile, so that some deleted keys may count as live.
	Compacting bool `json:"compacting"`
}

// PrefixUsage counts the bytes of keys and values, without the database's overhead.
type PrefixUsage struct {
	Prefix    []byte `json:"prefix"`
	Keys      int64  `json:"keys"`
	LiveBytes int64  `json:"live_bytes"`
	// HistoryBytes are of overwritten and deleted keys, which a compaction would free.
	HistoryBytes int64 `json:"history_bytes"`
	RecentWrites int64 `json:"recent_writes"`
}
