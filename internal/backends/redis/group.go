package redis

import (
	"errors"
	"time"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
	"github.com/rlsd/rlsd/internal/keys"
)

// A group's lane says which script it goes to. It is the sum of these flags.
const (
	// incrementLane is lua/increment.lua, in place of lua/apply.lua.
	incrementLane = 1 << iota
	// liveLane is all but deliveries. Those go first in a flush, since a refund may be for their cost.
	liveLane
)

// maxShortcutDistance is the longest round trip to a node that gets the shortcut, which costs a
// second one when it gives up.
const maxShortcutDistance = 4 * time.Millisecond

// group is the charges of one request in one slot, which a script applies in one step. It is the
// store's [routing.Job].
type group struct {
	routing.Route
	round *round
	// charges are those of the round from index start.
	charges []backends.Charge
	start   int
	// delivery is nil unless the charges are one.
	delivery *backends.Delivery

	// keyIndexes has the place of each charge's key in its script call. The codec sets it.
	keyIndexes []int
	// metFull is set once Redis has turned the group down for lack of memory.
	metFull bool
}

// groupOf returns the group that a job of this store is.
func groupOf(job routing.Job) *group { return job.(*group) }

func (g *group) chooseLane() (lane uint8) {
	if g.delivery == nil {
		lane |= liveLane
	}
	store := g.round.store
	mayBeFull := g.metFull || store.full.isLikely()
	isFar := store.router.Owner(g.Slot).Distance() > maxShortcutDistance
	if areIncrements(g.charges) && !mayBeFull && !isFar {
		lane |= incrementLane
	}
	return lane
}

func (g *group) isIncrement() bool { return g.Lane&incrementLane != 0 }

// Abandoned implements [routing.Job].
func (g *group) Abandoned() error { return g.round.callerGone() }

// Split implements [routing.Job]. In a cluster, a group's charges are in order of key.
func (g *group) Split() []routing.Job {
	if g.delivery != nil { // it cannot leave its receipt, so it fails until the slot has moved
		return []routing.Job{g}
	}
	var parts []routing.Job
	for start := 0; start < len(g.charges); {
		key := g.charges[start].Key
		end := start + 1
		for end < len(g.charges) && g.charges[end].Key == key {
			end++
		}
		part := *g
		part.Route = routing.Route{Slot: g.Slot, Lane: liveLane, OnlyKey: string(key[:]), Size: end - start}
		part.charges = g.charges[start:end]
		part.start = g.start + start
		for i := range part.charges {
			part.charges[i].StartFrom = keys.Key{} // a second key, which may be on the other node
		}
		parts = append(parts, &part)
		start = end
	}
	return parts
}

// ProbeKey implements [routing.Job].
func (g *group) ProbeKey() string { return probeKey(g.round.store.options.Prefix, g.charges[0].Key) }

// Finish implements [routing.Job]. It hands the charges back to the round, and the group must not
// be used afterwards.
func (g *group) Finish(result routing.Result) {
	if result.Fate != routing.Answered {
		if errors.Is(result.Err, ErrFull) && !g.metFull {
			g.resendToFull()
			return
		}
		for i := range g.charges {
			g.charges[i].Outcome = backends.Outcome{Err: result.Err, MayHaveRun: result.Fate == routing.MayHaveRun}
		}
	}
	g.round.finish(g.start, len(g.charges))
}
