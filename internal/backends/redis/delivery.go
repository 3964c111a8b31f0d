package redis

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
	"github.com/rlsd/rlsd/internal/keys"
)

// singleNodeShards is the number of shards outside Cluster. One would do, but a script blocks Redis,
// so several short deliveries are better than a long one.
const singleNodeShards = 8

// Shard implements [backends.Remote]. In a cluster, the counters of a slot share a receipt.
func (s *Store) Shard(key keys.Key) keys.Tag {
	if s.isCluster() {
		return tagsBySlot()[slotOf(key)]
	}
	return keys.Tag{key[0] % singleNodeShards}
}

// tagsBySlot has the first tag of each slot.
var tagsBySlot = sync.OnceValue(func() map[uint16]keys.Tag {
	tags := make(map[uint16]keys.Tag, routing.SlotCount)
	var key keys.Key
	for n := uint32(0); len(tags) < routing.SlotCount; n++ {
		binary.LittleEndian.PutUint32(key[:], n)
		if _, found := tags[slotOf(key)]; !found {
			tags[slotOf(key)] = key.Tag()
		}
	}
	return tags
})

// Deliver implements [backends.Remote].
func (s *Store) Deliver(deliveries []backends.Delivery) {
	const never = 24 * time.Hour // the router's own timeouts finish every group
	r := s.startRound(context.Background())
	for i := range deliveries {
		r.addDelivery(&deliveries[i])
	}
	r.run(time.Now().Add(never))
}

// addDelivery puts in a delivery, as one group.
func (r *round) addDelivery(d *backends.Delivery) {
	for i := range d.Charges {
		r.originals = append(r.originals, &d.Charges[i])
		r.finished = append(r.finished, atomic.Bool{})
	}
	r.charges = append(r.charges, d.Charges...)
	r.groups = append(r.groups, group{Route: routing.Route{Size: len(d.Charges)}, round: r, delivery: d})
}

// addReceipt writes the step that starts a delivery.
func (c *codec) addReceipt(d *backends.Delivery) {
	c.argv1 = appendReceipt(c.argv1, d.Number)
	c.argv2 = appendStep(c.argv2, c.indexOfKey(d.Receipt), noKey, len(c.distinct), false)
	c.distinct = append(c.distinct, &noCharge)
}

// noCharge takes the place of a receipt among the distinct charges. No charge is equal to it.
var noCharge algorithms.Charge
