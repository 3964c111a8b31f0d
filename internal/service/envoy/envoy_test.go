package envoy_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/headers"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/service/envoy"
	"github.com/rlsd/rlsd/internal/service/rpc"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
	"github.com/rlsd/rlsd/internal/wire"
)

const envoyLimits = `
descriptors:
- {key: user, rate_limit: {name: per-user, unit: minute, requests_per_unit: 2}}
- {key: all, rate_limit: {unit: hour, requests_per_unit: 10}}
- {key: free, rate_limit: {unlimited: true}}
- {key: trial, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
- {key: small, quota_mode: true, metadata: {pool: {name: small}}, rate_limit: {unit: minute, requests_per_unit: 1}}
- {key: large, quota_mode: true, metadata: {pool: {name: large, size: 2}}, rate_limit: {unit: minute, requests_per_unit: 2}}
- {key: budget, rate_limit: {unit: minute, unit_multiplier: 5, requests_per_unit: 1000}}
- {key: queue, rate_limit: {unit: second, requests_per_unit: 4, algorithm: leaky_bucket, queue: 20}}
limits:
- {name: blocked, when: {ip: 203.0.113.7}, action: deny}
`

// envoyCaller calls the Envoy method without a network, and reads replies with generated code.
type envoyCaller struct {
	testing.TB
	decider *decision.Decider
	method  *rpc.Method
}

func newEnvoyCaller(t testing.TB, options decision.Options, now func() time.Time) envoyCaller {
	t.Helper()
	policy := policytest.Load(t, envoyLimits)
	styles, err := headers.Parse("ratelimit")
	if err != nil {
		t.Fatal(err)
	}
	decider := decision.New(memory.New(10_000, now), options)
	decider.SetPolicy(policy)
	service := envoy.New(decider, envoy.Options{Headers: styles}, zap.NewNop())
	return envoyCaller{TB: t, decider: decider, method: service.ShouldRateLimit()}
}

func twentyPast() time.Time { return time.Unix(3600*1000+20, 500) }

func (e envoyCaller) raw(ctx context.Context, request []byte) (*rlsv3.RateLimitResponse, error) {
	e.Helper()
	out, err := e.method.Invoke(ctx, request, nil)
	if errors.Is(err, rpc.ErrMalformed) {
		return nil, err
	}
	reply := new(rlsv3.RateLimitResponse)
	if err != nil || proto.Unmarshal(out, reply) != nil {
		e.Fatalf("error %v with reply %q", err, out)
	}
	return reply, nil
}

func (e envoyCaller) send(ctx context.Context, list ...*ratelimitv3.RateLimitDescriptor) *rlsv3.RateLimitResponse {
	e.Helper()
	request, err := proto.Marshal(&rlsv3.RateLimitRequest{Domain: "d", Descriptors: list})
	if err != nil {
		e.Fatal(err)
	}
	reply, err := e.raw(ctx, request)
	if err != nil {
		e.Fatal(err)
	}
	return reply
}

// expect compares the overall code, then each status's code and remainder.
func (e envoyCaller) expect(want string, list ...*ratelimitv3.RateLimitDescriptor) *rlsv3.RateLimitResponse {
	e.Helper()
	reply := e.send(e.Context(), list...)
	got := []string{reply.GetOverallCode().String() + ":"}
	for _, s := range reply.GetStatuses() {
		got = append(got, fmt.Sprint(s.GetCode(), "/", s.GetLimitRemaining()))
	}
	if got := strings.ReplaceAll(strings.Join(got, " "), "_LIMIT", ""); got != want {
		e.Fatalf("got %q, want %q", got, want)
	}
	return reply
}

func on(key string) *ratelimitv3.RateLimitDescriptor {
	return &ratelimitv3.RateLimitDescriptor{Entries: []*ratelimitv3.RateLimitDescriptor_Entry{{Key: key, Value: "v"}}}
}

func costing(key string, cost uint64) *ratelimitv3.RateLimitDescriptor {
	d := on(key)
	d.HitsAddend = wrapperspb.UInt64(cost)
	return d
}

func TestARefusalSaysWhyAndCostsNothing(t *testing.T) {
	e := newEnvoyCaller(t, decision.Options{}, twentyPast)
	e.expect("OK: OK/1 OK/9 OK/4294967295 OK/0", on("user"), on("all"), on("free"), on("unknown"))
	e.expect("OK: OK/0 OK/8", on("user"), on("all"))
	reply := e.expect("OVER: OVER/0 OK/8", on("user"), on("all"))

	got := map[string]string{
		"body": string(reply.GetRawBody()), "denied_by": reply.GetDynamicMetadata().GetFields()["denied_by"].GetStringValue(),
		"name": reply.GetStatuses()[0].GetCurrentLimit().GetName(), "reset": reply.GetStatuses()[0].GetDurationUntilReset().AsDuration().String(),
	}
	for _, h := range reply.GetResponseHeadersToAdd() {
		got[strings.ToLower(h.GetKey())] = h.GetValue()
	}
	if diff := cmp.Diff(map[string]string{
		"body":      `{"error":"rate_limited","message":"Rate limit exceeded (per-user). Retry in 40 s.","limit":2,"remaining":0,"retry_after":40}`,
		"denied_by": "per-user", "name": "per-user", "reset": "40s", "content-type": "application/json", "retry-after": "40",
		"ratelimit-limit": "2", "ratelimit-remaining": "0", "ratelimit-reset": "40", "ratelimit-policy": "2;w=60",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReferenceAccountingCountsRefusedRequests(t *testing.T) {
	e := newEnvoyCaller(t, decision.Options{}, twentyPast)
	e.decider.SetPolicy(policytest.LoadWith(t, envoyLimits, limitfile.Settings{Accounting: limitfile.Reference}))
	e.expect("OK: OK/1 OK/0", on("user"), on("user"))
	e.expect("OK: OK/0", costing("user", 0))
	e.expect("OVER: OVER/0 OK/9", on("user"), on("all"))
}

func TestARepeatedDescriptorMustFitEachTime(t *testing.T) {
	e := newEnvoyCaller(t, decision.Options{}, twentyPast)
	if reply := e.send(t.Context(), slices.Repeat([]*ratelimitv3.RateLimitDescriptor{on("all")}, 11)...); reply.GetOverallCode() != rlsv3.RateLimitResponse_OVER_LIMIT {
		t.Errorf("11 fitted in 10: %v", reply)
	}
	e.expect("OK: OK/9 OK/8", on("all"), on("all"))
}

func TestABillIsKeptAndARefundGivenBack(t *testing.T) {
	e := newEnvoyCaller(t, decision.Options{}, twentyPast)
	limit := e.expect("OK: OK/1000", costing("budget", 0)).GetStatuses()[0].GetCurrentLimit()
	if limit.GetUnit() != rlsv3.RateLimitResponse_RateLimit_MINUTE || limit.GetUnitMultiplier().GetValue() != 5 {
		t.Errorf("got %v", limit)
	}
	e.expect("OVER: OVER/0", costing("budget", 1200))
	e.expect("OVER: OVER/0", costing("budget", 0))
	refund := costing("budget", 300)
	refund.IsNegativeHits = true
	e.expect("OK: OK/100", refund)
	e.expect("OVER: OVER/0", costing("budget", math.MaxUint64))
}

func TestShadowsNeverRefuseAndQuotasOnlyTogether(t *testing.T) {
	e := newEnvoyCaller(t, decision.Options{}, twentyPast)
	e.expect("OK: OK/0 OK/9", on("trial"), on("all"))
	e.expect("OK: OK/0 OK/8", on("trial"), on("all"))
	for _, step := range []struct{ want, pool string }{
		{"OK: OK/0 OK/1", "map[metadata:map[pool:map[name:small size:2]]]"},
		{"OK: OVER/0 OK/0", "map[metadata:map[pool:map[name:large size:2]]]"},
		{"OVER: OVER/0 OVER/0", "map[denied_by:small]"},
	} {
		if got := fmt.Sprint(e.expect(step.want, on("small"), on("large")).GetDynamicMetadata().AsMap()); got != step.pool {
			t.Errorf("got %s, want %s", got, step.pool)
		}
	}

	e = newEnvoyCaller(t, decision.Options{Shadow: true}, twentyPast)
	if reply := e.expect("OK: OVER/0", costing("user", 3)); len(reply.GetRawBody()) > 0 {
		t.Errorf("an allowed request got the body %s", reply.GetRawBody())
	}
}

func TestAnInlineLimitNeedsAValidUnit(t *testing.T) {
	e := newEnvoyCaller(t, decision.Options{}, twentyPast)
	d := on("user")
	d.Limit = &ratelimitv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 50, Unit: typev3.RateLimitUnit_MINUTE}
	e.expect("OK: OK/49", d)
	d.Limit.Unit = 99
	e.expect("OK: OK/0", d) // the configured rule, on the same counter
}

func TestDenyAndTooLargeRefuseByName(t *testing.T) {
	e := newEnvoyCaller(t, decision.Options{}, twentyPast)
	blocked, wide := on("ip"), on("user")
	blocked.Entries[0].Value = "203.0.113.7"
	wide.Entries = slices.Repeat(wide.GetEntries(), descriptors.MaxEntries+1)
	e.expect("OVER: OVER/0 OK/0", blocked, on("user"))
	for _, list := range [][]*ratelimitv3.RateLimitDescriptor{{wide}, slices.Repeat([]*ratelimitv3.RateLimitDescriptor{on("x")}, descriptors.MaxDescriptors+1)} {
		if body := e.expect("OVER:", list...).GetRawBody(); !strings.Contains(string(body), "request_too_large") {
			t.Errorf("got %s", body)
		}
	}
	e.expect("OK:")
}

func TestEnvoyIsAnsweredAtItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEnvoyCaller(t, decision.Options{}, time.Now)
		start := time.Now()
		e.expect("OK: OK/20", on("queue"))
		hurried, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if reply := e.send(hurried, on("queue")); reply.GetOverallCode() != rlsv3.RateLimitResponse_OVER_LIMIT {
			t.Errorf("a turn after the deadline got %v", reply)
		}
		e.expect("OK: OK/19", on("queue"))
		if time.Since(start) != 250*time.Millisecond {
			t.Errorf("answered after %v", time.Since(start))
		}
	})
}

// Any bytes are either malformed or get a valid reply, and what generated code can read, the
// decoder reads alike.
func FuzzEnvoyRequest(f *testing.F) {
	limited := costing("user", 7)
	limited.Limit = &ratelimitv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 5, Unit: 2, UnitMultiplier: wrapperspb.UInt32(math.MaxUint32)}
	seed, err := proto.Marshal(&rlsv3.RateLimitRequest{Domain: "d", HitsAddend: 2, Descriptors: []*ratelimitv3.RateLimitDescriptor{on("small"), limited}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte(strings.ReplaceAll(string(seed), "v", "\xff")))
	decider := newEnvoyCaller(f, decision.Options{}, twentyPast).decider
	method := envoy.New(decider, envoy.Options{EchoRequests: true}, zap.NewNop()).ShouldRateLimit()
	f.Fuzz(func(t *testing.T, data []byte) {
		hurried, cancel := context.WithTimeout(t.Context(), 0)
		defer cancel()
		_, err := envoyCaller{TB: t, method: method}.raw(hurried, data)
		var want rlsv3.RateLimitRequest
		if proto.Unmarshal(data, &want) != nil || len(data) > 2*descriptors.MaxEntries {
			return
		}
		if err != nil {
			t.Fatalf("%v is malformed: %v", &want, err)
		}
		var got envoy.Call
		got.Decode(new(wire.Source).Read(data))
		if diff := cmp.Diff(envoy.CallOf(&want), got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}

// BenchmarkEnvoyCall is everything that a call costs in memory apart from gRPC.
func BenchmarkEnvoyCall(b *testing.B) {
	method := newEnvoyCaller(b, decision.Options{}, time.Now).method
	d := on("user")
	d.Limit = &ratelimitv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: math.MaxUint32, Unit: typev3.RateLimitUnit_HOUR}
	request, err := proto.Marshal(&rlsv3.RateLimitRequest{Domain: "d", Descriptors: []*ratelimitv3.RateLimitDescriptor{d}})
	if err != nil {
		b.Fatal(err)
	}
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		out, err = method.Invoke(b.Context(), request, out[:0])
		if err != nil {
			b.Fatal(err)
		}
	}
}
