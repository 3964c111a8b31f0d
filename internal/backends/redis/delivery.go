package redis

import (
	"context"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/keys"
)

// singleNodeShards is the number of shards outside Cluster. One would do, but a script blocks Redis,
// so several short deliveries are better than a long one.
const singleNodeShards = 8

// Shard implements [backends.Remote].
func (s *Store) Shard(key keys.Key) keys.Tag {
	if s.isCluster() {
		return key.Tag()
	}
	return keys.Tag{key[0] % singleNodeShards}
}

// Deliver implements [backends.Remote].
func (s *Store) Deliver(deliveries []backends.Delivery) {
	const never = 24 * time.Hour // the router's own timeouts finish every group
	r := s.startRound(context.Background())
	for i := range deliveries {
		d := &deliveries[i]
		r.add(d.Charges, everyCharge) // they have one shard, so they make one group
		r.groups[i].delivery = d
	}
	r.run(time.Now().Add(never))
}

// addReceipt writes the step that starts a delivery.
func (c *codec) addReceipt(d *backends.Delivery) {
	c.argv1 = appendReceipt(c.argv1, d.Number)
	c.argv2 = appendStep(c.argv2, c.indexOfKey(d.Receipt), noKey, len(c.distinct), false)
	c.distinct = append(c.distinct, &noCharge)
}

// noCharge takes the place of a receipt among the distinct charges. No charge is equal to it.
var noCharge algorithms.Charge
