# yaml-language-server: $schema=../schemas/config.v1.json
# Pods by phase and node, and the CPU that they ask for, with no series for any single Pod.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: "", version: v1, kind: Pod}
      metricNamePrefix: pod
      metrics:
        - name: phases
          help: Pods by phase and node.
          labelsFromPath:
            phase: [status, phase]
            node: [spec, nodeName]
          each:
            type: Count

        - name: requested_cpu_cores
          help: CPU requested by the containers of running Pods.
          labelsFromPath:
            node: [spec, nodeName]
          when: &running
            - {path: [status, phase], in: [Running]}
          each:
            type: Sum
            sum: &cpu
              path: [spec, containers]
              valueFrom: [resources, requests, cpu]

        - name: requested_cpu_core_seconds_total
          help: CPU requested by the containers of running Pods, over time.
          labelsFromPath:
            namespace: [metadata, namespace]
          when: *running
          each:
            type: Integral
            integral: *cpu
