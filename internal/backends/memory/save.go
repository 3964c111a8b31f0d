package memory

import (
	"runtime"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/keys"
)

// A save lets go of the lock after stepLength counters, and hands over its records once they come
// to chunkSize bytes.
const (
	stepLength = 128
	chunkSize  = 64 << 10
)

// changes lists the lasting counters that have changed or gone since the last save. A counter is
// lasting if its period is an hour or more, or if it has a ban or strikes towards one. The zero
// value lists nothing.
type changes struct {
	keys []keys.Key
	// bound is the most keys that are listed. Past it, which takes a stalled disk, missed is set.
	bound  int
	missed bool
}

// note records that e has changed, and whether it is lasting from now on.
func (c *changes) note(e *entry, lasting bool) {
	matters := lasting || e.Value.lasting
	e.Value.lasting = lasting
	if !matters || e.Value.listed {
		return
	}
	if len(c.keys) >= c.bound {
		c.missed = true
		return
	}
	e.Value.listed = true
	c.keys = append(c.keys, e.Key())
}

// TrackChanges makes the store remember what [Store.SaveChanges] has to save.
func (s *Store) TrackChanges() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters.changes.bound = 2 * s.maxCounters // each may have replaced another
}

// MissedChanges reports whether there have been too many changes to remember, so that only
// [Store.SaveAll] can bring a saved copy up to date.
func (s *Store) MissedChanges() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counters.changes.missed
}

// MakeAllLasting adds the short counters to what is saved next, for a process that is stopping.
func (s *Store) MakeAllLasting() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := algorithms.At(s.now())
	for e := range s.counters.All() {
		if !e.Value.lasting && e.Expiry > now {
			s.counters.changes.note(e, true)
		}
	}
}

// SaveChanges passes write a record of each lasting counter that has changed or gone since the
// last call. The records come in chunks, which write may keep. Charges go on meanwhile.
func (s *Store) SaveChanges(write func(chunk []byte)) {
	s.mu.Lock()
	save := saving{store: s, write: write}
	defer save.finish()

	changed := s.counters.changes.keys
	s.counters.changes.keys = nil
	for _, key := range changed {
		e := s.counters.Find(key)
		if e != nil {
			e.Value.listed = false
		}
		if e != nil && e.Value.lasting {
			save.chunk = s.counters.appendRecord(save.chunk, e)
		} else {
			save.chunk = appendRemoval(save.chunk, key)
		}
		save.step()
	}
}

// SaveAll is like [Store.SaveChanges], for every lasting counter. Its records, with those of any
// later SaveChanges, replace all earlier ones. write may call SaveChanges.
func (s *Store) SaveAll(write func(chunk []byte)) {
	s.mu.Lock()
	save := saving{store: s, write: write}
	defer save.finish()

	s.counters.changes.missed = false
	now := algorithms.At(s.now())
	for e := range s.counters.All() {
		if e.Value.lasting && e.Expiry > now {
			save.chunk = s.counters.appendRecord(save.chunk, e)
		}
		save.step()
	}
}

// saving is a save under way. It holds the store's lock, except within step and after finish.
type saving struct {
	store *Store
	write func(chunk []byte)
	chunk []byte
	steps int
}

// step follows each counter. Now and then it lets charges in, and writes the chunk if it is full.
func (s *saving) step() {
	s.steps++
	full := len(s.chunk) >= chunkSize
	if !full && s.steps%stepLength != 0 {
		return
	}
	s.store.mu.Unlock()
	defer s.store.mu.Lock()
	if full {
		s.write(s.chunk)
		s.chunk = make([]byte, 0, chunkSize+chunkSize/16) // with room for the record that fills it
	}
	runtime.Gosched() // or this goroutine would take the lock back before a waiting one runs
}

func (s *saving) finish() {
	s.store.mu.Unlock()
	if len(s.chunk) > 0 {
		s.write(s.chunk)
	}
}
