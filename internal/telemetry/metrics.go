package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rlsd/rlsd/internal/backends"
	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/reason"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("rlsd_"+name, help, labels, nil)
}

var (
	decisionsTotal      = describe("decisions_total", "Requests answered.", "domain", "result")
	limitDecisionsTotal = describe("limit_decisions_total", "Requests that a limit let through, refused or would have refused.", "domain", "limit", "result")
	limitRemaining      = describe("limit_remaining_ratio", "The share of a limit that a caller had left.", "domain", "limit")
	shareRefusalsTotal  = describe("limit_share_refusals_total", "Refusals, in shadow too, of requests that may use only a share of the limit.", "domain", "limit")
	refusalsTotal       = describe("refusals_total", "Requests refused.", "reason")
	decisionDuration    = describe("decision_duration_seconds", "Time to decide, without the transport or any hold.")
	errorsTotal         = describe("errors_total", "Requests that got no answer.")
	degradedTotal       = describe("degraded_total", "Answers given without the store.")
	unmatchedTotal      = describe("unmatched_total", "Requests to which no rule of their domain applied.", "domain")
	unknownDomainTotal  = describe("unknown_domain_total", "Requests for a domain that no limit file has.")
	unknownMeterTotal   = describe("unknown_meter_total", "Requests that named a meter which no rule of their domain has.", "domain")
	unloggedTotal       = describe("unlogged_refusals_total", "Refusals, in shadow too, that the log's cap left out.")

	loadsTotal     = describe("policy_loads_total", "Attempts to load the limits.", "result")
	lastLoadFailed = describe("policy_last_load_failed", "1 while the limits in force are older than a failed attempt.")
	policyInfo     = describe("policy_info", "The limits in force.", "hash")
	policyWarnings = describe("policy_warnings", "Mistakes in the limits in force.")

	memoryCounters  = describe("memory_counters", "Counters held in this process.")
	memoryEvictions = describe("memory_evictions_total", "Counters forgotten for lack of room.", "kind")
	stateUnsaved    = describe("state_unsaved", "1 while the state file cannot be written.")
	withoutRedis    = describe("without_redis_total", "Requests that were degraded or failed for lack of an answer from Redis.", "cause")
	mayEvict        = describe("redis_may_evict", "1 while a Redis node has an eviction policy that can lose counters.", "node")
	redisDuration   = describe("redis_duration_seconds", "Time for a round trip to Redis.")
	redisBatch      = describe("redis_batch_charges", "Charges in a round trip to Redis.")
	breakerOpen     = describe("redis_breaker_open", "1 while a Redis node is taken to be down.", "node")
	heldRecords     = describe("redis_held_records", "Admitted takes, records and refunds that a Redis node does not have yet.", "node")
	lostRecords     = describe("redis_lost_records_total", "Records and unsent takes that Redis is not known to have applied.")
	toleratedTotal  = describe("redis_tolerated_total", "Requests admitted within their tolerance, without asking Redis.")
	rememberedTotal = describe("redis_remembered_refusals_total", "Requests refused by a copy of a counter, without asking Redis.")
)

// Registry returns the metrics of the monitor, the store and the process.
func (m *Monitor) Registry(storeStats func() backends.Stats) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			m.collectDecisions(out)
			m.collectPolicy(out)
			m.collectStore(out, storeStats())
		}))
	return registry
}

// Handler serves registry to Prometheus.
func Handler(registry *prometheus.Registry) http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

type sink chan<- prometheus.Metric

func (out sink) counter(desc *prometheus.Desc, n uint64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
}

func (out sink) gauge(desc *prometheus.Desc, n int, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), labels...)
}

func (out sink) flag(desc *prometheus.Desc, set bool, labels ...string) {
	if set {
		out.gauge(desc, 1, labels...)
	} else {
		out.gauge(desc, 0, labels...)
	}
}

func (m *Monitor) collectDecisions(out sink) {
	set := m.series.Load()
	for name, domain := range set.domains {
		for r, n := range domain.decisions.load() {
			out.counter(decisionsTotal, n, name, resultNames[r])
		}
		out.counter(unmatchedTotal, domain.unmatched.Load(), name)
		out.counter(unknownMeterTotal, domain.unknownMeters.Load(), name)
	}
	for name, limit := range set.limits {
		counts := limit.decisions.load()
		inNoFile := name.limit == other || name.limit == descriptors.BanName
		if inNoFile && counts == (byResult{}) {
			continue
		}
		for r, n := range counts {
			out.counter(limitDecisionsTotal, n, name.domain, name.limit, resultNames[r])
		}
		if n := limit.overShare.Load(); n > 0 {
			out.counter(shareRefusalsTotal, n, name.domain, name.limit)
		}
		out <- limit.remaining.metric(limitRemaining, name.domain, name.limit)
	}
	for r := range reason.Reason(reason.Count) {
		if r != reason.None {
			out.counter(refusalsTotal, m.reasons[r].Load(), r.String())
		}
	}
	out <- m.duration.metric(decisionDuration)
	out.counter(errorsTotal, m.failed.Load())
	out.counter(degradedTotal, m.degraded.Load())
	out.counter(unknownDomainTotal, m.unknownDomains.Load())
	out.counter(unloggedTotal, m.refusals.unlogged.Load()+m.shadowRefusals.unlogged.Load())
}

func (m *Monitor) collectPolicy(out sink) {
	loads := m.Loads()
	out.counter(loadsTotal, uint64(loads.Succeeded), "succeeded")
	out.counter(loadsTotal, uint64(loads.Failed), "failed")
	out.flag(lastLoadFailed, loads.Error != "")
	if policy := m.series.Load().policy; policy != nil {
		out.gauge(policyInfo, 1, policy.Hash())
		out.gauge(policyWarnings, len(policy.Warnings()))
	}
}

func (m *Monitor) collectStore(out sink, stats backends.Stats) {
	out.gauge(memoryCounters, stats.MemoryCounters)
	if embedded := stats.Embedded; embedded != nil {
		out.flag(stateUnsaved, embedded.Unsaved)
		for kind, n := range embedded.Evictions {
			out.counter(memoryEvictions, n, kind)
		}
	}
	if len(stats.Nodes) == 0 { // there is no Redis
		return
	}
	for cause, n := range m.outages.counts().byCause {
		out.counter(withoutRedis, n, causeNames[cause])
	}
	out <- m.flushDuration.metric(redisDuration)
	out <- m.flushCharges.metric(redisBatch)
	out.counter(lostRecords, uint64(stats.LostRecords))
	out.counter(toleratedTotal, uint64(stats.Tolerated))
	out.counter(rememberedTotal, uint64(stats.RememberedRefusals))
	for _, node := range stats.Nodes {
		out.flag(mayEvict, node.EvictionPolicy != "", node.Addr)
		out.flag(breakerOpen, node.Err != nil, node.Addr)
		out.gauge(heldRecords, node.HeldRecords, node.Addr)
	}
}
