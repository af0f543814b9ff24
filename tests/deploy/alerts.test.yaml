# For `promtool test rules`. Each alert is given series that must fire it beside series that must not,
# and is looked at too early as well as in time. The queries on ALERTS leave the wording free to change.
rule_files: [../../deploy/helm/kubefold/rules/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: A healthy watcher of a cluster without any of the CRDs pages no one
    interval: 1m
    input_series:
      - series: up{job="kubefold"}
        values: 1x180
      - series: up{job="kubefold-telemetry"}
        values: 1x180
      - series: kubefold_source_watched{job="kubefold", system="katib"}
        values: 0x180
      - series: kubefold_source_current_timestamp_seconds{job="kubefold", system="katib"}
        values: 1x180
      - series: kubefold_source_unwatched_reason{job="kubefold", system="katib", reason="absent"}
        values: 1x180
      - series: kubefold_source_gaps_total{job="kubefold", system="katib"}
        values: 0x180
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples: []

  - name: The target fails for a while, then for good, and then is gone
    interval: 1m
    input_series:
      - series: up{job="kubefold"}
        values: 1 0 0 0 1x5 0x9 stale
    promql_expr_test:
      - expr: count(ALERTS{alertname="KubefoldDown", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count(ALERTS{alertname="KubefoldDown", alertstate="firing"})
        eval_time: 12m
        exp_samples: []
      - expr: count(ALERTS{alertname="KubefoldDown", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: count(ALERTS{alertname="KubefoldDown", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{}', value: 1}]

  - name: One worker is down
    interval: 1m
    input_series:
      - series: up{job="kubefold-telemetry", instance="a"}
        values: 1x20
      - series: up{job="kubefold-telemetry", instance="b"}
        values: 0x20
      - series: up{job="other", instance="c"}
        values: 0x20
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="KubefoldProcessDown", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="KubefoldProcessDown", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{instance="b"}', value: 1}]

  - name: One worker restarts its folding twice, and one every minute
    interval: 1m
    input_series:
      - series: kubefold_folding_restarts_total{job="kubefold-telemetry", instance="a"}
        values: 0 1 2x30
      - series: kubefold_folding_restarts_total{job="kubefold-telemetry", instance="b"}
        values: 0+1x30
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="KubefoldFoldingRestarts", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="KubefoldFoldingRestarts", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="b"}', value: 1}]

  - name: The heartbeats of one system stop
    interval: 1m
    input_series:
      - series: kubefold_source_watched{job="kubefold", system="katib"}
        values: 1x30
      - series: kubefold_source_current_timestamp_seconds{job="kubefold", system="katib"}
        values: 0+60x30
      - series: kubefold_source_watched{job="kubefold", system="kueue"}
        values: 1x30
      - series: kubefold_source_current_timestamp_seconds{job="kubefold", system="kueue"}
        values: 0+60x10 600x20
    promql_expr_test:
      - expr: count by (system) (ALERTS{alertname="KubefoldSourceStale", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count by (system) (ALERTS{alertname="KubefoldSourceStale", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{system="kueue"}', value: 1}]

  - name: One resource is forbidden, and the others are only not installed or not wanted
    interval: 1m
    input_series:
      - series: kubefold_source_unwatched_reason{job="kubefold", resource="trials", reason="absent"}
        values: 1x20
      - series: kubefold_source_unwatched_reason{job="kubefold", resource="pods", reason="stopped"}
        values: 1x20
      - series: kubefold_source_unwatched_reason{job="kubefold", resource="nodes", reason="forbidden"}
        values: 1x20
    promql_expr_test:
      - expr: count by (resource) (ALERTS{alertname="KubefoldSourceUnwatched", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (resource) (ALERTS{alertname="KubefoldSourceUnwatched", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{resource="nodes"}', value: 1}]

  - name: One cluster's watcher is stopped, while another's has only dropped a system
    interval: 1m
    input_series:
      - series: kubefold_source_watched{job="kubefold", cluster="east", system="kueue"}
        values: 0x20
      - series: kubefold_source_unwatched_reason{job="kubefold", cluster="east", system="kueue", reason="stopped"}
        values: 1x20
      - series: kubefold_source_watched{job="kubefold", cluster="west", system="kueue"}
        values: 1x20
      - series: kubefold_source_watched{job="kubefold", cluster="west", system="scheduler"}
        values: 0x20
      - series: kubefold_source_unwatched_reason{job="kubefold", cluster="west", system="scheduler", reason="stopped"}
        values: 1x20
    promql_expr_test:
      - expr: count by (cluster) (ALERTS{alertname="KubefoldWatcherStopped", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (cluster) (ALERTS{alertname="KubefoldWatcherStopped", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{cluster="east"}', value: 1}]

  - name: One backlog drains, and one stays, as seen by two workers
    interval: 1m
    input_series:
      - series: kubefold_partition_lag_records{job="kubefold-telemetry", instance="a", system="katib"}
        values: 90000-9000x10 0x20
      - series: kubefold_partition_lag_records{job="kubefold-telemetry", instance="a", system="kueue"}
        values: 50000x30
      - series: kubefold_partition_lag_records{job="kubefold-telemetry", instance="b", system="kueue"}
        values: 50000x30
    promql_expr_test:
      - expr: count by (system) (ALERTS{alertname="KubefoldLagging", alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (system) (ALERTS{alertname="KubefoldLagging", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{system="kueue"}', value: 1}]

  - name: A new gap is reported for an hour, and old ones not at all
    interval: 1m
    input_series:
      - series: kubefold_source_gaps_total{job="kubefold", system="katib"}
        values: 4x90
      - series: kubefold_source_gaps_total{job="kubefold", system="kueue"}
        values: 0x10 1x80
    promql_expr_test:
      - expr: count by (system) (ALERTS{alertname="KubefoldGaps", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (system) (ALERTS{alertname="KubefoldGaps", alertstate="firing"})
        eval_time: 80m
        exp_samples: []
      - expr: count by (system) (ALERTS{alertname="KubefoldGaps", alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{system="kueue"}', value: 1}]

  - name: The first malformed record is reported for an hour, and so is a later one
    interval: 1m
    input_series:
      - series: kubefold_malformed_records_total{job="kubefold", system="kueue"}
        values: _x10 1x100 2x20
    promql_expr_test:
      - expr: count by (system) (ALERTS{alertname="KubefoldMalformedRecords", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (system) (ALERTS{alertname="KubefoldMalformedRecords", alertstate="firing"})
        eval_time: 90m
        exp_samples: []
      - expr: count by (system) (ALERTS{alertname="KubefoldMalformedRecords", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{system="kueue"}', value: 1}]
      - expr: count by (system) (ALERTS{alertname="KubefoldMalformedRecords", alertstate="firing"})
        eval_time: 115m
        exp_samples: [{labels: '{system="kueue"}', value: 1}]

  - name: A partition stops, and goes on after an upgrade
    interval: 1m
    input_series:
      - series: kubefold_partition_stopped{job="kubefold", system="katib", partition="4"}
        values: 1x10 stale
    promql_expr_test:
      - expr: count by (system) (ALERTS{alertname="KubefoldPartitionStopped", alertstate="firing"})
        eval_time: 1m
        exp_samples: [{labels: '{system="katib"}', value: 1}]
      - expr: count by (system) (ALERTS{alertname="KubefoldPartitionStopped", alertstate="firing"})
        eval_time: 12m
        exp_samples: []

  - name: A bad configuration is mended after ten minutes
    interval: 1m
    input_series:
      - series: kubefold_config_last_reload_successful{job="kubefold-telemetry", instance="a"}
        values: 0x10 1x5
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="KubefoldConfigReloadFailed", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{instance="a"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertname="KubefoldConfigReloadFailed", alertstate="firing"})
        eval_time: 12m
        exp_samples: []

  - name: A family is withheld, and then served again
    interval: 1m
    input_series:
      - series: kubefold_withheld_series{job="kubefold", family="wide"}
        values: 2000000x10 stale
    promql_expr_test:
      - expr: count by (family) (ALERTS{alertname="KubefoldFamilyWithheld", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (family) (ALERTS{alertname="KubefoldFamilyWithheld", alertstate="firing"})
        eval_time: 12m
        exp_samples: []
      - expr: count by (family) (ALERTS{alertname="KubefoldFamilyWithheld", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{family="wide"}', value: 1}]

  - name: Two workers report a log that grows by 7 million records a day, and then by 29
    interval: 1m
    input_series:
      - series: kubefold_log_records_total{job="kubefold-telemetry", instance="a", system="kueue", partition="0"}
        values: 0+5000x150 770000+20000x150
      - series: kubefold_log_records_total{job="kubefold-telemetry", instance="b", system="kueue", partition="0"}
        values: 0+5000x150 770000+20000x150
    promql_expr_test:
      - expr: count(ALERTS{alertname="KubefoldLogGrowingFast", alertstate="firing"})
        eval_time: 150m
        exp_samples: []
      - expr: count(ALERTS{alertname="KubefoldLogGrowingFast", alertstate="firing"})
        eval_time: 270m
        exp_samples: [{labels: '{}', value: 1}]

  - name: One pool is exhausted briefly, and one for long
    interval: 1m
    input_series:
      - series: capsule_pool_condition{job="kubefold", pool="a", condition="Exhausted"}
        values: 1x10 0x30
      - series: capsule_pool_condition{job="kubefold", pool="a", condition="Ready"}
        values: 1x40
      - series: capsule_pool_condition{job="kubefold", pool="b", condition="Exhausted"}
        values: 1x40
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="KubefoldPoolExhausted", alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (pool) (ALERTS{alertname="KubefoldPoolExhausted", alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{pool="b"}', value: 1}]

  - name: Of three queues with an old Workload, one moves, one has stopped, and one never admitted
    interval: 1m
    input_series:
      - series: kubefold_kueue_oldest_pending_workload_timestamp_seconds{job="kubefold", cluster_queue="busy"}
        values: 0x120
      - series: kubefold_kueue_oldest_pending_workload_timestamp_seconds{job="kubefold", cluster_queue="stuck"}
        values: 0x120
      - series: kubefold_kueue_oldest_pending_workload_timestamp_seconds{job="kubefold", cluster_queue="new"}
        values: 0x120
      - series: kueue_admitted_workloads_total{job="kubefold", cluster_queue="busy"}
        values: 0+1x120
      - series: kueue_admitted_workloads_total{job="kubefold", cluster_queue="stuck"}
        values: 0+1x20 20x100
    promql_expr_test:
      - expr: count by (cluster_queue) (ALERTS{alertname="KubefoldQueueStarving", alertstate="firing"})
        eval_time: 70m
        exp_samples: []
      - expr: count by (cluster_queue) (ALERTS{alertname="KubefoldQueueStarving", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{cluster_queue="new"}', value: 1}]
      - expr: count by (cluster_queue) (ALERTS{alertname="KubefoldQueueStarving", alertstate="firing"})
        eval_time: 110m
        exp_samples: [{labels: '{cluster_queue="new"}', value: 1}, {labels: '{cluster_queue="stuck"}', value: 1}]

  - name: The archiver stops after 20 minutes, and one beside it stands by
    interval: 1m
    input_series:
      - series: kubefold_archive_caught_up_timestamp_seconds{job="kubefold-telemetry", instance="a"}
        values: 0+60x20 1200x20
      - series: kubefold_archive_caught_up_timestamp_seconds{job="kubefold-telemetry", instance="b"}
        values: 0x40
    promql_expr_test:
      - expr: count(ALERTS{alertname="KubefoldArchiveBehind", alertstate="firing"})
        eval_time: 34m
        exp_samples: []
      - expr: count(ALERTS{alertname="KubefoldArchiveBehind", alertstate="firing"})
        eval_time: 37m
        exp_samples: [{labels: '{}', value: 1}]

  - name: Trimming is blocked for an hour's upgrade, and later for good
    interval: 1m
    input_series:
      - series: kubefold_archive_trim_blocked{job="kubefold-telemetry"}
        values: 1x60 0x9 1x130
    promql_expr_test:
      - expr: count(ALERTS{alertname="KubefoldTrimBlocked", alertstate="firing"})
        eval_time: 130m
        exp_samples: []
      - expr: count(ALERTS{alertname="KubefoldTrimBlocked", alertstate="firing"})
        eval_time: 195m
        exp_samples: [{labels: '{}', value: 1}]
