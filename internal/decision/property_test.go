package decision_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rlsd/rlsd/internal/algorithms"
	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/reason"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

var algorithmFields = []string{"algorithm: fixed_window", "algorithm: sliding_window", "algorithm: sliding_log", "burst: 3", "queue: 2"}

// randomFile has a tree and `limits:` on the keys a, b and c, with small counts. The hourly ones
// are those that a test may cut off from their store.
func randomFile(r *rand.Rand) string {
	var tree, limits []string
	for _, key := range []string{"a", "b", "c"} {
		onFailure := pick(r, "", "", ", on_failure: allow", ", on_failure: deny", ", on_failure: local")
		tree = append(tree, fmt.Sprintf("{key: %s, quota_mode: %t, shadow_mode: %t, rate_limit: {unit: %s, requests_per_unit: %d, %s%s}}",
			key, r.IntN(2) == 0, r.IntN(6) == 0, pick(r, "minute", "hour"), 1+r.IntN(4), pick(r, algorithmFields...), onFailure))
		limits = append(limits, fmt.Sprintf("{name: per-%s, per: [%[1]s], shadow_mode: %t, rate: %d/%s, %s%s%s}",
			key, r.IntN(6) == 0, 2+r.IntN(12), pick(r, "1m", "1h"), pick(r, algorithmFields...), pick(r, "", "", ", meter: m"), onFailure))
	}
	limits = append(limits, "{name: blocked, when: {c: 2}, action: deny}")
	return fmt.Sprintf("descriptors: [%s]\nlimits: [%s]", strings.Join(tree, ", "), strings.Join(limits, ", "))
}

// randomRequest returns a request in some mode, from Envoy or the Check API.
func randomRequest(r *rand.Rand, mode descriptors.Mode) *descriptors.Request {
	var parts []string
	for range 1 + r.IntN(3) {
		parts = append(parts, fmt.Sprintf("%s=%d", pick(r, "a", "b", "c"), r.IntN(3)))
	}
	if r.IntN(2) == 0 {
		suffix := map[descriptors.Mode]string{descriptors.Take: "", descriptors.Peek: " +0", descriptors.Record: " +2", descriptors.Refund: " - +1"}[mode]
		return policytest.Envoy(strings.Join(parts, suffix+" | ") + suffix)
	}
	check := policytest.Check(strings.Join(parts, " ") + pick(r, "", " +2"))
	check.Mode = mode
	check.Descriptors = policytest.Envoy(strings.Join(parts, " | ")).Descriptors
	if r.IntN(3) == 0 {
		check.Amounts = []descriptors.Amount{{Meter: "m", Cost: 2}}
	}
	return check.Request()
}

// usage returns what each counter of a request has used. It leaves out the rules
// that count refused requests on purpose.
func usage(t *testing.T, policy *descriptors.Policy, request *descriptors.Request, store backends.Store) []int64 {
	var used []int64
	for _, m := range policy.Match(request, new(descriptors.Env), new(descriptors.Scratch)).Matches {
		if !m.Rule.Counts() || !m.Rule.TakeOp.Traits().Deferred {
			continue
		}
		inspect := backends.Request{{Key: m.Key, StartFrom: m.StartFrom, Charge: algorithms.Charge{Limit: m.Limit, Op: algorithms.Inspect}}}
		store.Apply(t.Context(), []backends.Request{inspect})
		used = append(used, inspect[0].Answer(&inspect[0].Reading).Used)
	}
	return used
}

func TestARefusedTakeOrAPeekChangesNoUsage(t *testing.T) {
	refusedBy := map[string]int{}
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		file := randomFile(r)
		settings := limitfile.Settings{Accounting: pick(r, limitfile.Fair, limitfile.Fair, limitfile.Reference), QuotaMode: r.IntN(5) == 0}
		policy := policytest.LoadWith(t, file, settings)

		now := frozenClock()
		clock := func() time.Time { return now }
		outage := false
		store, remote := partlyDown(clock, func(ch *backends.Charge) bool { return outage && ch.Limit.Period == algorithms.Hour })
		// delivered returns what a request's counters have used, once the outage has let up.
		delivered := func(request *descriptors.Request) []int64 {
			defer func(was bool) { outage = was }(outage)
			outage = false
			if err := store.Deliver(); err != nil {
				t.Fatal(err)
			}
			return usage(t, policy, request, remote.Counters)
		}
		decider := decision.New(store, decision.Options{
			Shadow: r.IntN(10) == 0, OnFailure: pick(r, descriptors.FailLocal, descriptors.FailAllow, descriptors.FailDeny, descriptors.FailError),
		})
		decider.SetPolicy(policy)

		for step := range 60 {
			now = now.Add(pick(r, 0, 0, time.Second, 20*time.Second))
			outage = r.IntN(3) == 0
			mode := pick(r, descriptors.Take, descriptors.Take, descriptors.Take, descriptors.Take, descriptors.Peek, descriptors.Record, descriptors.Refund)
			request := randomRequest(r, mode)

			before := delivered(request)
			d := decider.DecideOne(t.Context(), request)
			admitted := d.Err == nil && d.Reason == reason.None
			if mode.IsBill() || (admitted && mode.Spends()) {
				continue
			}
			if after := delivered(request); !slices.Equal(before, after) {
				t.Fatalf("seed %d, step %d: a %s made %v of %v\n%+v\n%s", seed, step, mode, after, before, request, file)
			}
			if d.RefusedBy != nil {
				refusedBy[fmt.Sprint(d.Reason, " quota:", d.RefusedBy.Rule.Quota, " degraded:", d.Degraded)]++
			}
		}
	}
	for _, kind := range []string{
		"over_limit quota:false degraded:false", "over_limit quota:true degraded:false",
		"over_limit quota:false degraded:true", "over_limit quota:true degraded:true", "failure quota:false degraded:true",
	} {
		if refusedBy[kind] < 30 {
			t.Errorf("only %d refusals were %s", refusedBy[kind], kind)
		}
	}
}
