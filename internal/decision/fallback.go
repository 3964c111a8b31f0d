package decision

import (
	"cmp"
	"context"
	"errors"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/descriptors"
)

// ErrOverloaded is the Failure of a decision that did not wait for the store, because
// [Options.MaxInFlight] others were waiting.
var ErrOverloaded = errors.New("more calls are in flight than --max-in-flight allows")

// fallbackFor is the one place where `on_failure` becomes the store's fallback. Only a copy may
// refuse a shadow's charge, or one whose request an action has decided.
func fallbackFor(rule *descriptors.Rule, action descriptors.Action, byDefault descriptors.OnFailure) backends.Fallback {
	fallback := backends.Refuse
	switch cmp.Or(rule.OnFailure, byDefault) {
	case descriptors.FailLocal:
		return backends.UseCopy
	case descriptors.FailAllow:
		return backends.Admit
	case descriptors.FailError:
		fallback = backends.Fail
	case descriptors.FailDeny:
	}
	if rule.Shadow || action != descriptors.NoAction {
		return backends.Admit
	}
	return fallback
}

// noteFailures marks a decision that the store has not wholly answered.
func (dec *Decision) noteFailures(overloaded bool) {
	for i := range dec.charges {
		ch := &dec.charges[i]
		if ch.Err == nil {
			continue
		}
		dec.Degraded = true
		if ch.Fallback == backends.Fail {
			dec.Err = ch.Err
		}
		if !errors.Is(ch.Err, context.Canceled) {
			dec.Failure = ch.Err
		}
	}
	if overloaded && dec.Failure != nil {
		dec.Failure = ErrOverloaded
	}
}
