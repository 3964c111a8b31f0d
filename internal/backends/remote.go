package backends

import (
	"context"
	"errors"
	"time"

	"github.com/rlsd/rlsd/internal/keys"
)

// Remote is counters across a network, whose answers can be late or lost. Package copies makes a
// [Store] of one.
type Remote interface {
	// Apply is that of a [Store], but for two things. It has no use for a Fallback: a charge with
	// an error has no verdict. And it undoes nothing, so a refused request may have been kept in
	// some shards.
	Apply(ctx context.Context, requests []Request)

	// Deliver applies deliveries, and waits until every charge has its final outcome.
	Deliver(deliveries []Delivery)
	// Shard returns what the keys of one delivery have in common.
	Shard(key keys.Key) keys.Tag

	// Announce puts up a replica's announcement for a time, in place of its last, and returns those
	// of all the replicas. A time of zero takes it down.
	Announce(ctx context.Context, replica, announcement string, ttl time.Duration) ([]string, error)
}

// ErrTimeout means that the caller could not wait for an answer. Unlike other errors, it does not
// say that the store has failed.
var ErrTimeout = errors.New("no answer from Redis in time")

// Late is a charge that was still under way when its caller stopped waiting.
type Late interface {
	// Then has follow called once with the final outcome, perhaps before Then returns. It is
	// called once at most, and follow must not block.
	Then(follow func(Outcome))
}

// ReceiptTTL is how long a remote store remembers a delivery.
const ReceiptTTL = 10 * time.Minute

// Delivery is charges that are safe to send again: they are applied in one step, and only if the
// store has no receipt for them. Otherwise they only read their counters. None of them is judged.
type Delivery struct {
	// Receipt has the shard as its tag, and names the sender. The store keeps the last Number there.
	Receipt keys.Key
	// Number is greater than that of any earlier delivery with this Receipt.
	Number  int64
	Charges Request
}

// Hints are what a replica's copy expects of a charge. They let a remote store save work, and it
// may ignore them.
type Hints struct {
	// RefusedLately means that the counter probably has no room.
	RefusedLately bool
	// TryFirst asks a store that cannot apply the request in one step to start with this charge,
	// and to skip the other steps if it refuses. At most one charge of a request has it.
	TryFirst bool
}
