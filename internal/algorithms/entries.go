package algorithms

import (
	"slices"
	"sort"
)

// Log is the charges of a sliding log, oldest first. It stores running sums, so that the total
// takes one subtraction and a wait one binary search. Only differences between sums are used,
// so they may wrap.
type Log struct {
	base    int64 // the running sum before the first entry
	entries []entry
}

type entry struct {
	at  Micros
	sum int64
}

// logOf returns a log of one entry.
func logOf(cost int64, at Micros) Log { return Log{entries: []entry{{at: at, sum: cost}}} }

// Len returns the number of entries.
func (g *Log) Len() int { return len(g.entries) }

// sumBefore returns the running sum of the entries before entry i.
func (g *Log) sumBefore(i int) int64 {
	if i == 0 {
		return g.base
	}
	return g.entries[i-1].sum
}

func (g *Log) costOf(i int) int64 { return g.entries[i].sum - g.sumBefore(i) }

func (g *Log) total() int64 { return g.sumBefore(g.Len()) - g.base }

func (g *Log) newest() Micros {
	if g.Len() == 0 {
		return 0
	}
	return g.entries[g.Len()-1].at
}

// firstFrom returns the first entry made at or after a moment, or Len.
func (g *Log) firstFrom(at Micros) int {
	return sort.Search(g.Len(), func(i int) bool { return g.entries[i].at >= at })
}

// firstReaching returns the first entry that brings the total to cost, or Len.
func (g *Log) firstReaching(cost int64) int {
	return sort.Search(g.Len(), func(i int) bool { return g.entries[i].sum-g.base >= cost })
}

// expire drops the entries made at or before cutoff.
func (g *Log) expire(cutoff Micros) {
	if g.Len() == 0 || g.entries[0].at > cutoff {
		return
	}
	kept := g.firstFrom(cutoff + 1)
	g.base = g.sumBefore(kept)
	g.entries = g.entries[kept:]
}

// frees returns the time of the entry whose expiry frees cost in all, or zero if none does.
func (g *Log) frees(cost int64) Micros {
	if cost <= 0 || cost > g.total() {
		return 0
	}
	return g.entries[g.firstReaching(cost)].at
}

// add merges a cost into the newest entry unless time has moved on. The total saturates at MaxCost.
//
// Count + 1 entries are over the limit whatever came before them, so a log in debt stops growing
// there: its oldest cost moves into the next entry, where a refund can still find it.
func (g *Log) add(l *Limit, cost int64, now Micros) {
	cost = min(cost, MaxCost-g.total())
	if cost <= 0 {
		return
	}
	if g.newest() < now {
		g.entries = append(g.entries, entry{at: now, sum: g.sumBefore(g.Len())})
		if g.Len() > int(l.Count)+1 {
			g.entries = g.entries[1:]
		}
	}
	g.entries[g.Len()-1].sum += cost
}

// maxShifted bounds the entries that one insert rewrites, since a script blocks Redis meanwhile.
const maxShifted = 64

// insert adds a cost as of any moment. The cost joins a later entry if the log is full, or if
// its place is too far back.
func (g *Log) insert(l *Limit, cost int64, at Micros) {
	cost = min(cost, MaxCost-g.total())
	if cost <= 0 || at >= g.newest() {
		g.add(l, cost, at)
		return
	}
	place := g.firstFrom(at)
	isNear := g.Len()-place <= maxShifted
	if !isNear {
		place = g.Len() - maxShifted
	} else if g.entries[place].at != at && g.Len() <= int(l.Count) {
		g.entries = slices.Insert(g.entries, place, entry{at: at, sum: g.sumBefore(place)})
	}
	for i := place; i < g.Len(); i++ {
		g.entries[i].sum += cost
	}
}

// Coarsen merges the newest entry into the one before, at the later time, if both are in the same
// slice of the period. After each charge, it keeps a log to a few entries.
func (g *Log) Coarsen(l *Limit) {
	last := g.Len() - 1
	if last > 0 && l.SameSlice(g.entries[last-1].at, g.entries[last].at) {
		g.entries = slices.Delete(g.entries, last-1, last)
	}
}

// trimTo takes cost off the newest entries until total is left.
func (g *Log) trimTo(total int64) {
	if total == 0 {
		g.entries = nil
		return
	}
	last := g.firstReaching(total)
	g.entries = g.entries[:last+1]
	g.entries[last].sum = g.base + total
}

// undo takes cost off the entry made at mark, and reports whether there is one.
func (g *Log) undo(cost int64, mark Micros) bool {
	marked := g.firstFrom(mark)
	if marked == g.Len() || g.entries[marked].at != mark {
		return false
	}
	cost = min(cost, g.costOf(marked))
	for i := marked; i < g.Len(); i++ {
		g.entries[i].sum -= cost
	}
	if g.costOf(marked) == 0 {
		g.entries = slices.Delete(g.entries, marked, marked+1)
	}
	return true
}
