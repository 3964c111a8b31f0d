package copies

import (
	"slices"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

// maxCorrections bounds those of one counter. Its costs are bounded by the slices of a period.
const maxCorrections = 1024

// unsent is what Redis has yet to be told about one counter.
type unsent struct {
	// corrections are refunds, undos and pardons. They are for what Redis has, so they go first.
	corrections []item
	costs       []item
}

// item is one or more charges with the same op.
type item struct {
	op algorithms.Op
	// charges is how many have been merged. It is zero only in the zero item.
	charges int32
	cost    int64
	// at is when the last was made or, for a cost in a bucket, when refilling gets to it.
	at algorithms.Micros
	// mark is that of an undo or a pardon.
	mark algorithms.Micros
}

// addUnsent notes something that Redis has to be told about the counter of ch. The caller puts the
// estimate in the outbox.
func (s *Store) addUnsent(entry *entry, ch *backends.Charge, it item, now algorithms.Micros) *estimate {
	e := s.estimateFor(entry, ch)
	e.lapse(&e.unsent, s.redisTime(ch.Key, now))
	if !e.unsent.add(it, &e.limit) {
		s.lost.Add(1)
	}
	s.keep(entry, &ch.Limit, now)
	return e
}

// cancelUnsent takes off the refunds of a request what they can cancel here. Otherwise one could
// reach Redis before its cost does, and find nothing to give back.
func (s *Store) cancelUnsent(request backends.Request, now algorithms.Micros) {
	for i := range request {
		ch := &request[i]
		if !ch.Op.Traits().GivesBack {
			continue
		}
		if e := s.findEstimate(ch.Key); e != nil {
			e.lapse(&e.unsent, s.redisTime(ch.Key, now))
			left := e.unsent.cancelCosts(ch.Cost)
			e.check(algorithms.Charge{Limit: ch.Limit, Op: algorithms.Refund, Cost: ch.Cost - left}, s.redisTime(ch.Key, now))
			ch.Cost = left
		}
	}
}

// itemFor returns ch as an item. If its counter is a bucket, that owed so many tokens before it.
func itemFor(ch *algorithms.Charge, owed int64, now algorithms.Micros) item {
	l := &ch.Limit
	switch {
	case ch.Op.Traits().GivesBack:
		return item{op: ch.Op, cost: ch.Cost, at: now, mark: ch.Mark, charges: 1}
	case l.Algorithm.IsBucket(): // what it owed is refilled first
		return item{op: algorithms.Backfill, cost: ch.Cost, at: now + refillTime(l, float64(owed)), charges: 1}
	default:
		return item{op: algorithms.Backfill, cost: ch.Cost, at: now, charges: 1}
	}
}

func (it *item) isZero() bool { return it.charges == 0 }

func (it *item) merge(other item) {
	it.cost = min(it.cost+other.cost, algorithms.MaxCost)
	it.charges = max(it.charges+other.charges, it.charges) // it may overflow in a long outage
}

func (u *unsent) isEmpty() bool { return len(u.corrections)+len(u.costs) == 0 }

func (u *unsent) charges() (total int) {
	for i := range u.corrections {
		total += int(u.corrections[i].charges)
	}
	for i := range u.costs {
		total += int(u.costs[i].charges)
	}
	return total
}

func (u *unsent) cost() (total int64) {
	for i := range u.costs {
		total += u.costs[i].cost
	}
	return total
}

// add takes in an item, and reports whether there was room for it.
func (u *unsent) add(it item, l *algorithms.Limit) bool {
	switch it.op {
	case algorithms.Backfill:
		u.addCost(it, l)
		return true
	case algorithms.Refund:
		it.cost = u.cancelCosts(it.cost)
		return it.cost == 0 || u.addCorrection(it, l)
	case algorithms.Undo, algorithms.Pardon:
		return u.addCorrection(it, l)
	case algorithms.Take, algorithms.Track, algorithms.Record, algorithms.Peek,
		algorithms.Inspect, algorithms.Reset, algorithms.Unban:
	}
	panic("cannot deliver a " + it.op.String())
}

func (u *unsent) addCost(it item, l *algorithms.Limit) {
	for i := range slices.Backward(u.costs) {
		cost := &u.costs[i]
		if l.Algorithm.IsBucket() {
			cost.merge(it)
			return
		}
		if l.SameSlice(cost.at, it.at) {
			cost.merge(it)
			cost.at = max(cost.at, it.at)
			return
		}
	}
	u.costs = append(u.costs, it)
}

// cancelCosts takes a refund off the newest costs, and returns what is left of it.
func (u *unsent) cancelCosts(refund int64) int64 {
	for refund > 0 && len(u.costs) > 0 {
		newest := &u.costs[len(u.costs)-1]
		cancelled := min(refund, newest.cost)
		refund -= cancelled
		newest.cost -= cancelled
		if newest.cost == 0 {
			u.costs = u.costs[:len(u.costs)-1]
		}
	}
	return refund
}

func (u *unsent) addCorrection(it item, l *algorithms.Limit) bool {
	if len(u.corrections) > 0 {
		last := &u.corrections[len(u.corrections)-1]
		sameTarget := last.mark == it.mark && l.SameSlice(last.at, it.at)
		if sameTarget && last.op.Traits().GivesBack && it.op.Traits().GivesBack {
			last.merge(it)
			return true
		}
	}
	if len(u.corrections) == maxCorrections {
		return false
	}
	u.corrections = append(u.corrections, it)
	return true
}

// addAll takes in the items of a later unsent, and returns how many charges there was no room for.
func (u *unsent) addAll(later unsent, l *algorithms.Limit) (lost int) {
	for _, it := range slices.Concat(later.corrections, later.costs) {
		if !u.add(it, l) {
			lost += int(it.charges)
		}
	}
	return lost
}

// dropEnded drops the items whose window has passed, so that none goes to a later one.
func (u *unsent) dropEnded(l *algorithms.Limit, now algorithms.Micros) {
	u.corrections = slices.DeleteFunc(u.corrections, func(it item) bool {
		return it.op.Traits().GivesBack && now >= l.LapsesAt(it.at)
	})
	if !l.Algorithm.IsBucket() {
		u.costs = slices.DeleteFunc(u.costs, func(it item) bool { return now >= l.LapsesAt(it.at) })
	}
}

// refill takes off a bucket's cost what the replica's part of the rate has earned since.
func (u *unsent) refill(l *algorithms.Limit, part float64, now algorithms.Micros) {
	if len(u.costs) == 0 {
		return
	}
	owed := &u.costs[0]
	refilled := float64(max(now-owed.at, 0)) / float64(l.Period) * float64(l.Count) * part
	if refilled >= 1 { // no more than this is ever paid back
		owed.cost = min(owed.cost, l.Burst+l.Count)
	}
	if refilled >= float64(owed.cost) {
		u.costs = u.costs[:0]
		return
	}
	whole := int64(refilled)
	owed.cost -= whole
	owed.at += refillTime(l, float64(whole)/part)
}

// refillTime returns how long a bucket takes to earn some tokens.
func refillTime(l *algorithms.Limit, tokens float64) algorithms.Micros {
	periods := tokens / float64(max(l.Count, 1))
	return algorithms.Micros(min(periods*float64(l.Period), float64(algorithms.MaxPeriod)))
}

// appendCharges appends the charges that tell Redis all of u.
func (u *unsent) appendCharges(charges []algorithms.Charge, l *algorithms.Limit) []algorithms.Charge {
	for _, it := range u.corrections {
		charges = append(charges, algorithms.Charge{Limit: *l, Op: it.op, Cost: it.cost, Mark: it.mark})
	}
	for _, it := range u.costs {
		charges = append(charges, l.Backfill(it.cost, it.at))
	}
	return charges
}
