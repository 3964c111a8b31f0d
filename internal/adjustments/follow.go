package adjustments

import (
	"slices"

	"github.com/rlsd/rlsd/internal/board"
)

// Follow calls apply with the adjustments in force, now and whenever they change.
func Follow(b *board.Board, apply func(*Set)) {
	f := &follower{board: b, byName: map[string]*Adjustment{}, stacks: map[string][]*Adjustment{}}
	b.Subscribe(anyPrefix, func(changes []board.Entry) { apply(f.update(changes)) })
}

// follower keeps a Set current, with work only for the entries that change.
type follower struct {
	board  *board.Board
	byName map[string]*Adjustment
	stacks map[string][]*Adjustment // by target
	set    *Set
}

func (f *follower) update(changes []board.Entry) *Set {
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
	return f.set
}
