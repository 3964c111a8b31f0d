package redis

import (
	"slices"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
)

// This file is the Go side of lua/increment.lua, the shortcut for plain fixed windows with room.
// It costs Redis about half the CPU of the full script.

// maxIncrement keeps the sum of a script call's costs exact in Lua.
const maxIncrement = 1 << 32

// increment is what one call of lua/increment.lua does to one counter.
type increment struct {
	cost int64
	// most is the usage above which the shortcut gives up.
	most   int64
	period algorithms.Micros
	// mark is the end of the window that a backfill is for, or zero.
	mark algorithms.Micros
}

// areIncrements reports whether the charges will most likely just raise bare integers.
func areIncrements(charges []backends.Charge) bool {
	for i := range charges {
		ch := &charges[i]
		plainCost := ch.Cost > 0 && ch.Cost <= maxIncrement
		if !plainCost || !ch.StartFrom.IsZero() || !isBareInteger(&ch.Limit) || !isLikelyToAdd(ch) {
			return false
		}
	}
	return true
}

// isBareInteger reports whether lua/fixed.lua stores the counters of l as integers.
func isBareInteger(l *algorithms.Limit) bool {
	switch l.Algorithm {
	case algorithms.FixedWindow:
		return l.Period%algorithms.Second == 0 && l.Calendar == nil && l.Ban == 0
	case algorithms.SlidingWindow, algorithms.SlidingLog, algorithms.TokenBucket, algorithms.LeakyBucket:
	}
	return false
}

// isLikelyToAdd is the one place that lets an op into the shortcut.
func isLikelyToAdd(ch *backends.Charge) bool {
	switch ch.Op {
	case algorithms.Take:
		return ch.Need == ch.Cost && ch.Cost <= ch.Limit.Count && !ch.RefusedLately
	case algorithms.Record:
		return ch.Need == ch.Cost
	case algorithms.Backfill:
		return true
	case algorithms.Track, algorithms.Peek, algorithms.Refund, algorithms.Undo,
		algorithms.Inspect, algorithms.Reset, algorithms.Unban, algorithms.Pardon:
	}
	return false
}

// encodeIncrements writes the argument of lua/increment.lua: the sum of the charges on each key.
func (c *codec) encodeIncrements(jobs []routing.Job) {
	c.increments = c.increments[:0]
	for _, job := range jobs {
		g := groupOf(job)
		// Being over the limit changes what is kept only in a request that takes.
		takes := hasDeferred(g.charges)
		if g.delivery != nil {
			c.argv2 = appendNumbers(c.argv2, g.delivery.Number, backends.ReceiptTTL.Milliseconds())
		}
		for i, keyIndex := range g.keyIndexes {
			ch := &g.charges[i]
			if keyIndex == len(c.increments) { // the first charge on its key
				c.increments = append(c.increments, increment{most: algorithms.MaxCost, period: ch.Limit.Period, mark: ch.Mark})
			}
			sum := &c.increments[keyIndex]
			sum.cost += ch.Cost
			if ch.Mark != sum.mark { // they are for two windows
				sum.most = 0
			}
			if takes {
				sum.most = min(sum.most, ch.Limit.Count)
			}
		}
	}
	for _, sum := range c.increments {
		c.argv1 = appendNumbers(c.argv1, sum.cost, sum.most, int64(sum.period), int64(sum.mark))
	}
}

func hasDeferred(charges []backends.Charge) bool {
	for i := range charges {
		if charges[i].Op.Traits().Deferred {
			return true
		}
	}
	return false
}

// decodeIncrements gives each charge the usage that it would have left, had it gone alone. If the
// shortcut gave up, it sends the groups to the full script.
func (c *codec) decodeIncrements(jobs []routing.Job, reply string) error {
	if reply == "" {
		for _, job := range jobs {
			groupOf(job).Lane &^= incrementLane
		}
		return routing.ErrSendAgain
	}

	now := algorithms.Micros(numberAt(reply, 0))
	c.used = c.used[:0]
	for i := 1; i < len(reply)/numberSize; i++ {
		c.used = append(c.used, numberAt(reply, i))
	}
	// The reply has the usage after the last charge on each key, so work back from there.
	for _, job := range slices.Backward(jobs) {
		g := groupOf(job)
		for i, keyIndex := range slices.Backward(g.keyIndexes) {
			ch := &g.charges[i]
			isJudged := ch.Op.Traits().Judged
			reading := algorithms.Reading{Kept: isJudged, Now: now, State: algorithms.State{Used: c.used[keyIndex], At: ch.Limit.WindowEnd(now)}}
			if isJudged && reading.Used > ch.Limit.Count {
				reading.Verdict = algorithms.Over
			}
			ch.Outcome = backends.Outcome{Source: backends.Stored, Reading: reading}
			c.used[keyIndex] -= ch.Cost
		}
	}
	return nil
}
