package backends

// Stats is the state of a server's stores, and their totals since it started.
type Stats struct {
	// Nodes are the Redis nodes that hold counters, in order of address. It is empty only
	// without Redis.
	Nodes []NodeStats
	// LostRecords counts the records that were not applied, or not known to be.
	LostRecords int64
	// RememberedRefusals counts the requests refused without asking Redis.
	RememberedRefusals int64
	// Tolerated counts the requests admitted without asking Redis, within their tolerance.
	Tolerated int64
	// MemoryCounters is the number of counters in this process.
	MemoryCounters int
	// Embedded is nil with Redis.
	Embedded *EmbeddedStats
}

// EmbeddedStats is the state of the store of a server without Redis.
type EmbeddedStats struct {
	// Evictions counts the counters that were forgotten for lack of room, by the name of their rank.
	Evictions map[string]uint64
	// Unsaved is set while the state file cannot be written.
	Unsaved bool
}

// NodeStats is the state of one Redis node.
type NodeStats struct {
	Addr string
	// EvictionPolicy is the node's maxmemory-policy, if that can lose counters.
	EvictionPolicy string
	// EvictionErr is why the node does not tell its policy, or nil.
	EvictionErr error
	// Err is why the node's breaker is open, or nil.
	Err error
	// HeldRecords is the number of charges on its counters that are unsent.
	HeldRecords int
}
