package board

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
)

// table is a replica's cache: the latest version that it has seen of each entry. It never calls
// the store, so entries are listed and expire on time whatever the store does. It is safe for
// concurrent use.
type table struct {
	now func() time.Time

	mu      sync.Mutex
	records map[string]*record // none is blank
	// unsaved has the names for which the store has something other than the record.
	unsaved map[string]bool
	// listed has the records in force, sorted by name.
	listed []*record
	// used counts the records that take room, by kind.
	used map[string]int
	// changes is what subscribers have yet to hear of. It is empty while mu is unlocked.
	changes     []Entry
	subscribers []subscriber
}

type subscriber struct {
	prefix string
	notify func([]Entry)
}

func newTable(now func() time.Time) *table {
	return &table{now: now, records: map[string]*record{}, unsaved: map[string]bool{}, used: map[string]int{}}
}

func (t *table) list(prefix string) []Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.listLocked(prefix)
}

func (t *table) subscribe(s subscriber) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = append(t.subscribers, s)
	s.notify(t.listLocked(s.prefix))
}

// lookUp returns a copy of the record of a name, and whether its kind has room for another entry.
func (t *table) lookUp(name string) (r record, hasRoom bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return *t.get(name), t.used[kindOf(name)] < MaxEntries
}

// merge takes in what the store has, except where the table has a later version. It returns how
// many entries the store has wrong: those that it has lost, or has brought back.
func (t *table) merge(update Update) (wrong int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	names := map[string]bool{}
	for field := range update.Fields {
		names[strings.TrimPrefix(field, stampPrefix)] = true
	}
	if update.Whole {
		for name := range t.records {
			names[name] = true
		}
	}

	now := t.now()
	for name := range names {
		ours, theirs := t.get(name), readRecord(name, update.Fields)
		if ours.outranks(theirs, now) {
			if !t.unsaved[name] && ours.valueAt(now) != theirs.valueAt(now) {
				wrong++
			}
			t.unsaved[name] = true
			continue
		}
		t.set(theirs, now)
		if theirs.unstamped {
			t.unsaved[name] = true
		} else {
			delete(t.unsaved, name)
		}
	}
	t.notify()
	return wrong
}

// toSave returns at most n of the records that the store lacks. A blank one is to be removed.
func (t *table) toSave(n int) []*record {
	t.mu.Lock()
	defer t.mu.Unlock()
	var records []*record
	for name := range t.unsaved {
		if len(records) == n {
			break
		}
		r := *t.get(name).stamped()
		records = append(records, &r)
	}
	return records
}

// saved takes in records that have just been written to the store.
func (t *table) saved(records []*record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	for _, r := range records {
		t.set(r, now)
		delete(t.unsaved, r.Name)
	}
	t.notify()
}

// expire ends the entries that are due, and brings back any that a correction of the clock shows
// not to be. It returns when the next is due, or zero.
func (t *table) expire() (next time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	for _, r := range t.records {
		if r.inForce != (r.valueAt(now) != "") {
			t.set(r, now)
		}
		expires := r.inForce && !r.Expires.IsZero()
		if expires && (next.IsZero() || r.Expires.Before(next)) {
			next = r.Expires
		}
	}
	t.notify()
	return next
}

// prune drops the tombstones that have no use any more, and the oldest of those past the bound.
// Every replica drops the same ones, and the first to save removes them from the store.
func (t *table) prune() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	var dropped []*record
	byKind := map[string][]*record{}
	for name, r := range t.records {
		if r.takesRoom() {
			continue
		}
		if passed(r.keepUntil, now) {
			dropped = append(dropped, r)
		} else {
			kind := kindOf(name)
			byKind[kind] = append(byKind[kind], r)
		}
	}
	for _, tombstones := range byKind {
		if extra := len(tombstones) - maxTombstones; extra > 0 {
			slices.SortFunc(tombstones, oldestFirst)
			dropped = append(dropped, tombstones[:extra]...)
		}
	}
	for _, r := range dropped {
		delete(t.records, r.Name)
		t.unsaved[r.Name] = true
	}
}

func oldestFirst(a, b *record) int {
	return cmp.Or(cmp.Compare(a.stamp, b.stamp), strings.Compare(a.Name, b.Name))
}

// The callers of the methods below have the lock.

// get returns the record of a name, which may be blank.
func (t *table) get(name string) *record {
	if r := t.records[name]; r != nil {
		return r
	}
	return &record{Entry: Entry{Name: name}}
}

// set makes r the record of its name, and lists its entry if that is in force.
func (t *table) set(r *record, now time.Time) {
	old := *t.get(r.Name)
	r.inForce = r.valueAt(now) != ""
	if r.blank() {
		delete(t.records, r.Name)
	} else {
		t.records[r.Name] = r
	}
	if old.takesRoom() {
		t.used[kindOf(r.Name)]--
	}
	if r.takesRoom() {
		t.used[kindOf(r.Name)]++
	}

	i := t.position(r.Name)
	switch {
	case old.inForce && r.inForce:
		t.listed[i] = r
		if r.Value != old.Value || !r.Expires.Equal(old.Expires) {
			t.changes = append(t.changes, r.Entry)
		}
	case r.inForce:
		t.listed = slices.Insert(t.listed, i, r)
		t.changes = append(t.changes, r.Entry)
	case old.inForce:
		t.listed = slices.Delete(t.listed, i, i+1)
		t.changes = append(t.changes, Entry{Name: r.Name})
	}
}

// position returns where a name is in listed, or would be.
func (t *table) position(name string) int {
	i, _ := slices.BinarySearchFunc(t.listed, name, func(r *record, name string) int { return strings.Compare(r.Name, name) })
	return i
}

func (t *table) listLocked(prefix string) []Entry {
	var entries []Entry
	for _, r := range t.listed[t.position(prefix):] {
		if !strings.HasPrefix(r.Name, prefix) {
			break
		}
		entries = append(entries, r.Entry)
	}
	return entries
}

func (t *table) notify() {
	for _, s := range t.subscribers {
		others := func(e Entry) bool { return !strings.HasPrefix(e.Name, s.prefix) }
		if changes := slices.DeleteFunc(slices.Clone(t.changes), others); len(changes) > 0 {
			s.notify(changes)
		}
	}
	t.changes = nil
}
