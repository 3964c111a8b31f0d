package stats

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"go.uber.org/zap"

	"github.com/rlsd/rlsd/internal/backends/memory"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/limitfile"
	"github.com/rlsd/rlsd/internal/service/envoy"
	"github.com/rlsd/rlsd/internal/testenv/policytest"
)

const limits = `
descriptors:
  - {key: plain, rate_limit: {unit: day, requests_per_unit: 2}}
  - {key: trial, shadow_mode: true, rate_limit: {unit: day, requests_per_unit: 0}}
  - {key: user, detailed_metric: true, rate_limit: {unit: day, requests_per_unit: 9}}
  - key: org
    value_to_metric: true
    descriptors:
      - key: path
        value: /a*
        descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: 9}}]
`

// asker returns a function that sends a descriptor of "key=value" entries, and s observes it.
// A cost below zero is a refund.
func asker(t testing.TB, s *Stats, accounting limitfile.Accounting) func(cost int64, entries ...string) {
	policy := policytest.LoadWith(t, limits, limitfile.Settings{Accounting: accounting})
	store := memory.New(memory.DefaultMaxCounters, func() time.Time { return time.Unix(1e9, 0) })
	decider := decision.New(store, decision.Options{Observers: []decision.Observer{s}})
	decider.SetPolicy(policy)
	return func(cost int64, entries ...string) {
		d := envoy.Descriptor{HitsAddend: max(cost, -cost), HasHitsAddend: cost != 1, Negative: cost < 0}
		for _, entry := range entries {
			key, value, _ := strings.Cut(entry, "=")
			d.Entries = append(d.Entries, descriptors.Entry{Key: key, Value: value})
		}
		var batch decision.Batch
		dec := batch.Add()
		dec.Method = envoy.Method
		(&envoy.Call{Domain: "d", Descriptors: []envoy.Descriptor{d}}).Resolve(&dec.Request)
		decider.Decide(t.Context(), &batch)
	}
}

// scraper returns a function that gives the metrics as Prometheus would read them.
func scraper(t *testing.T, s *Stats, p Prometheus) func() string {
	collector, err := s.Collector(p)
	must(t, err)
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	return func() string {
		families, err := registry.Gather()
		must(t, err)
		var text strings.Builder
		for _, family := range families {
			_, err := expfmt.MetricFamilyToText(&text, family)
			must(t, err)
		}
		return text.String()
	}
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("no %s in:\n%.4000s", line, text)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCostIsDividedByWhereItFalls(t *testing.T) {
	for _, accounting := range []limitfile.Accounting{limitfile.Reference, limitfile.Fair} {
		s := New(0.8)
		scrape, ask := scraper(t, s, Prometheus{}), asker(t, s, accounting)
		ask(5, "plain=a") // near 1, over 3
		for range 3 {
			ask(1, "plain=b") // within 2, near 1, over 1
		}
		ask(1, "trial=a")
		wantLines(t, scrape(), `_total_hits{domain="d",key1="plain"} 8`, `_within_limit{domain="d",key1="plain"} 2`,
			`_near_limit{domain="d",key1="plain"} 2`, `_over_limit{domain="d",key1="plain"} 4`,
			`ratelimit_service_rate_limit_shadow_mode{domain="d",key1="trial"} 1`,
			`ratelimit_service_total_requests{grpc_method="ShouldRateLimit"} 5`)
	}
}

func TestARefundCountsAsNegativeHitsAlone(t *testing.T) {
	s := New(0.8)
	scrape, ask := scraper(t, s, Prometheus{Mapper: "mappings: []"}), asker(t, s, limitfile.Reference)
	ask(2, "plain=a")
	ask(-3, "plain=a")
	wantLines(t, scrape(), "d_plain_total_negative_hits 3", "d_plain_total_hits 2")
}

func TestRequestValuesGoWhereTheFileAsks(t *testing.T) {
	s := New(0.8)
	scrape, ask := scraper(t, s, Prometheus{}), asker(t, s, limitfile.Reference)
	ask(1, "user=10.0.0.1:80")
	ask(1, "user=a|c\n\xff")
	ask(1, "org=acme", "path=/ab", "user=ann")
	ask(1, "org=acme", "path=/ac", "user=bob")
	wantLines(t, scrape(), `_total_hits{domain="d",key1="user_10_0_0_1_80"} 1`, "_total_hits{domain=\"d\",key1=\"user_a_c_\uFFFD\"} 1",
		`_total_hits{domain="d",key1="org_acme",key2="path_/a*"} 2`)
}

func TestHitsPastTheCapCountUnderTheirRule(t *testing.T) {
	s := New(0.8)
	ask := asker(t, s, limitfile.Reference)
	ask(1, "user="+strings.Repeat("x", maxPathSize))
	for i := range MaxRequestPaths + 5 {
		ask(1, fmt.Sprint("user=", i))
	}
	ask(1, "user=0")
	if paths, rule, first := len(s.paths), s.paths["d.user"].total.Load(), s.paths["d.user_0"].total.Load(); paths != MaxRequestPaths+1 || rule != 6 || first != 2 {
		t.Errorf("%d paths, %d hits under the rule and %d under the first value; want one more than the cap, 6 and 2", paths, rule, first)
	}
}

func TestAMapperFileChoosesNames(t *testing.T) {
	s := New(0.8)
	scrape := scraper(t, s, Prometheus{Mapper: `mappings:
  - {match: "ratelimit.service.rate_limit.*.*.total_hits", name: hits, labels: {rule: "$2"}}
  - {match: "ratelimit_server.*.response_time", name: dropped, action: drop}`})
	asker(t, s, limitfile.Reference)(1, "plain=a")
	wantLines(t, scrape(), `hits{rule="plain"} 1`, "ratelimit_service_rate_limit_d_plain_within_limit 1")
	if strings.Contains(scrape(), "_bucket") {
		t.Error("the response time was not dropped")
	}
	if _, err := s.Collector(Prometheus{Mapper: "mappings: ["}); err == nil {
		t.Error("a broken mapper was accepted")
	}
}

// From 0.31 on, statsd_exporter rejects timer_type, which Envoy Gateway's mapper file has.
func TestAMapperFileMayUseTimerType(t *testing.T) {
	s := New(0.8)
	scrape := scraper(t, s, Prometheus{Mapper: `mappings:
  - {match: "ratelimit_server.*.response_time", name: took, timer_type: histogram, labels: {method: "$1"}}`})
	s.Observe(t.Context(), &decision.Decision{Method: envoy.Method}, 7*time.Millisecond)
	wantLines(t, scrape(), `took_sum{method="ShouldRateLimit"} 7`)
}

func TestDogStatsDGetsRenamedCountersWithTags(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer server.Close()
	s := New(0.8)
	send, err := s.Sender(&Statsd{
		Network: "udp", Addr: server.LocalAddr().String(), Interval: time.Hour, Dog: true, Tags: map[string]string{"zone": "a"},
		Renames: []Rename{{regexp.MustCompile(`\.d\.(.*)\.total_hits$`), "hits", map[string]string{"rule": "$1"}}},
	}, zap.NewNop())
	must(t, err)
	asker(t, s, limitfile.Reference)(2, "user=a,admin")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	send(ctx)

	must(t, server.SetDeadline(time.Now().Add(time.Minute)))
	var got string
	for packet := make([]byte, 1<<16); !strings.Contains(got, "hits:2|c|#rule:user_a_admin,zone:a\n"); {
		n, _, err := server.ReadFrom(packet)
		if err != nil {
			t.Fatalf("%v, after:\n%s", err, got)
		}
		got += string(packet[:n])
	}
}
