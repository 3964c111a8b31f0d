package redis

import (
	"context"
	"time"

	"github.com/rlsd/rlsd/internal/backends"
)

// A margin is kept back from a caller's deadline, to decide without Redis and deliver the answer.
// Timers fire late, so that takes about 1 ms, and over 3 ms once in a hundred times.
const (
	maxMargin = 20 * time.Millisecond
	// tightMargin gets most such answers there in time.
	tightMargin = 2 * time.Millisecond
	// A reply from a far node comes between minReplyLag and maxReplyLag later than its distance,
	// since a job first waits for its flush.
	minReplyLag = time.Millisecond
	maxReplyLag = 5 * time.Millisecond
)

// deadline returns when a caller stops waiting for Redis.
func (s *Store) deadline(ctx context.Context, requests []backends.Request) time.Time {
	now := time.Now()
	wait := s.options.Timeout
	if deadline, ok := ctx.Deadline(); ok {
		left := deadline.Sub(now)
		wait = min(wait, left-s.margin(left, requests))
	}
	return now.Add(wait)
}

// margin returns how much to keep back of the time that a caller has left.
func (s *Store) margin(left time.Duration, requests []backends.Request) time.Duration {
	for _, request := range requests {
		for i := range request {
			if ch := &request[i]; ch.Fallback != backends.Fail {
				return marginForAnswer(left, s.distanceTo(ch))
			}
		}
	}
	return marginForError(left)
}

// marginForAnswer is a quarter of the time left, unless Redis would answer in just that quarter.
func marginForAnswer(left, distance time.Duration) time.Duration {
	tight := min(tightMargin, left/2)
	usual := min(max(left/4, tight), maxMargin)
	spare := left - distance
	tooFar := spare < tight+minReplyLag
	if distance == 0 || tooFar {
		return usual
	}
	return min(max(spare-maxReplyLag, tight), usual)
}

// marginForError is small, because an error that comes late is no worse than one in time.
func marginForError(left time.Duration) time.Duration { return min(left/20, maxMargin) }

// distanceTo returns the round trip to the node of a charge, or 0 if the node is near.
func (s *Store) distanceTo(ch *backends.Charge) time.Duration {
	return s.router.Owner(s.slotOf(ch.Key)).Distance()
}
