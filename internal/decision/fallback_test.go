package decision_test

import (
	"testing"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
)

// withFiveDown returns a decider whose store fails for the limits with a count of 5.
func withFiveDown(t *testing.T, file string, choice descriptors.OnFailure) *decision.Decider {
	store, _ := partlyDown(frozenClock, func(ch *backends.Charge) bool { return ch.Limit.Count == 5 })
	d := decision.New(store, decision.Options{OnFailure: choice})
	d.SetPolicy(policytest.Load(t, file))
	return d
}

// Envoy would let the request pass on an error.
func TestARefusalByAHealthyNodeStandsOverAnotherNodesFailure(t *testing.T) {
	for _, choice := range []descriptors.OnFailure{descriptors.FailError, descriptors.FailDeny} {
		decider := withFiveDown(t, "limits: [{name: healthy, rate: 0/1m}, {name: failed, rate: 5/1m}]", choice)
		d := decider.DecideOne(t.Context(), policytest.Native(""))
		if d.Err != nil || d.Allowed || !d.Degraded || d.RefusedBy.Rule.Name != "healthy" {
			t.Errorf("under %s: %+v", choice, d.Result)
		}
	}
}

func TestOnFailureDecidesWhatTheStoreDidNot(t *testing.T) {
	for choice, want := range map[descriptors.OnFailure]struct{ allowed, failed int }{
		descriptors.FailLocal: {allowed: 5}, descriptors.FailAllow: {allowed: 8}, descriptors.FailDeny: {}, descriptors.FailError: {failed: 8},
	} {
		decider := withFiveDown(t, "limits: [{name: failed, rate: 5/1m}, {name: trial, rate: 5/1h, shadow_mode: true}]", choice)
		allowed, failed := 0, 0
		for range 8 {
			d := decider.DecideOne(t.Context(), policytest.Native(""))
			if d.Err != nil {
				failed++
			} else if d.Allowed && d.Degraded {
				allowed++
			}
		}
		if allowed != want.allowed || failed != want.failed {
			t.Errorf("under %s: %d allowed and %d failed, want %+v", choice, allowed, failed, want)
		}
	}
}

func TestAnOperatorIsToldOfAFailureWhateverOnFailureSays(t *testing.T) {
	decider := withFiveDown(t, "limits: [{name: failed, rate: 5/1m}]", descriptors.FailLocal)
	if counters, err := decider.Inspect(t.Context(), policytest.Check("")); err == nil {
		t.Errorf("got %+v, want an error", counters)
	}
}
