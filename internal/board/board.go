// Package board is a small table that every replica shares: operators' bans and overrides, and
// whatever else changes seldom and must be known without asking the store for each decision.
//
// Each replica caches the table and polls for changes. A write succeeds only against the
// version that it was made from, so all writes are in one order. While the store is unreachable
// the cache stays in use.
//
// A store can lose writes, as when Redis restarts from a snapshot. So every entry has a stamp,
// and a removal leaves a tombstone. A replica that has a later stamp than the store keeps its own
// version of that entry, and writes it back.
package board

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
)

const (
	// MaxEntries bounds the entries of each kind.
	MaxEntries = 5000
	// MaxEntrySize bounds the bytes of an entry's name and value together.
	MaxEntrySize = 2048
	// maxTombstones bounds the tombstones of each kind.
	maxTombstones = 5000
	// maxBatch bounds the records in one write, which blocks the store.
	maxBatch = 64

	pollInterval = 200 * time.Millisecond
	// expiryPrecision is the least time between two searches for expired entries.
	expiryPrecision = 20 * time.Millisecond
	// startWait bounds the wait for the store in New.
	startWait = time.Second
	// writeBackWait is how long the other replicas are given to put back what the store has lost.
	writeBackWait = 3 * pollInterval
)

// The errors for an entry that cannot be stored.
var (
	ErrFull        = fmt.Errorf("there are already %d of this kind, which is the most: remove some", MaxEntries)
	ErrTooLarge    = fmt.Errorf("an entry that the replicas share is at most %d bytes", MaxEntrySize)
	ErrLaterFormat = errors.New("a later release of rlsd wrote this entry: change it through a replica of that release")
)

// Board is one replica's view of the table. It is safe for concurrent use.
type Board struct {
	store Store
	log   *zap.Logger
	table *table
	// clockOffset is how far the store's clock is ahead of this replica's, as a Duration.
	clockOffset atomic.Int64

	// storeLock is held during calls to the store, and guards the fields below. Unlike with a
	// mutex, the wait for it ends with a context.
	storeLock *semaphore.Weighted
	version   string
	clockSet  bool // the store has told its time
	failing   bool // the last poll failed

	// reachedAt is when the store first answered, or first did again after a failure. It may be nil.
	reachedAt atomic.Pointer[time.Time]
}

// New returns a board with whatever the store has now, or after a second an empty one if the
// store is silent. Run keeps it current.
func New(ctx context.Context, store Store, log *zap.Logger) *Board {
	b := &Board{store: store, log: log, storeLock: semaphore.NewWeighted(1)}
	b.table = newTable(b.Now)
	polled := make(chan struct{})
	go func() { // it ends within the store's own timeout
		defer close(polled)
		b.poll(ctx)
	}()
	select {
	case <-polled:
	case <-time.After(startWait):
	}
	return b
}

// Run polls the store and drops expired entries until ctx ends.
func (b *Board) Run(ctx context.Context) {
	var expiring sync.WaitGroup
	defer expiring.Wait()
	expiring.Go(func() { b.keepExpiring(ctx) })

	tick := time.Tick(pollInterval)
	for {
		select {
		case <-tick:
			b.poll(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// keepExpiring runs apart from the polls, which a silent store holds up.
func (b *Board) keepExpiring(ctx context.Context) {
	for {
		wait := pollInterval
		if next := b.table.expire(); !next.IsZero() {
			wait = min(wait, next.Sub(b.Now()))
		}
		select {
		case <-time.After(max(wait, expiryPrecision)):
		case <-ctx.Done():
			return
		}
	}
}

// List returns the unexpired entries whose names start with prefix, sorted by name. It never
// waits for the store.
func (b *Board) List(prefix string) []Entry { return b.table.list(prefix) }

// Subscribe calls notify now with List(prefix), and then with the entries under prefix that have
// changed. One that has been removed or has expired has no Value. Calls come one at a time, and a
// write on this replica returns after them. Of the board's methods, notify may call only Now.
func (b *Board) Subscribe(prefix string, notify func(changes []Entry)) {
	b.table.subscribe(subscriber{prefix: prefix, notify: notify})
}

// Refresh reads the store now, so that List has every write that any replica has finished.
func (b *Board) Refresh(ctx context.Context) error {
	if err := b.storeLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.storeLock.Release(1)
	return b.refresh(ctx)
}

// CatchUp is Refresh for a caller that will write according to what it finds. A replica that has
// only just reached the store cannot tell whether that has lost entries, so it first gives the
// others time to put them back.
func (b *Board) CatchUp(ctx context.Context) error {
	if err := b.Refresh(ctx); err != nil {
		return err
	}
	wait := time.Until(b.reachedAt.Load().Add(writeBackWait))
	if _, isAlone := b.store.(Alone); isAlone || wait <= 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return b.Refresh(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Put adds or replaces an entry.
func (b *Board) Put(ctx context.Context, e Entry) error {
	_, err := b.write(ctx, e, func(string) bool { return true })
	return err
}

// Delete removes an entry, and reports whether there was one.
func (b *Board) Delete(ctx context.Context, name string) (bool, error) {
	return b.write(ctx, Entry{Name: name}, func(value string) bool { return value != "" })
}

// CompareAndSwap puts e if the value under its name is old, or if old is empty and there is no
// such entry. Of the replicas that try to replace one value by another, one wins.
func (b *Board) CompareAndSwap(ctx context.Context, old string, e Entry) (won bool, err error) {
	return b.write(ctx, e, func(value string) bool { return value == old })
}

// write stores e if wanted accepts the current value, and starts again if another replica
// writes meanwhile. After an error the write may have happened even so.
func (b *Board) write(ctx context.Context, e Entry, wanted func(value string) bool) (bool, error) {
	if len(e.Name)+len(e.Value) > MaxEntrySize {
		return false, ErrTooLarge
	}
	if err := b.storeLock.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer b.storeLock.Release(1)
	for ctx.Err() == nil {
		if err := b.refresh(ctx); err != nil {
			return false, err
		}
		now := b.Now()
		current, hasRoom := b.table.lookUp(e.Name)
		adds := !current.inForce && e.Value != ""
		switch {
		case current.foreign:
			return false, ErrLaterFormat
		case !wanted(current.valueAt(now)):
			return false, nil
		case adds && !hasRoom:
			return false, ErrFull
		}
		if written, err := b.commit(ctx, current.replacedBy(e, now)); written || err != nil {
			return written, err
		}
	}
	return false, ctx.Err()
}

// poll synchronizes with the store. Of several failures in a row, it logs the first.
func (b *Board) poll(ctx context.Context) {
	if b.storeLock.Acquire(ctx, 1) != nil {
		return
	}
	defer b.storeLock.Release(1)
	err := b.synchronize(ctx)
	if err != nil && !b.failing && ctx.Err() == nil {
		b.log.Warn("cannot read or write the shared entries; keeping the last copy", zap.Error(err))
	}
	b.failing = err != nil
}

// The callers of the methods below hold storeLock.

// synchronize reads what the store has, and then writes to it whatever it lacks.
func (b *Board) synchronize(ctx context.Context) error {
	if err := b.setClock(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := b.refresh(ctx); err != nil {
			return err
		}
		b.table.prune()
		if done, err := b.saveAll(ctx); done || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// saveAll writes the records that the store lacks. It stops early if another replica writes.
func (b *Board) saveAll(ctx context.Context) (done bool, err error) {
	for {
		records := b.table.toSave(maxBatch)
		if len(records) == 0 {
			return true, nil
		}
		if written, err := b.commit(ctx, records...); !written {
			return false, err
		}
	}
}

// refresh brings the cache up to date with the store.
func (b *Board) refresh(ctx context.Context) error {
	if !b.clockSet { // expiries and stamps go by the store's clock
		if err := b.setClock(ctx); err != nil {
			return err
		}
	}
	update, err := b.store.ReadBoard(ctx, b.version)
	if err != nil {
		return err
	}
	if b.failing || b.reachedAt.Load() == nil {
		b.reachedAt.Store(new(time.Now()))
	}
	if update.Version == b.version {
		return nil
	}
	b.version = update.Version
	if wrong := b.table.merge(update); wrong > 0 {
		b.log.Warn("the store has lost changes to bans, overrides or signals; putting them back", zap.Int("entries", wrong))
	}
	return nil
}

// commit writes records to the store and then to the cache, unless another replica has written
// since the last refresh.
func (b *Board) commit(ctx context.Context, records ...*record) (bool, error) {
	changes := make(map[string]string, 2*len(records))
	for _, r := range records {
		r.addFields(changes)
	}
	version, written, err := b.store.WriteBoard(ctx, b.version, changes)
	if !written {
		return false, err
	}
	b.version = version
	b.table.saved(records)
	return true, nil
}
