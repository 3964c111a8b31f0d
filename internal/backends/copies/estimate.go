package copies

import (
	"context"
	"errors"
	"math"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/keys"
)

const (
	// estimateWeight is how many copies one with an estimate weighs as.
	estimateWeight = 3
	// catchUp is how long the other replicas are given to deliver their costs, once Redis is back.
	catchUp = algorithms.Second
)

// estimate is a counter as a replica takes it to be while Redis does not answer: the last reading,
// plus the replica's own costs since, plus those that the others are assumed to have admitted.
//
// A replica whose part is a third assumes that the others admit two for each one that it does. So
// it gives out a third of the room, in this window and in later ones, whatever the algorithm.
type estimate struct {
	key, startFrom keys.Key
	limit          algorithms.Limit

	counter algorithms.Counter
	part    float64
	// roundedUp is the fraction by which counter has been charged too much.
	roundedUp float64
	// isGuess is set once counter has any cost that is only assumed.
	isGuess bool
	// outdated is set if the copy has a newer reading than counter started from.
	outdated bool

	// underWay is the admitted cost of the late charges.
	underWay int64
	// sending is in a delivery, and unsent waits for the next.
	sending, unsent unsent
	// These say whether it is in the outbox's queues.
	isUrgent, isWaiting bool
	// isForgotten is set once it belongs to no copy, and is no orphan.
	isForgotten bool

	// failure is nil unless Redis has failed for this counter, as opposed to being slow. The
	// estimate then stands until standsUntil, and for as long as it is undelivered.
	failure     error
	standsUntil algorithms.Micros
	undelivered bool
}

// estimateFor returns the estimate of a copy, which may be outdated or new, with the limit of ch.
func (s *Store) estimateFor(entry *entry, ch *backends.Charge) *estimate {
	if entry.Value.estimate == nil {
		s.attach(&estimate{key: ch.Key, part: 1, outdated: true}, entry)
	}
	e := entry.Value.estimate
	e.startFrom = ch.StartFrom
	e.limit = ch.Limit
	return e
}

// findEstimate returns the estimate of a counter, or nil.
func (s *Store) findEstimate(key keys.Key) *estimate {
	if entry := s.copies.Find(key); entry != nil {
		return entry.Value.estimate
	}
	return s.orphans[key]
}

func (s *Store) attach(e *estimate, entry *entry) {
	entry.Value.estimate = e
	s.copies.SetWeight(entry, estimateWeight)
}

// dropIfSpent forgets an estimate if the reading of its copy, which is nil for an orphan, says all
// there is to know.
func (s *Store) dropIfSpent(e *estimate, entry *entry, now algorithms.Micros) {
	if e.isForgotten || !e.outdated || !e.isDelivered() || e.stands(now) {
		return
	}
	e.isForgotten = true
	if entry == nil {
		delete(s.orphans, e.key)
		return
	}
	entry.Value.estimate = nil
	s.copies.SetWeight(entry, 1)
}

// update makes the estimate of a copy start again from the reading, unless it is current or stands.
func (s *Store) update(c *counterCopy, now algorithms.Micros) {
	if e := c.estimate; e.outdated && !e.stands(now) {
		e.startAgain(&c.snapshot, c.growth.part(&e.limit, s.fleet.size), s.redisTime(e.key, now))
	}
}

// noteFailure makes the estimate of a copy stand, unless err only says that a caller could not wait.
func (s *Store) noteFailure(c *counterCopy, err error, now algorithms.Micros) {
	if errors.Is(err, backends.ErrTimeout) || errors.Is(err, context.Canceled) {
		return
	}
	s.update(c, now)
	c.wasLate = false
	c.estimate.failure = err
	c.estimate.standsUntil = now + catchUp
	c.estimate.undelivered = true
}

// startAgain makes the counter from a reading, and the costs that Redis does not have yet.
func (e *estimate) startAgain(snapshot *algorithms.Snapshot, part float64, now algorithms.Micros) {
	e.lapse(&e.unsent, now)
	e.counter = snapshot.Counter(&e.limit)
	e.part = part
	e.roundedUp = 0
	e.isGuess = false
	e.outdated = false
	e.failure = nil
	e.undelivered = false

	charges := e.sending.appendCharges(nil, &e.limit)
	charges = e.unsent.appendCharges(charges, &e.limit)
	charges = append(charges, e.limit.Backfill(e.underWay, now))
	for _, ch := range charges {
		e.check(ch, now)
	}
}

// stands reports whether the estimate outweighs any reading. Just after an outage, Redis lacks what
// some replicas have admitted, and would give out the same room again.
func (e *estimate) stands(now algorithms.Micros) bool {
	return e.failure != nil && (now < e.standsUntil || (e.undelivered && e.hasUnsent()))
}

func (e *estimate) noteDelivery(now algorithms.Micros) {
	if e.undelivered {
		e.standsUntil = now + catchUp
		e.undelivered = false
	}
}

// lapse drops the items of u that no longer count. Only in an outage may a replica take its part of
// a bucket's refill for granted: at other times, others may be spending all of that through Redis.
func (e *estimate) lapse(u *unsent, now algorithms.Micros) {
	u.dropEnded(&e.limit, now)
	if e.failure != nil && e.limit.Algorithm.IsBucket() {
		u.refill(&e.limit, e.part, now)
	}
}

// unacknowledged returns the cost that this replica has admitted and Redis may lack.
func (e *estimate) unacknowledged() int64 { return e.underWay + e.sending.cost() + e.unsent.cost() }

func (e *estimate) hasUnsent() bool { return !e.unsent.isEmpty() || !e.sending.isEmpty() }

func (e *estimate) isDelivered() bool { return e.underWay == 0 && !e.hasUnsent() }

func (e *estimate) givesBack() bool { return len(e.unsent.corrections)+len(e.sending.corrections) > 0 }

func (e *estimate) source() backends.Source {
	if e.isGuess {
		return backends.Guessed
	}
	return backends.Copied
}

// peek returns the verdict on a judged charge, and counts no strike.
func (e *estimate) peek(ch algorithms.Charge, now algorithms.Micros) algorithms.Verdict {
	ch.Limit.BanAfter = 0
	return e.check(ch, now)
}

// check is [algorithms.Counter.Check] for the whole fleet.
func (e *estimate) check(ch algorithms.Charge, now algorithms.Micros) algorithms.Verdict {
	if !ch.Op.Traits().Judged { // it is carried out here
		ch.Cost += e.assumeBeside(ch.Cost)
	}
	return e.counter.Check(&ch, now)
}

// commit is [algorithms.Counter.Commit] for the whole fleet. The reading does not show what the
// others are assumed to admit beside ch.
func (e *estimate) commit(ch *algorithms.Charge, verdict algorithms.Verdict, admitted bool, now algorithms.Micros) algorithms.Reading {
	var reading, unused algorithms.Reading
	e.counter.Commit(ch, verdict, admitted, now, &reading)
	if reading.Kept {
		others := algorithms.Charge{Limit: ch.Limit, Op: algorithms.Record, Cost: e.assumeBeside(ch.Cost)}
		e.counter.Commit(&others, algorithms.Fits, true, now, &unused)
		e.counter.Log.Coarsen(&ch.Limit)
	}
	return reading
}

// assumeBeside returns the cost that the other replicas are assumed to add beside this one's.
func (e *estimate) assumeBeside(cost int64) int64 {
	const negligible = 1e-6
	exact := float64(cost)*(1/e.part-1) - e.roundedUp
	whole := max(math.Ceil(exact-negligible), 0)
	e.roundedUp = whole - exact
	e.isGuess = e.isGuess || whole > 0
	return min(int64(whole), algorithms.MaxCost-cost)
}
