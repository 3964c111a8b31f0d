# In each test all is well for half an hour, and then goes wrong.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="rlsd", instance="a"}', values: 1x30 0x30}
      - {series: 'up{job="other", instance="b"}', values: 0x60}
      - {series: 'rlsd_errors_total{job="rlsd", instance="a"}', values: 0x30}
    alert_rule_test:
      - {alertname: RlsdDown, eval_time: 20m}
      - alertname: RlsdDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: critical, instance: "a"}
            exp_annotations:
              summary: a has stopped answering Prometheus.

  - interval: 1m
    input_series:
      - {series: 'rlsd_errors_total{job="rlsd"}', values: 0+1x30 100+100x30}
      - {series: 'rlsd_decision_duration_seconds_count{job="rlsd"}', values: 0+1000x61}
    alert_rule_test:
      - {alertname: RlsdErrors, eval_time: 20m}
      - alertname: RlsdErrors
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: critical}
            exp_annotations:
              summary: Over 1% of requests get no answer, so the callers' failure mode decides them.

  - interval: 1m
    input_series:
      - {series: 'rlsd_abandoned_calls_total{job="rlsd"}', values: 0+1x30 100+100x30}
      - {series: 'rlsd_decision_duration_seconds_count{job="rlsd"}', values: 0+1000x61}
    alert_rule_test:
      - {alertname: RlsdCallsAbandoned, eval_time: 20m}
      - alertname: RlsdCallsAbandoned
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning}
            exp_annotations:
              summary: Callers give up on over 1% of calls, which may let their requests pass. Raise the callers' timeout.

  # One burst makes the counter of "first", and raises that of "again". Nothing raises "quiet".
  - interval: 1m
    input_series:
      - {series: 'envoy_cluster_ratelimit_failure_mode_allowed{job="first"}', values: _x40 50x20}
      - {series: 'envoy_cluster_ratelimit_failure_mode_allowed{job="again"}', values: 7x39 57x20}
      - {series: 'envoy_cluster_ratelimit_failure_mode_allowed{job="quiet"}', values: 7x24 _x15 7x20}
    alert_rule_test:
      - {alertname: RlsdEnvoyPassedUnchecked, eval_time: 20m}
      - alertname: RlsdEnvoyPassedUnchecked
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: first, severity: warning}
            exp_annotations:
              summary: Envoy let requests pass with no limit applied, because its calls to rlsd failed.
          - exp_labels: {job: again, severity: warning}
            exp_annotations:
              summary: Envoy let requests pass with no limit applied, because its calls to rlsd failed.
      - {alertname: RlsdEnvoyPassedUnchecked, eval_time: 55m}

  - interval: 1m
    input_series:
      - {series: 'envoy_cluster_ratelimit_error{job="envoy"}', values: 0x17 50x12 60+10x30}
    alert_rule_test:
      - {alertname: RlsdEnvoyErrors, eval_time: 20m}
      - alertname: RlsdEnvoyErrors
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: envoy, severity: critical}
            exp_annotations:
              summary: Envoy's calls to rlsd keep failing, so its failure mode decides those requests.

  - interval: 1m
    input_series:
      - {series: 'rlsd_without_redis_total{job="rlsd", instance="a", cause="slow"}', values: 0+1x30 100+100x30}
      - {series: 'rlsd_decision_duration_seconds_count{job="rlsd", instance="a"}', values: 0+1000x61}
      - {series: 'rlsd_decision_duration_seconds_count{job="rlsd", instance="b"}', values: 0+100000x61}
    alert_rule_test:
      - {alertname: RlsdDegraded, eval_time: 20m}
      - alertname: RlsdDegraded
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, instance: a, cause: slow, severity: warning}
            exp_annotations:
              summary: a decides over 1% of requests without Redis (slow), so limits are not exact.

  - interval: 1m
    input_series:
      - {series: 'rlsd_redis_may_evict{job="rlsd", node="redis:6379"}', values: 0x30 1x30}
    alert_rule_test:
      - {alertname: RlsdRedisMayEvict, eval_time: 20m}
      - alertname: RlsdRedisMayEvict
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning, node: "redis:6379"}
            exp_annotations:
              summary: The Redis node redis:6379 may evict counters and bans. Set its maxmemory-policy to noeviction.

  - interval: 1m
    input_series:
      - {series: 'rlsd_redis_breaker_open{job="rlsd", node="redis:6379"}', values: 0x17 1 1 0x10 1x30}
    alert_rule_test:
      - {alertname: RlsdRedisNodeDown, eval_time: 20m}
      - alertname: RlsdRedisNodeDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: critical, node: "redis:6379"}
            exp_annotations:
              summary: The Redis node redis:6379 does not answer.

  - interval: 1m
    input_series:
      - {series: 'rlsd_redis_lost_records_total{job="rlsd"}', values: 0x35 3x25}
    alert_rule_test:
      - {alertname: RlsdRecordsLost, eval_time: 20m}
      - alertname: RlsdRecordsLost
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning}
            exp_annotations:
              summary: Some usage may not have been counted.

  - interval: 1m
    input_series:
      - {series: 'rlsd_decision_duration_seconds_bucket{job="rlsd", le="0.01"}', values: 0+1000x30 30900+900x30}
      - {series: 'rlsd_decision_duration_seconds_count{job="rlsd"}', values: 0+1000x61}
    alert_rule_test:
      - {alertname: RlsdSlow, eval_time: 20m}
      - alertname: RlsdSlow
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning}
            exp_annotations:
              summary: Over 1% of decisions take more than 10 ms, and their requests wait that long.

  - interval: 1m
    input_series:
      - {series: 'rlsd_policy_last_load_failed{job="rlsd"}', values: 0x30 1x30}
    alert_rule_test:
      - {alertname: RlsdReloadFailed, eval_time: 20m}
      - alertname: RlsdReloadFailed
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning}
            exp_annotations:
              summary: The limits were not reloaded, and the last good ones apply. The status page says why.

  - interval: 1m
    input_series:
      - {series: 'rlsd_policy_info{job="rlsd", instance="a", hash="old"}', values: 1x60}
      - {series: 'rlsd_policy_info{job="rlsd", instance="b", hash="old"}', values: 1x30 stale}
      - {series: 'rlsd_policy_info{job="rlsd", instance="b", hash="new"}', values: _x31 1x30}
    alert_rule_test:
      - {alertname: RlsdPoliciesDiffer, eval_time: 20m}
      - alertname: RlsdPoliciesDiffer
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning}
            exp_annotations:
              summary: The replicas enforce different limits.

  - interval: 1m
    input_series:
      - {series: 'rlsd_unknown_domain_total{job="rlsd"}', values: 0x30 1+5x30}
    alert_rule_test:
      - {alertname: RlsdUnknownDomain, eval_time: 20m}
      - alertname: RlsdUnknownDomain
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning}
            exp_annotations:
              summary: Requests name a domain that no limit file has, so nothing limits them. The log names it.

  - interval: 1m
    input_series:
      - {series: 'rlsd_decisions_total{job="rlsd", domain="api", result="refused"}', values: 0+10x30 500+200x30}
      - {series: 'rlsd_decisions_total{job="rlsd", domain="api", result="allowed"}', values: 0+100x61}
    alert_rule_test:
      - {alertname: RlsdRefusingMost, eval_time: 20m}
      - alertname: RlsdRefusingMost
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning, domain: "api"}
            exp_annotations:
              summary: Most requests in api are refused, by a flood or by a limit that is too low.

  - interval: 1m
    input_series:
      - {series: 'rlsd_state_unsaved{job="rlsd", instance="a"}', values: 0x30 1x30}
      - {series: 'rlsd_memory_evictions_total{job="rlsd", kind="short"}', values: 0+1000x61}
      - {series: 'rlsd_memory_evictions_total{job="rlsd", kind="longest"}', values: 0x30 1+5x30}
    alert_rule_test:
      - {alertname: RlsdStateUnsaved, eval_time: 20m}
      - {alertname: RlsdQuotasEvicted, eval_time: 20m}
      - alertname: RlsdStateUnsaved
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, instance: a, severity: warning}
            exp_annotations:
              summary: a cannot write its state file, so a restart would lose usage. The log says why.
      - alertname: RlsdQuotasEvicted
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: rlsd, severity: warning}
            exp_annotations:
              summary: Bans or counters of an hour or more were forgotten for lack of room. Raise --max-counters.
