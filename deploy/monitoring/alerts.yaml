# Alert rules for Prometheus. "promtool test rules alerts_test.yaml" tests them.
groups:
  - name: rlsd
    rules:
      - alert: RlsdDown
        expr: up == 0 and on (job, instance) last_over_time(rlsd_errors_total[1h])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped answering Prometheus."

      - alert: RlsdErrors
        expr: |
          sum by (job) (rate(rlsd_errors_total[2m]))
            / sum by (job) (rate(rlsd_decision_duration_seconds_count[2m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests get no answer, so the callers' failure mode decides them.

      # A client that hangs up makes its proxy give up too, so a few of these are normal.
      - alert: RlsdCallsAbandoned
        expr: |
          sum by (job) (rate(rlsd_abandoned_calls_total[2m]))
            / sum by (job) (rate(rlsd_decision_duration_seconds_count[2m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Callers give up on over 1% of calls, which may let their requests pass. Raise the callers' timeout.

      # Envoy makes this counter at the first failure, so a new series counts as a rise.
      - alert: RlsdEnvoyPassedUnchecked
        expr: |
          count by (job) (
            increase(envoy_cluster_ratelimit_failure_mode_allowed[10m]) > 0
            or envoy_cluster_ratelimit_failure_mode_allowed > 0
              unless last_over_time(envoy_cluster_ratelimit_failure_mode_allowed[1h] offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: Envoy let requests pass with no limit applied, because its calls to rlsd failed.

      - alert: RlsdEnvoyErrors
        expr: sum by (job) (rate(envoy_cluster_ratelimit_error[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Envoy's calls to rlsd keep failing, so its failure mode decides those requests.

      - alert: RlsdDegraded
        expr: |
          sum by (job, instance, cause) (rate(rlsd_without_redis_total[2m]))
            / ignoring (cause) group_left sum by (job, instance) (rate(rlsd_decision_duration_seconds_count[2m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} decides over 1% of requests without Redis ({{ $labels.cause }}), so limits are not exact."

      - alert: RlsdRedisMayEvict
        expr: max by (job, node) (rlsd_redis_may_evict) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The Redis node {{ $labels.node }} may evict counters and bans. Set its maxmemory-policy to noeviction.

      - alert: RlsdStateUnsaved
        expr: rlsd_state_unsaved == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its state file, so a restart would lose usage. The log says why."

      - alert: RlsdQuotasEvicted
        expr: sum by (job) (increase(rlsd_memory_evictions_total{kind!="short"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Bans or counters of an hour or more were forgotten for lack of room. Raise --max-counters.

      - alert: RlsdRedisNodeDown
        expr: max by (job, node) (rlsd_redis_breaker_open) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The Redis node {{ $labels.node }} does not answer.

      - alert: RlsdRecordsLost
        expr: sum by (job) (increase(rlsd_redis_lost_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some usage may not have been counted.

      - alert: RlsdSlow
        expr: |
          1 - sum by (job) (rate(rlsd_decision_duration_seconds_bucket{le="0.01"}[2m]))
            / sum by (job) (rate(rlsd_decision_duration_seconds_count[2m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of decisions take more than 10 ms, and their requests wait that long.

      - alert: RlsdReloadFailed
        expr: max by (job) (rlsd_policy_last_load_failed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The limits were not reloaded, and the last good ones apply. The status page says why.

      - alert: RlsdPoliciesDiffer
        expr: count by (job) (count by (job, hash) (rlsd_policy_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The replicas enforce different limits.

      - alert: RlsdUnknownDomain
        expr: sum by (job) (rate(rlsd_unknown_domain_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests name a domain that no limit file has, so nothing limits them. The log names it.

      - alert: RlsdRefusingMost
        expr: |
          sum by (job, domain) (rate(rlsd_decisions_total{result="refused"}[2m]))
            / (sum by (job, domain) (rate(rlsd_decisions_total[2m])) > 1) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most requests in {{ $labels.domain }} are refused, by a flood or by a limit that is too low.
