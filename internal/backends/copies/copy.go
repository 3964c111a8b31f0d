package copies

import (
	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/table"
	"github.com/rlsd/rlsd/internal/keys"
)

// counterCopy is what a replica knows about one counter.
type counterCopy struct {
	// snapshot is the last reading, which Redis took during trip. usage is its usage.
	snapshot algorithms.Snapshot
	trip     trip
	usage    int64

	// refusedAt is when the counter last had no room, by the replica's clock.
	refusedAt algorithms.Micros
	growth    growth
	// wasLate is set if the last answer for this counter came too late for its caller.
	wasLate bool
	// estimate is nil unless the replica has lately decided for this counter without Redis.
	estimate *estimate
}

// maxOrphans bounds the estimates that are kept, for their unsent cost, after their copies have gone.
const maxOrphans = 50_000

type entry = table.Entry[counterCopy]

func (c *counterCopy) hasReading() bool { return c.snapshot.Now != 0 }

// copyOf returns the copy of a counter, and adds it if need be.
func (s *Store) copyOf(key keys.Key) *entry {
	entry, added := s.copies.FindOrAdd(key)
	if added && s.orphans[key] != nil {
		s.attach(s.orphans[key], entry)
		delete(s.orphans, key)
	}
	return entry
}

// learnInTime takes in a reading that its caller has waited for.
func (s *Store) learnInTime(ch *backends.Charge, t trip) {
	c := s.learn(ch, t)
	c.wasLate = false
	e := c.estimate
	if e == nil || !e.stands(t.received) {
		return
	}
	if ch.Kept || ch.Op.Traits().GivesBack {
		now := s.redisTime(ch.Key, t.received)
		e.check(ch.Charge, now)
		e.commit(&ch.Charge, algorithms.Fits, true, now)
	}
}

// learn takes in the reading of ch, and returns the copy.
func (s *Store) learn(ch *backends.Charge, t trip) *counterCopy {
	entry := s.copyOf(ch.Key)
	c := &entry.Value
	snapshot := ch.Snapshot(&ch.Reading)
	usage := snapshot.Usage(&ch.Limit)
	traits := ch.Op.Traits()

	// Callers take in their readings in any order, and those of one script call have the same time.
	comesLater := usage >= c.usage || traits.GivesBack || traits.Clears
	isNewer := t.sent >= c.trip.received || snapshot.Now > c.snapshot.Now || (snapshot.Now == c.snapshot.Now && comesLater)
	if c.hasReading() && !traits.Clears {
		var total int64
		if isNewer && snapshot.Now >= c.snapshot.Now {
			total = snapshot.GrowthSince(&c.snapshot, &ch.Limit)
		}
		c.growth.add(addedBy(ch), total, s.fleet.size)
	}
	if traits.Clears {
		s.fleet.noteCleared(ch, t.received)
	}
	if !isNewer {
		return c
	}

	c.snapshot = snapshot
	c.trip = t
	c.usage = usage
	if ch.Verdict != algorithms.Fits {
		c.refusedAt = t.received
	}
	s.clockOffset = snapshot.Now - t.received

	if e := c.estimate; e != nil {
		e.outdated = true
		if traits.Clears {
			e.failure = nil
		}
		if clearsUsage(ch.Op) {
			e.unsent = unsent{}
		}
		s.dropIfSpent(e, entry, t.received)
	}
	s.keep(entry, &ch.Limit, t.received)
	return c
}

// addedBy returns what an answered charge has added to its counter, which may be below zero.
func addedBy(ch *backends.Charge) int64 {
	switch {
	case ch.Op.Traits().GivesBack:
		return -ch.Cost
	case ch.Op.Traits().Judged && !ch.Kept:
		return 0
	default:
		return ch.Cost
	}
}

// keep tells the table how long a copy is of use, and what is lost by evicting it.
func (s *Store) keep(entry *entry, l *algorithms.Limit, now algorithms.Micros) {
	c := &entry.Value
	banLeft := c.snapshot.BanEnd - (now + s.clockOffset)
	entry.Expiry = now + max(lifetime(l), banLeft)

	standing := algorithms.Fits
	if banLeft > 0 {
		standing = algorithms.Banned
	} else if c.estimate != nil && !c.estimate.isDelivered() { // this is worth the most in its rank
		standing = algorithms.Over
	}
	s.copies.SetWorth(entry, table.WorthOf(l, c.usage, standing))
}

// lifetime returns how long after its last use a copy is kept. That is longer than any usage lasts,
// since the replica's part is still worth knowing.
func lifetime(l *algorithms.Limit) algorithms.Micros {
	periods := int64(2)
	if l.Burst > l.Count && l.Count > 0 {
		periods += min(l.Burst/l.Count, int64(algorithms.MaxPeriod/l.Period))
	}
	return algorithms.Micros(periods)*l.Period + algorithms.Minute
}

// clear makes a copy forget what an operator has made its counter forget through another replica:
// any ban, and perhaps the usage. What is unsent may have been admitted since, so it stays.
func (c *counterCopy) clear(usageToo bool) {
	c.snapshot.BanEnd = 0
	if usageToo {
		c.snapshot.State = algorithms.State{}
		c.usage = 0
	}
	if c.estimate != nil {
		c.estimate.outdated = true
		c.estimate.failure = nil
	}
}

func clearsUsage(op algorithms.Op) bool {
	switch op {
	case algorithms.Reset:
		return true
	case algorithms.Take, algorithms.Track, algorithms.Record, algorithms.Peek, algorithms.Refund,
		algorithms.Undo, algorithms.Inspect, algorithms.Unban, algorithms.Backfill, algorithms.Pardon:
	}
	return false
}

// forget is told of each copy that the table removes.
func (s *Store) forget(entry *entry, cause table.Cause) {
	e := entry.Value.estimate
	if e == nil {
		return
	}
	isAboutToGo := e.hasUnsent() && e.failure == nil // within a second
	if cause == table.Evicted && isAboutToGo && len(s.orphans) < maxOrphans {
		e.outdated = true
		s.orphans[e.key] = e
		return
	}
	if cause == table.Evicted {
		s.lost.Add(int64(e.unsent.charges()))
	}
	e.unsent = unsent{}
	e.isForgotten = true
	s.outbox.shedForgotten(s.copies.Len())
}
