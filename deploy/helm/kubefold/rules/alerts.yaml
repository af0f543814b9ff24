# Compose loads this file as it is. The chart puts in its own job names, and the prefix of the controllers' metrics.
groups:
  - name: kubefold
    rules:
      - alert: KubefoldDown
        expr: absent(up{job="kubefold"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker serves /metrics.
          description: The other alerts cannot fire. Read the workers' logs, and check that Kafka is up.

      - alert: KubefoldProcessDown
        expr: up{job="kubefold-telemetry"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A watcher, worker or archiver does not answer.
          description: "{{ $labels.instance }} cannot be scraped. If it keeps exiting, its last line of log names the cause."

      - alert: KubefoldFoldingRestarts
        expr: increase(kubefold_folding_restarts_total{job="kubefold-telemetry"}[30m]) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker's folding process keeps failing.
          description: Read the log of {{ $labels.instance }}, and compare its memory with the limit.

      - alert: KubefoldPartitionStopped
        expr: kubefold_partition_stopped{job="kubefold"} == 1
        labels: {severity: critical}
        annotations:
          summary: A system cannot be folded any further, so its metrics are missing.
          description: Partition {{ $labels.partition }} of {{ $labels.system }} has stopped. `kubefold status` gives the cause.

      - alert: KubefoldConfigReloadFailed
        expr: kubefold_config_last_reload_successful{job="kubefold-telemetry"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A changed configuration was refused.
          description: >-
            {{ $labels.instance }} goes on with the last good one, and its log gives the cause. Mend it soon, since a
            process cannot start with a bad one.

      - alert: KubefoldSourceStale
        # A watcher that dies cannot say so, and its sources still count as watched.
        expr: |
          max by (cluster, system) (
            time() - kubefold_source_current_timestamp_seconds{job="kubefold"}
            and kubefold_source_watched{job="kubefold"} == 1
          ) > 180
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The metrics have stopped following the cluster.
          description: >-
            The numbers for {{ $labels.system }} are {{ $value | humanizeDuration }} old.
            `kubefold status` shows whether the watcher or the workers are behind.

      - alert: KubefoldSourceUnwatched
        # Absent means that the CRD is not installed, which is no fault.
        expr: kubefold_source_unwatched_reason{job="kubefold", reason!~"absent|stopped"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A resource cannot be watched.
          description: >-
            {{ $labels.resource }} is {{ $labels.reason }}, so its metrics keep their last values.
            The watcher's log has the details.

      - alert: KubefoldWatcherStopped
        # A system or namespace that is no longer wanted stays stopped for good, so all sources must be.
        expr: |
          count by (cluster) (kubefold_source_unwatched_reason{job="kubefold", reason="stopped"})
          == count by (cluster) (kubefold_source_watched{job="kubefold"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The watcher was stopped, and none has taken over.
          description: Start it soon. The API server keeps only a few minutes of changes to resume from.

      - alert: KubefoldLagging
        expr: max by (system) (kubefold_partition_lag_records{job="kubefold-telemetry"}) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The tables are far behind the log.
          description: >-
            {{ $value | humanize }} records of {{ $labels.system }} wait to be folded.
            Unless a rebuild is under way, give the workers more CPU.

      - alert: KubefoldGaps
        expr: sum by (cluster, system) (increase(kubefold_source_gaps_total{job="kubefold"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: Some changes may have been missed.
          description: >-
            {{ $labels.system }} had to be listed again within the last hour. Gauges are right again, but counters
            lack what came and went in between.

      - alert: KubefoldMalformedRecords
        # Not increase(): the series begins with the first such record, which it would miss.
        expr: |
          kubefold_malformed_records_total{job="kubefold"} > (
            max_over_time(kubefold_malformed_records_total{job="kubefold"}[1d] offset 1h)
            or kubefold_malformed_records_total{job="kubefold"} * 0
          )
        labels: {severity: warning}
        annotations:
          summary: Records on the topics could not be read.
          description: Something else writes to the topic of {{ $labels.system }}. `kubefold status` gives the offsets.

      - alert: KubefoldFamilyWithheld
        expr: kubefold_withheld_series{job="kubefold"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A metric is not served, because it has too many series.
          description: >-
            {{ $labels.family }} has {{ $value | humanize }} series. Drop one of its labels, deny it, or raise
            --series-limit.

      - alert: KubefoldLogGrowingFast
        # Every worker reports the same log.
        expr: |
          sum(max by (system, partition) (rate(kubefold_log_records_total{job="kubefold-telemetry"}[1h]))) * 86400 > 1e7
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The log grows quickly, and Kafka deletes none of it by itself.
          description: >-
            {{ $value | humanize }} records a day are written. Compare the size in `kubefold status` with the brokers'
            disks, and give the archiver --keep-in-kafka.

      - alert: KubefoldArchiveBehind
        # Of two archivers, one only stands by.
        expr: time() - max(kubefold_archive_caught_up_timestamp_seconds{job="kubefold-telemetry"}) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The store has stopped following the log.
          description: >-
            Answers from the store lack the latest changes, which Kafka still has. Unless the archiver is making its
            tables again after an upgrade, its log names the cause, such as a full disk.

      - alert: KubefoldTrimBlocked
        expr: max(kubefold_archive_trim_blocked{job="kubefold-telemetry"}) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The archiver cannot trim Kafka, which therefore grows.
          description: Its log names the cause. Often a worker runs with another release or configuration.

  - name: kubefold-tenants
    rules:
      - alert: KubefoldPoolExhausted
        expr: capsule_pool_condition{job="kubefold", condition="Exhausted"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A resource pool cannot satisfy its claims.
          description: Claims on the pool {{ $labels.pool }} do not fit. Enlarge it, or release other claims.

      - alert: KubefoldQueueStarving
        expr: |
          time() - kubefold_kueue_oldest_pending_workload_timestamp_seconds{job="kubefold"} > 3600
          unless on (cluster, cluster_queue) increase(kueue_admitted_workloads_total{job="kubefold"}[1h]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workloads wait in a queue that admits nothing.
          description: >-
            {{ $labels.cluster_queue }} has admitted nothing for an hour, and its oldest Workload has waited
            {{ $value | humanizeDuration }}.
