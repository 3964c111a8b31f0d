// Package table is a bounded table of counters. When it is full it forgets what is cheapest to lose.
package table

import (
	"iter"
	"math"
	"math/rand/v2"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/keys"
)

// pageSize is how many entries are allocated at a time, so that growing never moves them.
const pageSize = 4096

// Table maps keys to values of type V. It stores them densely, and the collector need not scan it
// unless V has pointers. It is not safe for concurrent use.
type Table[V any] struct {
	// BanHasEnded, if set, is asked about entries of the rank Ban when the table is full. Without
	// it an entry keeps that rank until SetWorth changes it. It must not change the table.
	BanHasEnded func(e *Entry[V], now algorithms.Micros) bool

	bound  int
	onGone func(*Entry[V], Cause)

	index map[keys.Key]int32
	pages []*[pageSize]Entry[V]
	ranks [RankCount]members

	// added is how much the table has grown since the last Trim.
	added     int
	lastSwept int32
	random    *rand.Rand
}

// members is the entries of one rank.
type members struct {
	slots  []int32
	weight int
}

// Entry is a value in a table. A pointer to one is valid until the next [Table.Trim] or
// [Table.Remove].
type Entry[V any] struct {
	key keys.Key
	// Expiry is the moment from which Trim may remove the entry at no loss.
	Expiry algorithms.Micros
	place  int32 // in the slots of its rank
	worth  Worth
	weight uint16
	Value  V
}

// Key returns the key of e.
func (e *Entry[V]) Key() keys.Key { return e.key }

// Worth returns what [Table.SetWorth] last set, or less if Trim has found that its ban has ended.
func (e *Entry[V]) Worth() Worth { return e.worth }

// New returns a table that is full at bound entries; see [Table.Trim]. Trim calls onGone, unless
// it is nil, just before it removes an entry. onGone must not change the table.
func New[V any](bound int, onGone func(*Entry[V], Cause)) *Table[V] {
	return &Table[V]{
		bound:  bound,
		onGone: onGone,
		index:  map[keys.Key]int32{},
		random: rand.New(rand.NewPCG(1, 2)),
	}
}

// Len returns the number of entries, some of which may have expired.
func (t *Table[V]) Len() int { return len(t.index) }

// Find returns the entry of key, which may have expired, or nil.
func (t *Table[V]) Find(key keys.Key) *Entry[V] {
	if slot, found := t.index[key]; found {
		return t.at(slot)
	}
	return nil
}

// FindOrAdd returns the entry of key, which may have expired. A new one has a zero value, expiry
// and worth. Adding may take the table past its bound, until the next Trim.
func (t *Table[V]) FindOrAdd(key keys.Key) (e *Entry[V], added bool) {
	if slot, found := t.index[key]; found {
		return t.at(slot), false
	}
	slot := int32(t.Len())
	if int(slot) == len(t.pages)*pageSize {
		t.pages = append(t.pages, new([pageSize]Entry[V]))
	}
	t.index[key] = slot
	t.added++

	e = t.at(slot)
	e.key = key
	e.weight = 1
	t.joinRank(slot)
	return e, true
}

// All yields every entry. The table may change during the loop: an entry that stays is still
// yielded, perhaps more than once.
func (t *Table[V]) All() iter.Seq[*Entry[V]] {
	return func(yield func(*Entry[V]) bool) {
		// Backwards, since a removal moves an entry only to a lower slot.
		for slot := t.Len() - 1; slot >= 0; slot = min(slot, t.Len()) - 1 {
			if !yield(t.at(int32(slot))) {
				return
			}
		}
	}
}

// SetWorth says what is lost by forgetting e.
func (t *Table[V]) SetWorth(e *Entry[V], worth Worth) {
	if worth.Rank() == e.worth.Rank() {
		e.worth = worth
		return
	}
	slot := t.leaveRank(e)
	e.worth = worth
	t.joinRank(slot)
}

// SetWeight makes e count as that many entries, at least 1, towards the bound. It is for a value
// that holds memory outside the table.
func (t *Table[V]) SetWeight(e *Entry[V], weight int) {
	weight = min(weight, math.MaxUint16)
	t.ranks[e.worth.Rank()].weight += weight - int(e.weight)
	e.weight = uint16(weight)
}

// Remove forgets key, if it is there, without a call of onGone. No other entry moves if it was
// the last to be added.
func (t *Table[V]) Remove(key keys.Key) {
	if e := t.Find(key); e != nil {
		t.remove(e)
		t.added--
	}
}

func (t *Table[V]) at(slot int32) *Entry[V] { return &t.pages[slot/pageSize][slot%pageSize] }

// remove forgets e, and moves the last entry into its slot.
func (t *Table[V]) remove(e *Entry[V]) {
	slot := t.leaveRank(e)
	last := t.at(int32(t.Len() - 1))
	delete(t.index, e.key)
	if e != last {
		*e = *last
		t.index[e.key] = slot
		t.ranks[e.worth.Rank()].slots[e.place] = slot
	}
	*last = Entry[V]{}
}

// joinRank makes the entry in slot the last member of its rank.
func (t *Table[V]) joinRank(slot int32) {
	e := t.at(slot)
	rank := &t.ranks[e.worth.Rank()]
	e.place = int32(len(rank.slots))
	rank.slots = append(rank.slots, slot)
	rank.weight += int(e.weight)
}

// leaveRank gives the place of e to the last member of its rank, and returns the slot of e.
func (t *Table[V]) leaveRank(e *Entry[V]) int32 {
	rank := &t.ranks[e.worth.Rank()]
	slot := rank.slots[e.place]
	last := len(rank.slots) - 1
	rank.slots[e.place] = rank.slots[last]
	t.at(rank.slots[last]).place = e.place
	rank.slots = rank.slots[:last]
	rank.weight -= int(e.weight)
	return slot
}
