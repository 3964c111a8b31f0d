package copies

import (
	"context"
	"errors"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

// fallBack decides the charges of a request that have an error, and sees to it that Redis will
// learn what they cost. It returns those that are still under way.
//
// Like a store, it first gives every charge a verdict, and then keeps the deferred costs if the
// request is admitted.
func (s *Store) fallBack(request backends.Request, t trip) (late []*lateCharge) {
	commit := func(ch *backends.Charge, admitted bool) {
		cost := s.commitWithoutRedis(ch, admitted, t.received)
		if ch.Late != nil {
			late = append(late, s.newLateCharge(ch, cost, t))
		} else {
			s.accountFor(ch, cost, t.received)
		}
	}

	decided := refusedByAnswered(request)
	for i := range request {
		ch := &request[i]
		if ch.Err == nil {
			continue
		}
		ch.Fallback = fallbackFor(ch, decided)
		s.checkWithoutRedis(ch, t.received)
		if !ch.Op.Traits().Deferred {
			commit(ch, false)
		}
	}

	admitted := !request.Refused()
	for i := range request {
		ch := &request[i]
		if ch.Err != nil && ch.Op.Traits().Deferred {
			commit(ch, admitted)
		}
	}
	return late
}

// refusedByAnswered reports whether the charges that have no error refuse their request.
func refusedByAnswered(request backends.Request) bool {
	var admission algorithms.Admission
	for i := range request {
		verdict := request[i].Verdict
		if request[i].Err != nil {
			verdict = algorithms.Fits
		}
		admission.Add(&request[i].Charge, verdict)
	}
	return !admission.Admits()
}

// fallbackFor returns what decides ch. If its request is decided without it, it neither refuses
// for lack of an answer nor fails the call.
func fallbackFor(ch *backends.Charge, decided bool) backends.Fallback {
	switch {
	case errors.Is(ch.Err, context.Canceled): // nobody is waiting for an answer
		return backends.Fail
	case decided && ch.Fallback != backends.UseCopy:
		return backends.Admit
	default:
		return ch.Fallback
	}
}

// isOperators reports whether op is one that only Redis can carry out.
func isOperators(op algorithms.Op) bool { return !op.Traits().Judged && !op.Traits().GivesBack }

func (s *Store) checkWithoutRedis(ch *backends.Charge, now algorithms.Micros) {
	if isOperators(ch.Op) {
		return
	}
	entry := s.copyOf(ch.Key)
	e := s.estimateFor(entry, ch)
	s.keep(entry, &ch.Limit, now)
	s.update(&entry.Value, now)
	charge := ch.Charge
	// A guess bans nobody. Nor does a refusal that Redis is about to confirm or to overrule.
	if ch.Fallback != backends.UseCopy || e.part < 1 || ch.Late != nil {
		charge.Limit.BanAfter = 0
	}
	ch.Verdict = e.check(charge, s.redisTime(ch.Key, now))

	switch ch.Fallback {
	case backends.UseCopy:
	case backends.Admit:
		ch.Verdict = algorithms.Fits
	case backends.Refuse:
		refuseUnread(ch)
	case backends.Fail:
		refuseUnread(ch)
		ch.Quota = false // the call fails whatever its other quotas say, so nothing may be kept
	}
}

// refuseUnread makes a charge that gets no reading count as one that did not fit.
func refuseUnread(ch *backends.Charge) {
	if ch.Op.Traits().Judged {
		ch.Verdict = algorithms.Over
	}
}

// commitWithoutRedis completes the outcome of ch. It returns what Redis has to be told, if ch does
// not reach it, or a zero item if that is nothing.
func (s *Store) commitWithoutRedis(ch *backends.Charge, admitted bool, now algorithms.Micros) item {
	if isOperators(ch.Op) {
		return item{}
	}
	e := s.copyOf(ch.Key).Value.estimate
	redisNow := s.redisTime(ch.Key, now)
	cost := itemFor(&ch.Charge, e.counter.Used, redisNow)
	source := e.source()
	reading := e.commit(&ch.Charge, ch.Verdict, admitted, redisNow)
	if ch.Fallback == backends.UseCopy {
		ch.Source = source
		ch.Reading = reading
	}

	changesUsage := reading.Kept || ch.Op.Traits().GivesBack
	if !changesUsage || ch.Cost == 0 {
		return item{}
	}
	return cost
}

// accountFor deals with a charge that has failed for good, and with its cost, which may be zero.
// One that may have run is not sent again.
func (s *Store) accountFor(ch *backends.Charge, cost item, now algorithms.Micros) {
	switch {
	case cost.isZero():
	case !ch.MayHaveRun:
		s.outbox.sendSoon(s.addUnsent(s.copyOf(ch.Key), ch, cost, now))
	case ch.Op.Traits().Forced && !ch.Op.Traits().Deferred: // a record
		s.lost.Add(1)
	}
	if entry := s.copies.Find(ch.Key); entry != nil && entry.Value.estimate != nil {
		s.noteFailure(&entry.Value, ch.Err, now)
	}
}
