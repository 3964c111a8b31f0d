package table

import "github.com/rlsd/rlsd/internal/algorithms"

const (
	// sweepPerEntry is how many entries are checked for expiry for each one that is added.
	sweepPerEntry = 2

	// A rank that holds no more than one part in protectedPart of the bound loses nothing.
	// Otherwise a table that is full of quotas or bans would enforce no other limit.
	protectedPart = 10

	// A victim is chosen from between minSamples and maxSamples random entries.
	minSamples = 4
	maxSamples = 128

	// banSamples is how many random bans an eviction looks at, for one that has ended.
	banSamples = 16
)

// Cause is why Trim removes an entry.
type Cause uint8

const (
	// Expired means that the entry's expiry has come.
	Expired Cause = iota
	// Evicted means that the table is full, and the entry is lost.
	Evicted
)

// Trim removes expired entries, at a pace that keeps up with those added, and then evicts until
// the table is within its bound. It takes next to no time if the table has not grown.
//
// It evicts from the lowest rank that holds over a tenth of the bound. So no flood of short
// counters costs another while the higher ranks fill at most nine tenths, and no flood of long ones
// costs a higher one while those fill at most eight. A ban in force goes only when bans alone are
// past the bound. Beside that many bans the other ranks keep their tenths, so the table may pass
// its bound by three tenths.
func (t *Table[V]) Trim(now algorithms.Micros) {
	t.sweep(t.added*sweepPerEntry, now)
	t.added = 0
	for t.weight() > t.bound && t.Len() > 1 {
		rank, found := t.rankToEvict()
		if !found {
			return
		}
		victim := t.victim(rank, now)
		if rank != Short && victim.Expiry > now {
			if ended := t.demoteEndedBan(now); ended != nil && ended.worth < victim.worth {
				victim = ended
			}
		}
		t.drop(victim, now)
	}
}

func (t *Table[V]) weight() int {
	total := 0
	for rank := range t.ranks {
		total += t.ranks[rank].weight
	}
	return total
}

// sweep removes the expired entries among the next few.
func (t *Table[V]) sweep(entries int, now algorithms.Micros) {
	for range entries {
		if t.Len() == 0 {
			return
		}
		t.lastSwept++
		if int(t.lastSwept) >= t.Len() {
			t.lastSwept = 0
		}
		if e := t.at(t.lastSwept); e.Expiry <= now {
			t.drop(e, now)
		}
	}
}

func (t *Table[V]) drop(e *Entry[V], now algorithms.Micros) {
	cause := Evicted
	if e.Expiry <= now {
		cause = Expired
	}
	if t.onGone != nil {
		t.onGone(e, cause)
	}
	t.remove(e)
}

// rankToEvict returns the lowest rank that holds more than it may keep in a full table.
func (t *Table[V]) rankToEvict() (_ Rank, found bool) {
	for rank := range Ban {
		if t.ranks[rank].weight > t.bound/protectedPart {
			return rank, true
		}
	}
	return Ban, t.ranks[Ban].weight > t.bound
}

// demoteEndedBan looks in a random sample of the bans for one that has ended, and moves it to the
// rank of its period. It returns that entry, or nil.
func (t *Table[V]) demoteEndedBan(now algorithms.Micros) *Entry[V] {
	slots := t.ranks[Ban].slots
	if t.BanHasEnded == nil || len(slots) == 0 {
		return nil
	}
	for range banSamples {
		e := t.at(slots[t.random.IntN(len(slots))])
		if t.BanHasEnded(e, now) {
			t.SetWorth(e, e.worth.afterBan())
			return e
		}
	}
	return nil
}

// victim returns the entry of least worth in a random sample of a rank. Sampling goes on while
// all are refusing or worth more than the rank's last member, which in a flood is one of the new
// keys. So those push out each other, even where they are a small part of the rank.
func (t *Table[V]) victim(rank Rank, now algorithms.Micros) *Entry[V] {
	slots := t.ranks[rank].slots
	cheap := min(t.at(slots[len(slots)-1]).worth, rank.at(fullLevel))

	var victim *Entry[V]
	for sampled := 1; sampled <= maxSamples; sampled++ {
		e := t.at(slots[t.random.IntN(len(slots))])
		if e.Expiry <= now {
			return e
		}
		if victim == nil || e.worth < victim.worth {
			victim = e
		}
		if sampled >= minSamples && victim.worth <= cheap {
			break
		}
	}
	return victim
}
