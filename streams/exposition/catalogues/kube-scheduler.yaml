# What kube-scheduler serves. A name is listed more than once if its labels or buckets changed between releases.
families:
  - {name: scheduler_pending_pods, type: gauge, labels: [queue], stability: stable}
  - {name: scheduler_schedule_attempts_total, type: counter, labels: [profile, result], stability: stable}
  - {name: scheduler_schedule_attempts_total, type: counter, labels: [result]}
  - {name: scheduler_scheduling_attempt_duration_seconds, type: histogram, labels: [profile, result],
     buckets: &from-1ms {start: 0.001, factor: 2, count: 15}, stability: stable}
  - {name: scheduler_scheduling_algorithm_duration_seconds, type: histogram, labels: [], buckets: *from-1ms,
     required: true}
  - {name: scheduler_framework_extension_point_duration_seconds, type: histogram, labels: [extension_point, status],
     optionalLabels: [profile], buckets: &from-100us {start: 0.0001, factor: 2, count: 12}, stability: stable}
  - {name: scheduler_pod_scheduling_attempts, type: histogram, labels: [], buckets: [1, 2, 4, 8, 16], stability: stable}
  - {name: scheduler_pod_scheduling_sli_duration_seconds, type: histogram, labels: [attempts],
     buckets: &from-10ms {start: 0.01, factor: 2, count: 20}, stability: beta}
  - {name: scheduler_pod_scheduled_after_flush_total, type: counter, labels: []}
  - {name: scheduler_queue_incoming_pods_total, type: counter, labels: [event, queue], stability: stable}
  - {name: scheduler_unschedulable_pods, type: gauge, labels: [plugin, profile]}
  - {name: scheduler_preemption_attempts_total, type: counter, labels: [], stability: stable}
  - {name: scheduler_preemption_victims, type: histogram, labels: [], buckets: {start: 1, factor: 2, count: 7},
     stability: stable}
  - {name: scheduler_preemption_victims, type: histogram, labels: [], buckets: [5, 10, 15, 20, 25, 30, 35, 40, 45, 50]}
  - {name: scheduler_preemption_goroutines_duration_seconds, type: histogram, labels: [result], buckets: *from-10ms}
  - {name: scheduler_preemption_goroutines_execution_total, type: counter, labels: [result]}
  - {name: scheduler_permit_wait_duration_seconds, type: histogram, labels: [result], buckets: *from-1ms}
  - {name: scheduler_plugin_evaluation_total, type: counter, labels: [extension_point, plugin, profile]}
  - {name: scheduler_plugin_execution_duration_seconds, type: histogram, labels: [extension_point, plugin, status],
     buckets: &by-halves {start: 0.00001, factor: 1.5, count: 20}}
  - {name: scheduler_queueing_hint_execution_duration_seconds, type: histogram, labels: [event, hint, plugin],
     buckets: *by-halves}
  - {name: scheduler_event_handling_duration_seconds, type: histogram, labels: [event], buckets: *from-100us}
  - {name: scheduler_inflight_events, type: gauge, labels: [event]}
  - {name: scheduler_cache_size, type: gauge, labels: [type]}
  - {name: scheduler_goroutines, type: gauge, labels: [operation]}
  - {name: scheduler_async_api_call_execution_total, type: counter, labels: [call_type, result]}
  - {name: scheduler_async_api_call_execution_duration_seconds, type: histogram, labels: [call_type, result],
     buckets: *from-1ms}
  - {name: scheduler_pending_async_api_calls, type: gauge, labels: [call_type]}
  - {name: scheduler_batch_attempts_total, type: counter, labels: [profile, result]}
  - {name: scheduler_batch_cache_flushed_total, type: counter, labels: [profile, reason]}
  - {name: scheduler_get_node_hint_duration_seconds, type: histogram, labels: [hinted, profile],
     buckets: &from-10us {start: 0.00001, factor: 2, count: 12}}
  - {name: scheduler_store_schedule_results_duration_seconds, type: histogram, labels: [profile], buckets: *from-10us}
  - {name: scheduler_resourceclaim_creates_total, type: counter, labels: [status]}
  - {name: scheduler_volume_*}

  # Its client of the API server.
  - {name: rest_client_requests_total, type: counter, labels: [code, host, method]}
  - {name: rest_client_request_duration_seconds, type: histogram, labels: [host, verb],
     buckets: &call-time [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60]}
  - {name: rest_client_request_duration_seconds, type: histogram, labels: [url, verb],
     buckets: &old-call-time {start: 0.001, factor: 2, count: 10}}
  - {name: rest_client_rate_limiter_duration_seconds, type: histogram, labels: [host, verb], buckets: *call-time}
  - {name: rest_client_rate_limiter_duration_seconds, type: histogram, labels: [url, verb]}
  - {name: rest_client_request_size_bytes, type: histogram, labels: [host, verb],
     buckets: &sizes [64, 256, 512, 1024, 4096, 16384, 65536, 262144, 1048576, 4194304, 16777216]}
  - {name: rest_client_response_size_bytes, type: histogram, labels: [host, verb], buckets: *sizes}
  - {name: rest_client_request_retries_total, type: counter}
  - {name: rest_client_exec_plugin_*}
  - {name: rest_client_transport_*}

  # From the libraries that all Kubernetes components share.
  - {name: kubernetes_build_info, type: gauge}  # 1.17 and 1.18 lack it
  - {name: kubernetes_feature_enabled, type: gauge, labels: [name, stage], stability: beta}
  - {name: version_info, type: gauge}
  - {name: leader_election_*}
  - {name: workqueue_*}
  - {name: apiserver_*}
  - {name: aggregator_discovery_*}
  - {name: authenticated_user_requests, type: counter, labels: [username]}
  - {name: authentication_*}
  - {name: authorization_*}
  - {name: cardinality_enforcement_*}
  - {name: registered_metrics_total, type: counter, labels: [deprecated_version, stability_level], stability: beta}
  - {name: disabled_metrics_total, type: counter, labels: [], stability: beta}
  - {name: hidden_metrics_total, type: counter, labels: [], stability: beta}

  # Retired names.
  - {name: scheduler_scheduler_cache_size, type: gauge, labels: [type], successor: scheduler_cache_size}
  - {name: scheduler_scheduler_goroutines, type: gauge, labels: [work], successor: scheduler_goroutines}
  - {name: registered_metric_total, type: counter, labels: [deprecated_version, stability_level],
     successor: registered_metrics_total}
  - {name: disabled_metric_total, type: counter, labels: [], successor: disabled_metrics_total}
  - {name: hidden_metric_total, type: counter, labels: [], successor: hidden_metrics_total}
  - {name: scheduler_e2e_scheduling_latency_microseconds, type: histogram, labels: [],
     buckets: &microseconds {start: 1000, factor: 2, count: 15},
     successor: scheduler_scheduling_attempt_duration_seconds}
  - {name: scheduler_e2e_scheduling_duration_seconds, type: histogram, labels: [], optionalLabels: [profile, result],
     buckets: *from-1ms, successor: scheduler_scheduling_attempt_duration_seconds}
  - {name: scheduler_scheduling_algorithm_latency_microseconds, type: histogram, labels: [], buckets: *microseconds,
     successor: scheduler_scheduling_algorithm_duration_seconds}
  - {name: scheduler_binding_latency_microseconds, type: histogram, labels: [], buckets: *microseconds,
     successor: &bind 'scheduler_framework_extension_point_duration_seconds{extension_point="Bind"}'}
  - {name: scheduler_binding_duration_seconds, type: histogram, labels: [], buckets: *from-1ms, successor: *bind}
  - {name: rest_client_request_latency_microseconds, type: summary, labels: [url, verb],
     successor: rest_client_request_duration_seconds}
  - {name: rest_client_request_latency_seconds, type: histogram, labels: [url, verb], buckets: *old-call-time,
     successor: rest_client_request_duration_seconds}
  - {name: rest_client_request_status_codes, type: counter, labels: [code, host, method],
     successor: rest_client_requests_total}
  - {name: scheduler_pod_scheduling_duration_seconds, type: histogram,
     successor: scheduler_pod_scheduling_sli_duration_seconds}
  - {name: scheduler_pod_preemption_victims, labels: [], successor: scheduler_preemption_victims}
  - {name: scheduler_total_preemption_attempts, type: counter, labels: [],
     successor: scheduler_preemption_attempts_total}
  - {name: scheduler_scheduling_algorithm_*_evaluation*, type: histogram, labels: [],
     successor: &extension-points scheduler_framework_extension_point_duration_seconds}
  - {name: scheduler_scheduling_duration_seconds, type: summary, labels: [operation], successor: *extension-points}
  - {name: scheduler_scheduling_latency_seconds, type: summary, labels: [operation], successor: *extension-points}
