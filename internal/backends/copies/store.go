// Package copies makes a store that always answers, and forgets nothing, out of a remote one.
//
// It keeps a copy of each counter that this replica has lately charged: the last reading, and any
// cost that the replica has admitted since without the remote store. A request goes one of four
// ways:
//
//   - A fresh copy with no room refuses it, so that a flood costs Redis almost nothing (refuse.go).
//   - Copies with room admit it, if it is within the tolerance of all its limits (tolerate.go).
//   - Redis answers, and the copies take in the readings (copy.go).
//   - Redis is late, full or away, and each charge's Fallback decides (fallback.go).
//
// What is admitted without Redis is unsent (unsent.go) until a delivery takes it there (deliver.go).
package copies

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/backends/table"
	"github.com/rlsd/rlsd/internal/keys"
)

// countersPerCopy is how many counters of the memory store a copy weighs as.
const countersPerCopy = 3

// Store is a [backends.Store] in front of a remote one. [Store.Run] does its background work.
type Store struct {
	remote backends.Remote
	log    *zap.Logger
	now    func() time.Time
	start  time.Time
	// id names this replica, in its announcements and receipts.
	id keys.Key

	mu     sync.Mutex
	copies *table.Table[counterCopy]
	// orphans has the estimates that have outlived their copies, until they are delivered.
	orphans map[keys.Key]*estimate
	// clockOffset is how far Redis's clock was ahead of this replica's at the last reading.
	clockOffset algorithms.Micros
	outbox      outbox
	fleet       fleet

	// lateCharges is how many are still under way, though their callers have been answered.
	lateCharges atomic.Int64
	refused     atomic.Int64
	tolerated   atomic.Int64
	lost        atomic.Int64
}

// New returns a store whose copies take about as much memory as maxCounters counters do. It reads
// the replica's time from now.
func New(remote backends.Remote, maxCounters int, now func() time.Time, log *zap.Logger) *Store {
	s := &Store{
		remote:  remote,
		log:     log,
		now:     now,
		start:   now(),
		orphans: map[keys.Key]*estimate{},
		outbox:  newOutbox(),
		fleet:   fleet{size: 1},
	}
	s.copies = table.New(maxCounters/countersPerCopy, s.forget)
	_, _ = rand.Read(s.id[:]) // it cannot fail
	return s
}

// Run announces this replica, and delivers what is unsent, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { s.keepAnnouncing(ctx) })
	running.Go(func() { s.keepDelivering(ctx) })
	running.Wait()
}

// Close delivers what it can, and takes down the replica's announcement. It does not close the
// remote store.
func (s *Store) Close() {
	s.awaitLateCharges()
	_ = s.Deliver() // what it could not deliver is counted below
	s.leaveFleet()

	s.EachUnsent(func(_ keys.Key, charges int) { s.lost.Add(int64(charges)) })
	if lost := s.lost.Load(); lost > 0 {
		s.log.Warn("some records may never have reached Redis", zap.Int64("records", lost))
	}
}

// Stats returns the figures that this store knows, which are all but the nodes.
func (s *Store) Stats() backends.Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return backends.Stats{
		LostRecords:        s.lost.Load(),
		RememberedRefusals: s.refused.Load(),
		Tolerated:          s.tolerated.Load(),
		MemoryCounters:     s.copies.Len(),
	}
}

// EachUnsent tells visit, which must be quick, how many charges are unsent on each counter that
// has any.
func (s *Store) EachUnsent(visit func(key keys.Key, charges int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.outbox.all() {
		if charges := e.unsent.charges() + e.sending.charges(); charges > 0 {
			visit(e.key, charges)
		}
	}
}

// Apply implements [backends.Store].
func (s *Store) Apply(ctx context.Context, requests []backends.Request) {
	sent := s.clock()
	requests = s.withoutDecided(requests, sent)
	if len(requests) == 0 {
		return
	}
	s.remote.Apply(ctx, requests)
	for _, late := range s.conclude(requests, trip{sent: sent, received: s.clock()}) {
		s.follow(late)
	}
	s.undoRefused(ctx, requests)
}

// withoutDecided answers the requests that the copies can decide, and returns the others.
func (s *Store) withoutDecided(requests []backends.Request, now algorithms.Micros) []backends.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	decided := 0
	for _, request := range requests {
		if s.tolerate(request, now) || s.refuse(request, now) {
			decided++
		} else {
			s.cancelUnsent(request, now)
		}
	}
	s.copies.Trim(now)
	switch decided {
	case 0:
		return requests
	case len(requests):
		return nil
	default:
		return slices.DeleteFunc(slices.Clone(requests), isDecided)
	}
}

// isDecided reports whether a request has any outcome yet.
func isDecided(request backends.Request) bool {
	return slices.ContainsFunc(request, func(ch backends.Charge) bool { return ch.Source != backends.Unread })
}

// trip is the start and end of a call to the remote store, by the replica's clock.
type trip struct{ sent, received algorithms.Micros }

// conclude takes in what the remote store has answered, and decides what it has not. It returns
// the charges that are still under way.
func (s *Store) conclude(requests []backends.Request, t trip) []*lateCharge {
	s.mu.Lock()
	defer s.mu.Unlock()
	var late []*lateCharge
	for _, request := range requests {
		anyFailed := false
		for i := range request {
			ch := &request[i]
			switch {
			case ch.Err != nil:
				anyFailed = true
			case ch.Source == backends.Stored:
				s.learnInTime(ch, t)
			default:
				s.readSkipped(ch, t.received)
			}
		}
		if anyFailed {
			late = append(late, s.fallBack(request, t)...)
		}
	}
	s.copies.Trim(t.received)
	return late
}

// clock returns the replica's time. It never steps, as the time of day may.
func (s *Store) clock() algorithms.Micros {
	return algorithms.At(s.start) + algorithms.Length(s.now().Sub(s.start))
}

// redisTime returns what the clock of a counter's node is thought to show at one of the replica's
// moments. Nodes may differ, so it goes by the counter's own reading, unless the clocks have had time
// to drift since that.
func (s *Store) redisTime(key keys.Key, now algorithms.Micros) algorithms.Micros {
	const driftsAfter = algorithms.Minute
	if entry := s.copies.Find(key); entry != nil {
		c := &entry.Value
		if age := now - c.trip.received; c.hasReading() && age < driftsAfter {
			return c.snapshot.Now + age
		}
	}
	return now + s.clockOffset
}
