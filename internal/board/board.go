// Package board is a small table that every replica shares: operators' bans and overrides, and
// whatever else changes seldom and must be known without asking the store for each decision.
//
// Each replica caches the table and polls its version. A write succeeds only against the
// version that it was made from, so all writes are in one order. While the store is unreachable
// the cache stays in use, and if the store comes back empty, a replica restores it from its cache.
package board

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// MaxEntries bounds the table, all of which every replica reads after a change.
	MaxEntries = 5000
	// MaxEntrySize bounds the bytes of an entry's name and value together.
	MaxEntrySize = 2048

	pollInterval = 200 * time.Millisecond
)

// The errors for an entry that cannot be stored.
var (
	ErrFull     = fmt.Errorf("the replicas already share %d entries, which is the most: remove some", MaxEntries)
	ErrTooLarge = fmt.Errorf("an entry that the replicas share is at most %d bytes", MaxEntrySize)
)

// Store keeps the table's fields and their version, which is empty until the first write.
type Store interface {
	// ReadBoard returns the version, and the fields too if the version differs from known.
	ReadBoard(ctx context.Context, known string) (version string, fields map[string]string, err error)
	// WriteBoard makes changes and sets the version to next, atomically, if the version
	// still equals known. An empty value removes its field.
	WriteBoard(ctx context.Context, known, next string, changes map[string]string) (written bool, err error)
	// Time reads the store's clock.
	Time(ctx context.Context) (time.Time, error)
}

// Board is one replica's view of the table. It is safe for concurrent use.
type Board struct {
	store Store
	log   *zap.Logger
	// entries has the unexpired entries, sorted by name. It is replaced, never changed.
	entries atomic.Pointer[[]Entry]
	// clockOffset is how far the store's clock is ahead of this replica's, as a Duration.
	clockOffset atomic.Int64

	mu          sync.Mutex // stays locked during calls to the store
	version     string
	fields      map[string]string // the table at version, encoded
	failing     bool              // the last poll failed
	subscribers []*subscriber
}

type subscriber struct {
	prefix string
	seen   []Entry
	notify func([]Entry)
}

// New returns a board with whatever the store has now. Run keeps it current.
func New(ctx context.Context, store Store, log *zap.Logger) *Board {
	b := &Board{store: store, log: log, fields: map[string]string{}}
	b.entries.Store(new([]Entry))
	b.poll(ctx)
	return b
}

// Run polls the store and drops expired entries until ctx ends.
func (b *Board) Run(ctx context.Context) {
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

// List returns the unexpired entries whose names start with prefix, sorted by name. It never
// waits, and the result is read-only.
func (b *Board) List(prefix string) []Entry {
	entries := *b.entries.Load()
	start, _ := slices.BinarySearchFunc(entries, prefix, func(e Entry, name string) int { return strings.Compare(e.Name, name) })
	end := start
	for end < len(entries) && strings.HasPrefix(entries[end].Name, prefix) {
		end++
	}
	return entries[start:end:end]
}

// Subscribe calls notify with List(prefix) now and whenever that changes, by expiry too. Calls
// come one at a time, and a write on this replica returns after them. notify must not write.
func (b *Board) Subscribe(prefix string, notify func([]Entry)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &subscriber{prefix: prefix, seen: b.List(prefix), notify: notify}
	b.subscribers = append(b.subscribers, s)
	notify(s.seen)
}

// Refresh reads the store now, so that List has every write that any replica has finished.
func (b *Board) Refresh(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refresh(ctx)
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
	b.mu.Lock()
	defer b.mu.Unlock()
	for ctx.Err() == nil {
		if err := b.refresh(ctx); err != nil {
			return false, err
		}
		if b.failing { // no poll may have read the store's clock yet, and prepare goes by it
			b.setClock(ctx)
		}
		current, changes := b.prepare(e.Name)
		if !wanted(current) {
			return false, nil
		}
		adds := current == "" && e.Value != ""
		if adds && len(b.fields)-len(changes) >= MaxEntries {
			return false, ErrFull
		}
		changes[e.Name] = e.encode()
		if written, err := b.commit(ctx, b.version, changes); written || err != nil {
			return written, err
		}
	}
	return false, ctx.Err()
}

// prepare returns what a write starts from: the current value under name, or "", and changes
// that remove every expired entry.
func (b *Board) prepare(name string) (current string, removals map[string]string) {
	now := b.Now()
	removals = map[string]string{}
	for fieldName, field := range b.fields {
		e, readable := decode(fieldName, field)
		switch {
		case readable && e.expired(now):
			removals[fieldName] = ""
		case fieldName == name:
			current = e.Value
		}
	}
	return current, removals
}

// commit makes changes in the store and then in the cache, if the store's version equals known.
func (b *Board) commit(ctx context.Context, known string, changes map[string]string) (bool, error) {
	next := rand.Text() // a count could repeat after a failover
	if written, err := b.store.WriteBoard(ctx, known, next, changes); !written {
		return false, err
	}
	b.version = next
	for name, field := range changes {
		if field == "" {
			delete(b.fields, name)
		} else {
			b.fields[name] = field
		}
	}
	b.publish(*b.entries.Load(), changes)
	return true, nil
}

func (b *Board) poll(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.refresh(ctx)
	if err != nil && !b.failing && ctx.Err() == nil {
		b.log.Warn("cannot read the shared entries; keeping the last copy", zap.Error(err))
	}
	b.failing = err != nil
	if err == nil {
		b.setClock(ctx)
	}
	now := b.Now()
	if slices.ContainsFunc(*b.entries.Load(), func(e Entry) bool { return e.expired(now) }) {
		b.publish(*b.entries.Load(), nil)
	}
}

// refresh brings the cache up to date with the store.
func (b *Board) refresh(ctx context.Context) error {
	version, fields, err := b.store.ReadBoard(ctx, b.version)
	if err != nil || version == b.version {
		return err
	}
	if version == "" && len(b.fields) > 0 {
		return b.restore(ctx)
	}
	b.version = version
	clear(b.fields)
	maps.Copy(b.fields, fields)
	b.publish(nil, fields)
	return nil
}

// restore writes the cache to a store that has lost the table, unless another replica is quicker.
func (b *Board) restore(ctx context.Context) error {
	restored, err := b.commit(ctx, "", b.fields)
	if restored {
		b.log.Warn("the store had lost the shared entries; put them back", zap.Int("entries", len(b.fields)))
	}
	return err
}

// publish applies changes to old, drops what has expired, and makes the result the current
// entries. It notifies the subscribers whose entries have changed.
func (b *Board) publish(old []Entry, changes map[string]string) {
	entries := make([]Entry, 0, len(old)+len(changes))
	now := b.Now()
	for _, e := range old {
		if _, changed := changes[e.Name]; !changed && !e.expired(now) {
			entries = append(entries, e)
		}
	}
	for name, field := range changes {
		if e, readable := decode(name, field); readable && !e.expired(now) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	b.entries.Store(&entries)
	for _, s := range b.subscribers {
		if current := b.List(s.prefix); !slices.Equal(current, s.seen) {
			s.seen = current
			s.notify(current)
		}
	}
}
