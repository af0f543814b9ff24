spec:
  resources:
    - groupVersionKind: {group: kueue.x-k8s.io, version: v1beta2, kind: Workload}
      metricNamePrefix: workload
      labelsFromPath: {namespace: [metadata, namespace]}
      metrics:
        - {name: created_total, each: {type: Transitions, transitions: {event: Created}}}
        - {name: count, labelsFromPath: {queue: [spec, queueName]}, each: {type: Count}}
        - {name: seconds_total, each: {type: Integral}}
        - name: wait_seconds
          each:
            type: Duration
            duration:
              start: {timestamp: [metadata, creationTimestamp]}
              end: {when: [{path: [status, conditions, "[type=Admitted]", status], in: [true]}]}
              buckets: [10, 100]
    - groupVersionKind: {group: example.com, version: v1, kind: Widget}
      metricNamePrefix: ""
      metrics:
        - {name: size_total, each: {type: Transitions, transitions: {valueFrom: [spec, size]}}}
        - {name: size, each: {type: Sum, sum: {valueFrom: [spec, size]}}}
