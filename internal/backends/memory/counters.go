package memory

import (
	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends/table"
	"github.com/rlsd/rlsd/internal/keys"
)

// entriesPerCounter is how many entries of a sliding log count as one counter, which they about
// equal in size.
const entriesPerCounter = 8

// counters keeps its table free of pointers, so that the collector need not scan it. The few
// counters that have a ban or a log keep it on the side.
type counters struct {
	*table.Table[value]
	extras    map[keys.Key]*extra
	changes   changes
	evictions Evictions
}

type entry = table.Entry[value]

type value struct {
	state    algorithms.State
	hasExtra bool
	// lasting is set if the counter is saved, and listed while it is among the changes.
	lasting, listed bool
	// loadedAs is one more than the counter's place in the current transaction, or zero.
	loadedAs uint16
}

type extra struct {
	ban algorithms.Ban
	log algorithms.Log
}

func newCounters(maxCounters int) *counters {
	c := &counters{extras: map[keys.Key]*extra{}}
	c.Table = table.New(maxCounters, c.gone)
	c.BanHasEnded = c.banHasEnded
	return c
}

func (c *counters) banHasEnded(e *entry, now algorithms.Micros) bool {
	return !e.Value.hasExtra || c.extras[e.Key()].ban.End <= now
}

// read puts what an entry stores into an unused counter.
func (c *counters) read(e *entry, into *algorithms.Counter) {
	into.State = e.Value.state
	if e.Value.hasExtra {
		extra := c.extras[e.Key()]
		into.Ban = extra.ban
		into.Log = extra.log
	}
}

// write stores a counter in an entry.
func (c *counters) write(e *entry, counter *algorithms.Counter) {
	e.Value.state = counter.State
	needsExtra := counter.Log.Len() > 0 || counter.Ban != algorithms.Ban{}
	if needsExtra && !e.Value.hasExtra {
		e.Value.hasExtra = true
		c.extras[e.Key()] = new(extra)
	}
	if e.Value.hasExtra {
		*c.extras[e.Key()] = extra{ban: counter.Ban, log: counter.Log}
		c.SetWeight(e, 1+(counter.Log.Len()+entriesPerCounter-1)/entriesPerCounter)
	}
}

// gone is told of each entry that leaves the table.
func (c *counters) gone(e *entry, cause table.Cause) {
	if cause == table.Evicted {
		c.evictions[e.Worth().Rank()]++
		c.changes.note(e, false)
	}
	if e.Value.hasExtra {
		delete(c.extras, e.Key())
	}
}

// remove forgets a counter that has nothing left to lose.
func (c *counters) remove(key keys.Key) {
	delete(c.extras, key)
	c.Remove(key)
}
