package algorithms

import "time"

// Charge is one op on one counter.
type Charge struct {
	Limit Limit
	Op    Op
	// Advisory keeps a charge that does not fit from refusing its request.
	Advisory bool
	// Quota lets the charge refuse its request only if all the request's quota charges would.
	Quota bool
	// Cost is what is added or given back, at most MaxCost.
	Cost int64
	// Need is the room that a judged charge must find, at most MaxCost. It is the Cost, plus
	// what the same request takes from this counter earlier, plus any headroom left for others.
	Need int64
	// MaxWait, unless zero, refuses a take whose turn in a leaky bucket is further off.
	MaxWait Micros
	// Mark names the window, entry or moment that an Undo, a Backfill or a Pardon is about.
	Mark Micros
}

// TakesTurn reports whether ch, if it is kept, has to wait for a turn in a leaky bucket.
func (ch *Charge) TakesTurn() bool {
	op := ch.Op.Traits()
	return ch.Limit.Algorithm.Queues() && op.Deferred && !op.Forced && ch.Cost > 0
}

// EarnsStrike reports whether ch, if it does not fit, counts toward a ban. A cost that could never
// have fitted says nothing about the caller's pace.
func (ch *Charge) EarnsStrike() bool {
	l := &ch.Limit
	return l.Ban > 0 && l.BanAfter > 0 && ch.Op.Traits().Deferred && ch.Need <= l.Capacity()
}

// MaxWaitOf returns the MaxWait for a caller that can wait for d. It rounds down to a millisecond,
// so that the charges of concurrent calls are often equal, but never to zero, which means any wait.
func MaxWaitOf(d time.Duration) Micros { return max(Length(d.Truncate(time.Millisecond)), 1) }

// Verdict says whether a charge fitted. The Lua uses the same numbers.
type Verdict uint8

// The verdicts.
const (
	Fits Verdict = iota
	Over
	Banned
)

// Reading is a counter as a charge left it.
type Reading struct {
	Verdict Verdict
	// Kept reports whether the cost was added.
	Kept bool
	// Now is the time on the store's clock.
	Now Micros
	State
	// BanEnd is when the ban ends, if one is in force.
	BanEnd Micros
}

// Undo returns the charge that gives back ch, which was kept with reading r.
func (ch *Charge) Undo(r *Reading) Charge {
	mark := ch.Limit.Algorithm.arithmetic().mark(&r.State, &ch.Limit)
	return Charge{Limit: ch.Limit, Op: Undo, Cost: ch.Cost, Mark: mark}
}

// Pardon returns the charge that takes back the strike of ch, which did not fit with reading r.
func (ch *Charge) Pardon(r *Reading) Charge { return Charge{Limit: ch.Limit, Op: Pardon, Mark: r.Now} }

// Backfill returns the charge that adds a cost as of an earlier moment. A bucket does not go by the
// moment, so its cost must be only what has not been refilled since.
func (l *Limit) Backfill(cost int64, at Micros) Charge {
	mark := at
	if l.Algorithm.Restarts() {
		mark = l.WindowEnd(at)
	}
	return Charge{Limit: *l, Op: Backfill, Cost: cost, Mark: mark}
}
