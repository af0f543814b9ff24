# Given unchanged to kubefold and to kube-state-metrics.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: kueue.x-k8s.io, version: v1beta2, kind: Workload}
      metricNamePrefix: workload
      errorLogV: 10  # Or kube-state-metrics spends CPU on a line for each Workload that has no conditions yet.
      labelsFromPath:
        namespace: [metadata, namespace]
        name: [metadata, name]
      metrics:
        - name: info
          help: The queue and priority class of a Workload.
          each:
            type: Info
            info:
              labelsFromPath:
                queue: [spec, queueName]
                priority_class: [spec, priorityClassRef, name]
        - name: priority
          help: The priority of a Workload.
          each:
            type: Gauge
            gauge:
              path: [spec, priority]
        - name: condition
          help: The conditions of a Workload.
          each:
            type: Gauge
            gauge:
              path: [status, conditions]
              valueFrom: [status]
              labelsFromPath:
                type: [type]
