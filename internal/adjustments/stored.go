package adjustments

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rlsd/rlsd/internal/board"
)

// anyPrefix starts both [board.Bans] and [board.Overrides].
const anyPrefix = "adjustment/"

// Put shares a with every replica. Of the earlier adjustments with the same domain, attributes
// and limit, it keeps those that outlast a, and replaces the others.
func Put(ctx context.Context, b *board.Board, a *Adjustment) (kept, replaced []*Adjustment, err error) {
	name, earlier, err := write(ctx, b, a)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range earlier {
		if s.adjustment.outlasts(a) {
			kept = append(kept, s.adjustment)
			continue
		}
		replaced = append(replaced, s.adjustment)
		if s.Name == name {
			continue
		}
		if _, err := b.Delete(ctx, s.Name); err != nil {
			return nil, nil, err
		}
	}
	return kept, replaced, nil
}

// write stores a, and returns its name and the stack as it was before. It starts again if another
// replica writes under that name meanwhile.
func write(ctx context.Context, b *board.Board, a *Adjustment) (name string, earlier []stored, err error) {
	value, err := json.Marshal(a)
	if err != nil {
		return "", nil, err
	}
	for {
		earlier, err = stack(ctx, b, a)
		if err != nil {
			return "", nil, err
		}
		name = freeName(a, earlier)
		var old string
		if i := slices.IndexFunc(earlier, func(s stored) bool { return s.Name == name }); i >= 0 {
			old = earlier[i].Value
		}
		won, err := b.CompareAndSwap(ctx, old, board.Entry{Name: name, Value: string(value), Expires: a.Expires})
		if won || err != nil {
			return name, earlier, err
		}
	}
}

// RemoveOverride removes the override in force with the domain, attributes and limit of a, and
// returns it, or nil. It also returns those that were waiting for it to end, next first.
func RemoveOverride(ctx context.Context, b *board.Board, a *Adjustment) (removed *Adjustment, kept []*Adjustment, err error) {
	overrides, err := stack(ctx, b, a)
	if err != nil || len(overrides) == 0 {
		return nil, nil, err
	}
	if _, err := b.Delete(ctx, overrides[0].Name); err != nil {
		return nil, nil, err
	}
	for _, s := range overrides[1:] {
		kept = append(kept, s.adjustment)
	}
	return overrides[0].adjustment, kept, nil
}

// RemoveBans removes every ban with the domain and attributes of a, and returns the one that
// would have ended last, or nil.
func RemoveBans(ctx context.Context, b *board.Board, a *Adjustment) (longest *Adjustment, err error) {
	bans, err := stack(ctx, b, a)
	if err != nil {
		return nil, err
	}
	for _, s := range bans {
		if _, err := b.Delete(ctx, s.Name); err != nil {
			return nil, err
		}
		longest = s.adjustment
	}
	return longest, nil
}

// stored is an adjustment and its entry on the board.
type stored struct {
	board.Entry
	adjustment *Adjustment
}

// stack reads from the store the adjustments with the domain, attributes and limit of a, in the
// order in which they end.
func stack(ctx context.Context, b *board.Board, a *Adjustment) ([]stored, error) {
	if err := b.CatchUp(ctx); err != nil {
		return nil, err
	}
	var found []stored
	for _, e := range b.List(baseName(a)) {
		if !e.Expires.IsZero() && !b.Now().Before(e.Expires) {
			continue // the board drops it in a moment
		}
		adjustment := decode(e)
		if adjustment == nil { // it can still be replaced or removed
			adjustment = &Adjustment{Expires: e.Expires}
		}
		found = append(found, stored{Entry: e, adjustment: adjustment})
	}
	slices.SortFunc(found, func(x, y stored) int { return compareEnds(x.adjustment, y.adjustment) })
	return found, nil
}

// freeName returns the name to store a under. That is its base name, unless an adjustment that
// outlasts a has it.
func freeName(a *Adjustment, earlier []stored) string {
	base := baseName(a)
	for _, s := range earlier {
		if s.Name == base && s.adjustment.outlasts(a) {
			return fmt.Sprintf("%s/%d", base, a.Expires.UnixMilli())
		}
	}
	return base
}

// Bans returns the bans. The result is never nil.
func Bans(b *board.Board) []Listed { return listOf(decodeAll(b.List(board.Bans))) }

// Overrides returns the overrides, those that are suspended too. The result is never nil.
func Overrides(b *board.Board) []Listed { return listOf(decodeAll(b.List(board.Overrides))) }

// First returns at most n of the adjustments, bans first, and how many there are in all.
func First(b *board.Board, n int) (first []Listed, total int) {
	entries := b.List(anyPrefix)
	return listOf(decodeAll(entries[:min(len(entries), n)])), len(entries)
}

// baseName starts the names of all adjustments with the domain, attributes and limit of a.
func baseName(a *Adjustment) string {
	prefix := board.Overrides
	if a.IsBan() {
		prefix = board.Bans
	}
	sum := sha256.Sum256([]byte(a.target()))
	return fmt.Sprintf("%s%x", prefix, sum[:16])
}

// decode returns nil if the entry is unreadable.
func decode(e board.Entry) *Adjustment {
	a := new(Adjustment)
	if err := json.Unmarshal([]byte(e.Value), a); err != nil {
		return nil
	}
	return a
}

// decodeAll leaves out the entries that are unreadable.
func decodeAll(entries []board.Entry) []*Adjustment {
	var list []*Adjustment
	for _, e := range entries {
		if a := decode(e); a != nil {
			list = append(list, a)
		}
	}
	return list
}
