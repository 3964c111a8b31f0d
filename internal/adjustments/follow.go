package adjustments

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rlsd/rlsd/internal/board"
)

// flattenDelay is how long a set keeps several layers, each of which a request has to search.
const flattenDelay = time.Minute

// Follow calls apply with the adjustments in force, now and whenever they change. Calls come one
// at a time.
func Follow(b *board.Board, apply func(*Set)) {
	f := &follower{board: b, apply: apply, byName: map[string]*Adjustment{}, stacks: map[string][]*Adjustment{}}
	b.Subscribe(anyPrefix, f.update)
}

// follower keeps a Set current, with work only for the entries that change.
type follower struct {
	board *board.Board
	apply func(*Set)

	mu         sync.Mutex
	byName     map[string]*Adjustment
	stacks     map[string][]*Adjustment // by target
	set        *Set
	flattenDue bool
}

func (f *follower) update(changes []board.Entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed := map[string]*Adjustment{} // by target
	for _, e := range changes {
		if old := f.byName[e.Name]; old != nil {
			target := old.target()
			delete(f.byName, e.Name)
			f.stacks[target] = slices.DeleteFunc(f.stacks[target], func(a *Adjustment) bool { return a == old })
			changed[target] = inForce(f.stacks[target])
			if len(f.stacks[target]) == 0 {
				delete(f.stacks, target)
			}
		}
		if a := decode(e); a != nil {
			target := a.target()
			a.now = f.board.Now
			f.byName[e.Name] = a
			f.stacks[target] = append(f.stacks[target], a)
			changed[target] = inForce(f.stacks[target])
		}
	}
	if len(f.stacks) == 0 {
		f.set = nil
	} else {
		f.set = f.set.with(changed)
	}
	f.apply(f.set)

	if f.set.isLayered() && !f.flattenDue {
		f.flattenDue = true
		time.AfterFunc(flattenDelay, f.flatten)
	}
}

func (f *follower) flatten() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flattenDue = false
	if f.set.isLayered() {
		f.set = NewSet(slices.Collect(maps.Values(f.byName)))
		f.apply(f.set)
	}
}
