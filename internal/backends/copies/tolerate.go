package copies

import (
	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

// maxTolerated bounds the charges of a request that is admitted from copies, since each is compared
// with those before it.
const maxTolerated = 64

// tolerate admits a request without Redis, and returns true, if every charge has a copy with room and
// fits this replica's allowance. Otherwise it changes only outcomes.
//
// A replica never has more than its allowance unacknowledged, and every acknowledgement brings a new
// reading. So all that the newest reading with room has missed is one allowance for each replica.
func (s *Store) tolerate(request backends.Request, now algorithms.Micros) bool {
	for i := range request {
		if request[i].Tolerance == 0 {
			return false
		}
	}
	if len(request) == 0 || len(request) > maxTolerated || !s.fleet.grantsAllowances(now) {
		return false
	}
	if len(s.orphans) >= maxOrphans/2 { // deliveries have fallen behind evictions, which would soon lose costs
		return false
	}
	for i := range request {
		if !s.readTolerated(&request[i], addedBefore(request, i), now) {
			return false
		}
	}
	for i := range request {
		s.keepTolerated(&request[i], now)
	}
	s.tolerated.Add(1)
	return true
}

// addedBefore returns what a request adds to the counter of charge i before that charge.
func addedBefore(request backends.Request, i int) (cost int64) {
	for j := range i {
		if request[j].Key == request[i].Key {
			cost += request[j].Cost
		}
	}
	return cost
}

func (s *Store) allowance(ch *backends.Charge) int64 {
	return ch.Tolerance.Of(&ch.Limit) / int64(s.fleet.size)
}

// readTolerated gives ch the outcome that it has in an admitted request, and reports whether that
// needs no trip to Redis.
func (s *Store) readTolerated(ch *backends.Charge, addedBefore int64, now algorithms.Micros) bool {
	entry := s.copies.Find(ch.Key)
	if entry == nil || !entry.Value.hasReading() {
		return false
	}
	c := &entry.Value
	redisNow := s.redisTime(ch.Key, now)
	unacknowledged := addedBefore
	if e := c.estimate; e != nil {
		if e.stands(now) {
			return false
		}
		e.failure = nil
		e.lapse(&e.unsent, redisNow)
		unacknowledged += e.unacknowledged()
	}

	// A charge that adds nothing would never be delivered, and so would never renew the reading.
	adds := ch.Op.Traits().MayAdd() && ch.Cost > 0
	if !adds || unacknowledged+ch.Cost > s.allowance(ch) {
		return false
	}

	counter := c.snapshot.CounterAtMost(&ch.Limit)
	if unacknowledged > 0 {
		earlier := ch.Limit.Backfill(unacknowledged, redisNow)
		counter.Check(&earlier, redisNow)
	}
	if counter.Check(&ch.Charge, redisNow) != algorithms.Fits {
		return false
	}
	ch.Outcome = backends.Outcome{Source: backends.Copied}
	counter.Commit(&ch.Charge, algorithms.Fits, true, redisNow, &ch.Reading)
	return true
}

// keepTolerated leaves the cost of ch unsent. It is delivered early once it has used half the
// allowance, so that the other half lasts until Redis has answered.
func (s *Store) keepTolerated(ch *backends.Charge, now algorithms.Micros) {
	cost := itemFor(&ch.Charge, ch.Used-ch.Cost, s.redisTime(ch.Key, now))
	e := s.addUnsent(s.copyOf(ch.Key), ch, cost, now)
	e.outdated = true
	if 2*e.unsent.cost() >= s.allowance(ch) {
		s.outbox.sendSoon(e)
	} else {
		s.outbox.sendLater(e, now)
	}
}
