package decision_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/reason"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
)

func TestBansAndQueuesWorkUnderReferenceAccounting(t *testing.T) {
	d := frozen(policytest.LoadWith(t, `
descriptors:
- {key: login, rate_limit: {unit: second, requests_per_unit: 1, ban: 1h}}
- {key: job, rate_limit: {unit: second, requests_per_unit: 1, queue: 5}}`, limitfile.Settings{Accounting: limitfile.Reference}))
	second := func(descriptor string) *decision.Decision {
		d.DecideOne(t.Context(), policytest.Envoy(descriptor))
		return d.DecideOne(t.Context(), policytest.Envoy(descriptor))
	}
	if got := second("login=a"); got.Reason != reason.Banned {
		t.Errorf("got %v, want a ban", got.Reason)
	}
	if got := second("job=a"); got.Wait != time.Second {
		t.Errorf("the second turn is in %v, want 1s", got.Wait)
	}
}

func TestOnlyReferenceAccountingCountsRefusalsAndPassesAZeroAtTheLimit(t *testing.T) {
	for accounting, want := range map[limitfile.Accounting]struct {
		zeroPasses bool
		used       int64
	}{limitfile.Fair: {false, 1}, limitfile.Reference: {true, 2}} {
		const file = "descriptors: [{key: k, rate_limit: {unit: hour, requests_per_unit: 1}}]"
		d := frozen(policytest.LoadWith(t, file, limitfile.Settings{Accounting: accounting}))
		d.DecideOne(t.Context(), policytest.Envoy("k=a"))

		peek := &descriptors.Check{Domain: "d", Mode: descriptors.Peek, HasCost: true, Descriptors: policytest.Envoy("k=a").Descriptors}
		if d.DecideOne(t.Context(), peek.Request()).Allowed {
			t.Errorf("%s: a native peek passed at the limit", accounting)
		}
		if got := d.DecideOne(t.Context(), policytest.Envoy("k=a +0")).Allowed; got != want.zeroPasses {
			t.Errorf("%s: a hits_addend of 0 passed: %t", accounting, got)
		}
		if got := d.DecideOne(t.Context(), policytest.Envoy("k=a")).Statuses[0].Used; got != want.used {
			t.Errorf("%s: %d used after a refusal, want %d", accounting, got, want.used)
		}
	}
}

func TestARepeatedDescriptorNeedsRoomForBoth(t *testing.T) {
	for _, repeats := range []int{3, 20} {
		file := fmt.Sprintf("descriptors: [{key: k, rate_limit: {unit: hour, requests_per_unit: %d}}]", 2*repeats-1)
		d := frozen(policytest.Load(t, file))
		request := policytest.Envoy(strings.Repeat("k=a |", repeats-1) + "k=a")
		first := d.DecideOne(t.Context(), request).Allowed
		second := d.DecideOne(t.Context(), request)
		if !first || second.Allowed || second.Statuses[0].Used != int64(repeats) {
			t.Errorf("%d repeats: allowed %t and then %t, with %d used", repeats, first, second.Allowed, second.Statuses[0].Used)
		}
	}
}
