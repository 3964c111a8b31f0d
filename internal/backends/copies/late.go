package copies

import (
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

// lateCharge is a charge whose caller was answered while it was on its way to Redis. When its
// outcome is known, Redis is brought into line with what the caller was told.
type lateCharge struct {
	backends.Charge
	sent algorithms.Micros
	// cost is zero unless Redis should end up with the charge applied.
	cost item
	// estimate, unless nil, has underWay among its own.
	estimate *estimate
	underWay int64
}

func (s *Store) newLateCharge(ch *backends.Charge, cost item, t trip) *lateCharge {
	late := &lateCharge{Charge: *ch, sent: t.sent, cost: cost}
	if isOperators(ch.Op) {
		return late
	}
	entry := s.copyOf(ch.Key)
	entry.Value.wasLate = true
	late.estimate = entry.Value.estimate
	if !ch.Op.Traits().GivesBack {
		late.underWay = min(cost.cost, algorithms.MaxCost-late.estimate.underWay)
		late.estimate.underWay += late.underWay
		s.keep(entry, &ch.Limit, t.received)
	}
	return late
}

// follow waits in the background for the outcome of a late charge. The caller does not have the lock.
func (s *Store) follow(late *lateCharge) {
	s.lateCharges.Add(1)
	late.Late.Then(func(outcome backends.Outcome) {
		late.Outcome = outcome
		s.reconcile(late)
		s.lateCharges.Add(-1)
	})
}

func (s *Store) reconcile(late *lateCharge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock()
	defer s.copies.Trim(now)
	if late.estimate != nil {
		late.estimate.underWay -= late.underWay
	}

	ch := &late.Charge
	if ch.Err != nil {
		s.accountFor(ch, late.cost, now)
		return
	}
	for _, correction := range late.corrections() {
		s.outbox.sendSoon(s.addUnsent(s.copyOf(ch.Key), ch, correction, now))
	}
	s.learn(ch, trip{sent: late.sent, received: now})
}

// corrections returns what makes up for any difference between Redis's answer and the caller's.
func (late *lateCharge) corrections() (items []item) {
	if !late.Op.Traits().Deferred { // both have done the same with it
		return nil
	}
	if late.Verdict != algorithms.Fits && late.EarnsStrike() { // Redis's refusal has reached nobody
		items = append(items, late.itemOf(late.Pardon(&late.Reading)))
	}

	counts := !late.cost.isZero()
	switch {
	case counts == late.Kept || late.Cost == 0:
		return items
	case counts:
		return append(items, late.cost)
	case late.TakesTurn(): // an undo would leave it, once others have queued behind
		return append(items, late.itemOf(algorithms.Charge{Op: algorithms.Refund, Cost: late.Cost}))
	default:
		return append(items, late.itemOf(late.Undo(&late.Reading)))
	}
}

func (late *lateCharge) itemOf(ch algorithms.Charge) item {
	return item{op: ch.Op, cost: ch.Cost, at: late.Now, mark: ch.Mark, charges: 1}
}

// awaitLateCharges waits, for a second at most, until none is under way.
func (s *Store) awaitLateCharges() {
	const polls = 100
	for poll := 0; poll < polls && s.lateCharges.Load() > 0; poll++ {
		time.Sleep(time.Second / polls)
	}
}
