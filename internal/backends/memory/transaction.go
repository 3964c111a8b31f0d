package memory

import (
	"slices"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/table"
)

// transaction is the counters of one request, loaded from the table while it is applied.
type transaction struct {
	// counters has one for each charge. Charges with the same key share one.
	counters []*algorithms.Counter
	loaded   []loadedCounter
}

type loadedCounter struct {
	algorithms.Counter
	entry      *entry
	isNew      bool
	lastCharge *backends.Charge
}

// begin loads the counter of every charge.
func (tx *transaction) begin(all *counters, request backends.Request, now algorithms.Micros) {
	tx.counters = tx.counters[:0]
	tx.loaded = slices.Grow(tx.loaded[:0], len(request)) // it must not move, since counters points into it
	for i := range request {
		ch := &request[i]
		e, isNew := all.FindOrAdd(ch.Key)
		if e.Value.loadedAs == 0 {
			loaded := tx.load(all, e, isNew)
			if !ch.StartFrom.IsZero() {
				loaded.startFrom(all, ch, now)
			}
		}
		loaded := &tx.loaded[e.Value.loadedAs-1]
		loaded.lastCharge = ch
		tx.counters = append(tx.counters, &loaded.Counter)
	}
}

func (tx *transaction) load(all *counters, e *entry, isNew bool) *loadedCounter {
	tx.loaded = tx.loaded[:len(tx.loaded)+1] // begin has made room, and end has cleared it
	e.Value.loadedAs = uint16(len(tx.loaded))
	loaded := &tx.loaded[e.Value.loadedAs-1]
	loaded.entry = e
	loaded.isNew = isNew
	all.read(e, &loaded.Counter)
	return loaded
}

// startFrom gives a counter that has expired, or is new, the usage of the one that ch names.
func (c *loadedCounter) startFrom(all *counters, ch *backends.Charge, now algorithms.Micros) {
	e := all.Find(ch.StartFrom)
	if e == nil || c.entry.Expiry > now {
		return
	}
	var other algorithms.Counter
	all.read(e, &other)
	c.StartFrom(other, &ch.Charge, now)
}

// end stores the counters, and then brings the table back within its bound.
func (tx *transaction) end(all *counters, now algorithms.Micros) {
	for i := range tx.loaded {
		tx.loaded[i].store(all, now)
	}
	for i := range slices.Backward(tx.loaded) { // backwards, since a removal moves the last entry
		e := tx.loaded[i].entry
		if tx.loaded[i].isNew && e.Expiry <= now { // it was only looked at
			all.remove(e.Key())
		}
	}
	clear(tx.loaded)
	all.Trim(now)
}

func (c *loadedCounter) store(all *counters, now algorithms.Micros) {
	e := c.entry
	e.Value.loadedAs = 0
	limit := &c.lastCharge.Limit
	verdict := c.lastCharge.Verdict
	if now < c.Ban.End { // the verdict of a refund does not show a ban
		verdict = algorithms.Banned
	}
	if c.Changed || verdict != algorithms.Fits {
		all.SetWorth(e, table.WorthOf(limit, c.Used, verdict))
	}
	if c.Changed {
		e.Expiry = c.Expiry(limit, !c.lastCharge.StartFrom.IsZero())
		all.write(e, &c.Counter)
		all.changes.note(e, e.Worth().Rank() != table.Short || c.Ban != algorithms.Ban{})
	}
}
