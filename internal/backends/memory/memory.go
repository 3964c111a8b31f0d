// Package memory keeps counters in this process, in a bounded table. It can hand them over to be
// saved, and take them back after a restart, but it does no I/O.
package memory

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/table"
)

// DefaultMaxCounters is the bound unless another is chosen.
const DefaultMaxCounters = 1_000_000

// Store is a [backends.Store] in which every request is atomic and nothing fails.
//
// One lock guards it. A charge needs the lock for a few hundredths of what the call costs, which
// is too little to be worth the ordered locking of shards.
type Store struct {
	now         func() time.Time
	maxCounters int
	counters    *counters

	_  cpu.CacheLinePad // keeps the fields above, which are mostly read, in every processor's cache
	mu sync.Mutex
}

var transactions = sync.Pool{New: func() any { return new(transaction) }}

// New returns a store that reads the time from now. Once it has maxCounters counters, a new one
// replaces one that is cheap to lose, as [table.Table.Trim] describes.
func New(maxCounters int, now func() time.Time) *Store {
	return &Store{now: now, maxCounters: maxCounters, counters: newCounters(maxCounters)}
}

// Apply implements [backends.Store].
func (s *Store) Apply(_ context.Context, requests []backends.Request) {
	tx, _ := transactions.Get().(*transaction)
	s.mu.Lock()
	defer s.mu.Unlock()
	// A time read before a wait for the lock would look like a clock that has stepped back.
	now := algorithms.At(s.now())
	for _, request := range requests {
		s.apply(tx, request, now)
	}
	transactions.Put(tx)
}

// Len returns the number of counters, some of which may have expired.
func (s *Store) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counters.Len()
}

// Evictions counts, by [table.Rank], the counters that were forgotten for lack of room.
type Evictions [table.RankCount]uint64

// Evictions returns the totals so far.
func (s *Store) Evictions() Evictions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counters.evictions
}

// apply is the Go twin of the Redis store's apply.lua.
func (s *Store) apply(tx *transaction, request backends.Request, now algorithms.Micros) {
	tx.begin(s.counters, request, now)

	var admission algorithms.Admission
	for i, counter := range tx.counters {
		ch := &request[i]
		ch.Outcome = backends.Outcome{Source: backends.Stored}
		ch.Verdict = counter.Check(&ch.Charge, now)
		admission.Add(&ch.Charge, ch.Verdict)
		if !ch.Op.Traits().Deferred {
			counter.Commit(&ch.Charge, ch.Verdict, false, now, &ch.Reading)
		}
	}
	for i, counter := range tx.counters {
		ch := &request[i]
		if ch.Op.Traits().Deferred {
			counter.Commit(&ch.Charge, ch.Verdict, admission.Admits(), now, &ch.Reading)
		}
	}

	tx.end(s.counters, now)
}
