package copies

import (
	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

const (
	// freshFor is how long a copy refuses without asking Redis, and so how long a refund on another
	// replica can take to show.
	freshFor = 800 * algorithms.Millisecond
	// hintFor is how long after a refusal a counter is expected to refuse again.
	hintFor = 2 * algorithms.Second
)

// refuse answers a request, and returns true, if the copies know that it is refused and would change
// no counter. Otherwise it leaves the charges with hints and no outcome.
func (s *Store) refuse(request backends.Request, now algorithms.Micros) bool {
	anySuspect := false
	for i := range request {
		ch := &request[i]
		ch.Hints = backends.Hints{}
		ch.Outcome = backends.Outcome{}
		if entry := s.copies.Find(ch.Key); entry != nil && entry.Value.mayRefuse(ch, now) {
			anySuspect = true
		}
	}
	return anySuspect && s.refuseSuspect(request, now)
}

// mayRefuse is a quick test, which is false for nearly every charge that has room.
func (c *counterCopy) mayRefuse(ch *backends.Charge, now algorithms.Micros) bool {
	wasFull := c.usage+ch.Need > ch.Limit.Capacity() || c.refusedLately(now)
	return wasFull || c.snapshot.BanEnd != 0 || c.estimate != nil || c.wasLate
}

func (c *counterCopy) refusedLately(now algorithms.Micros) bool { return now < c.refusedAt+hintFor }

func (s *Store) refuseSuspect(request backends.Request, now algorithms.Micros) bool {
	// A request that changes a counter even when it is refused has to be sent whole.
	mustBeSent := false
	onlyAsks := true
	var tryFirst *backends.Charge
	for i := range request {
		ch := &request[i]
		if !onlyAsksForRoom(ch.Op) {
			onlyAsks = false
			continue
		}
		entry := s.copies.Find(ch.Key)
		if entry == nil {
			continue
		}
		changesCounter := s.foretell(&entry.Value, ch, now)
		mustBeSent = mustBeSent || changesCounter

		// A refusal that counts toward a ban goes first, since the other charges may never be sent.
		refusesAlone := ch.RefusedLately && !ch.Advisory && !ch.Quota
		if refusesAlone && (tryFirst == nil || changesCounter) {
			tryFirst = ch
		}
	}

	if onlyAsks && !mustBeSent && request.Refused() {
		s.refused.Add(1)
		s.readEstimates(request, now)
		return true
	}
	for i := range request {
		request[i].Outcome = backends.Outcome{}
	}
	if onlyAsks && tryFirst != nil {
		tryFirst.TryFirst = true
	}
	return false
}

// readEstimates gives their readings to the charges of a refused request that estimates have judged.
func (s *Store) readEstimates(request backends.Request, now algorithms.Micros) {
	for i := range request {
		if ch := &request[i]; ch.Err != nil {
			s.checkWithoutRedis(ch, now)
			s.commitWithoutRedis(ch, false, now)
		}
	}
}

// foretell gives ch the outcome that its copy is sure of, if any, and its hints. It reports whether
// Redis would change the counter even if it refused the request, as it does to count a strike.
func (s *Store) foretell(c *counterCopy, ch *backends.Charge, now algorithms.Micros) (changesCounter bool) {
	if c.wasLate { // the caller will most likely be answered without Redis, and so must earn no strike there
		ch.Limit.BanAfter = 0
	}
	ch.RefusedLately = c.refusedLately(now)

	if e := c.estimate; e != nil {
		if e.stands(now) && ch.Fallback == backends.UseCopy {
			if verdict := e.peek(ch.Charge, s.redisTime(ch.Key, now)); verdict != algorithms.Fits {
				ch.Verdict = verdict
				ch.Err = e.failure
			}
			return false
		}
		if e.givesBack() { // the reading is about to change
			return false
		}
	}

	reading, changesCounter := c.read(&ch.Charge, now)
	if reading.Verdict != algorithms.Fits {
		c.refusedAt = now
		ch.RefusedLately = true
	}
	if c.isSureOf(ch, now) {
		ch.Outcome = backends.Outcome{Source: backends.Copied, Reading: reading}
	}
	return changesCounter
}

// readSkipped gives a reading, if its copy is sure of one, to a charge that Redis has skipped since
// its request was refused already.
func (s *Store) readSkipped(ch *backends.Charge, now algorithms.Micros) {
	if entry := s.copies.Find(ch.Key); entry != nil && entry.Value.isSureOf(ch, now) {
		ch.Source = backends.Copied
		ch.Reading, _ = entry.Value.read(&ch.Charge, now)
	}
}

// isSureOf reports whether the copy is fresh, and says enough to stand in for Redis.
func (c *counterCopy) isSureOf(ch *backends.Charge, now algorithms.Micros) bool {
	age := now - c.trip.sent
	return c.hasReading() && age >= 0 && age < freshFor && c.snapshot.Decides(&ch.Charge)
}

// read returns the reading that ch would get in a refused request, if nobody else has charged the
// counter, and whether that would change the counter.
//
// Redis read its clock at some moment of the trip. Judged as late as that allows, a refusal is never
// repeated for too long. Timed as early as that allows, a wait is never too short.
func (c *counterCopy) read(ch *algorithms.Charge, now algorithms.Micros) (reading algorithms.Reading, changed bool) {
	if !c.hasReading() {
		return reading, false
	}
	counter := c.snapshot.Counter(&ch.Limit)
	latest := c.snapshot.Now + (now - c.trip.sent)
	verdict := counter.Check(ch, latest)
	counter.Commit(ch, verdict, false, latest, &reading)
	reading.Now = c.snapshot.Now + max(now-c.trip.received, 0)
	return reading, counter.Changed
}

// onlyAsksForRoom reports whether op asks for room, and adds no cost if its request is refused.
func onlyAsksForRoom(op algorithms.Op) bool {
	traits := op.Traits()
	return traits.Judged && (traits.Deferred || traits.ReadOnly)
}
