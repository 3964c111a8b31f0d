package redis

import (
	"context"
	"time"
)

// answerMargin is the most that is kept back from a caller's deadline to decide without Redis
// and deliver the answer.
const answerMargin = 20 * time.Millisecond

// deadline returns when a caller stops waiting for Redis.
func (s *Store) deadline(ctx context.Context) time.Time {
	now := time.Now()
	wait := s.options.Timeout
	if deadline, ok := ctx.Deadline(); ok {
		left := deadline.Sub(now)
		margin := min(left/2, answerMargin)
		wait = min(wait, left-margin)
	}
	return now.Add(wait)
}
