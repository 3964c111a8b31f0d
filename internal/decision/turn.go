package decision

import (
	"context"
	"slices"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

const (
	maxTurnWait = time.Second
	// turnMargin is left of a caller's deadline to deliver the answer.
	turnMargin = 5 * time.Millisecond
)

// turnLimit is how long Decide may keep one call waiting for its turn in a leaky bucket.
type turnLimit struct {
	ctx context.Context
	// waits is [Batch.WaitForTurn]. An overloaded call gets a turn only if there is no queue.
	waits, overloaded bool
}

func (t turnLimit) left() time.Duration {
	if deadline, ok := t.ctx.Deadline(); ok {
		return min(maxTurnWait, time.Until(deadline)-turnMargin)
	}
	return maxTurnWait
}

// maxWait returns the MaxWait of a take.
func (t turnLimit) maxWait() algorithms.Micros {
	switch {
	case !t.waits:
		return 0
	case t.overloaded:
		return algorithms.MaxWaitOf(0)
	default:
		return algorithms.MaxWaitOf(t.left())
	}
}

// await returns after wait, unless the caller does its own waiting. It reports false if the
// caller left before its turn.
func (t turnLimit) await(wait time.Duration) bool {
	if !t.waits || wait <= 0 {
		return true
	}
	select {
	case <-time.After(min(wait, t.left())):
		return true
	case <-t.ctx.Done():
		return false
	}
}

// giveBackTurns undoes the turns of a batch whose caller has left. A leaky bucket takes one back
// only if nobody has queued behind it.
func (d *Decider) giveBackTurns(ctx context.Context, b *Batch) {
	for _, request := range slices.Backward(b.requests) {
		for i := range slices.Backward(request) {
			ch := &request[i]
			if ch.Kept && ch.TakesTurn() {
				d.store.Apply(ctx, []backends.Request{ch.UndoRequest()})
			}
		}
	}
}
