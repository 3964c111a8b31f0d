package copies

import (
	"context"
	"slices"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
)

// undoRefused gives back what Redis has kept for requests that were refused elsewhere, by another
// shard or by a Fallback, and corrects their readings.
func (s *Store) undoRefused(ctx context.Context, requests []backends.Request) {
	var kept []*backends.Charge
	for _, request := range requests {
		if request.Refused() {
			kept = appendKept(kept, request)
		}
	}
	if len(kept) == 0 {
		return
	}

	undos := make([]backends.Request, len(kept))
	for i, ch := range kept {
		undos[i] = ch.UndoRequest()
	}
	s.Apply(ctx, undos)

	for i, ch := range kept {
		ch.Kept = false
		undo := &undos[i][0]
		if undo.Source == backends.Stored && ch.Verdict == algorithms.Fits {
			ch.Reading = undo.Reading
		}
	}
}

// appendKept appends the deferred charges that Redis has kept. The last comes first, because a
// queue gives back only its last turn.
func appendKept(kept []*backends.Charge, request backends.Request) []*backends.Charge {
	for i := range slices.Backward(request) {
		ch := &request[i]
		if ch.Kept && ch.Cost > 0 && ch.Op.Traits().Deferred && ch.Err == nil {
			kept = append(kept, ch)
		}
	}
	return kept
}
