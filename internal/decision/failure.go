package decision

import (
	"context"
	"errors"
)

// ErrOverloaded is the Failure of a decision that did not wait for the store, because
// [Options.MaxInFlight] others were waiting.
var ErrOverloaded = errors.New("more calls are in flight than --max-in-flight allows")

// noteFailure sets Failure.
func (dec *Decision) noteFailure(overloaded bool) {
	for i := range dec.charges {
		err := dec.charges[i].Err
		if err == nil || errors.Is(err, context.Canceled) {
			continue
		}
		if overloaded {
			err = ErrOverloaded
		}
		dec.Failure = err
		return
	}
}
