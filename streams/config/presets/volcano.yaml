# Volcano: Jobs and PodGroups by phase, the Jobs' outcomes and times, and what each Queue has and may have.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: batch.volcano.sh, version: v1alpha1, kind: Job}
      metricNamePrefix: kubefold_volcano
      labelsFromPath: &place
        namespace: [metadata, namespace]
        queue: [spec, queue]
      metrics:
        - name: jobs
          help: Volcano's Jobs by phase.
          labelsFromPath: {phase: [status, state, phase]}
          each: {type: Count}

        - name: jobs_finished_total
          help: Times that a Job ended. One that was aborted can be resumed, and end again.
          labelsFromPath: {result: [status, state, phase]}
          each:
            type: Transitions
            transitions: {valueFrom: [status, state, phase], to: &ends [Completed, Failed, Terminated, Aborted]}

        - name: job_wait_seconds
          help: Time from a Job's creation until it first ran.
          each:
            type: Duration
            duration:
              start: {timestamp: [metadata, creationTimestamp]}
              end:
                timestamp: [status, state, lastTransitionTime]
                when: [{path: [status, state, phase], in: [Running]}]

        # A Job has no lasting time of its start: Volcano rewrites each condition's time while it holds.
        - name: job_duration_seconds
          help: Time from a Job's creation to its first end, its wait included.
          labelsFromPath: {result: [status, state, phase]}
          each:
            type: Duration
            duration:
              start: {timestamp: [metadata, creationTimestamp]}
              end:
                timestamp: [status, state, lastTransitionTime]
                when: [{path: [status, state, phase], in: *ends}]

    - groupVersionKind: {group: scheduling.volcano.sh, version: v1beta1, kind: PodGroup}
      metricNamePrefix: kubefold_volcano
      labelsFromPath: *place
      metrics:
        - name: pod_groups
          help: PodGroups by phase.
          labelsFromPath: {phase: [status, phase]}
          each: {type: Count}

    - groupVersionKind: {group: scheduling.volcano.sh, version: v1beta1, kind: Queue}
      metricNamePrefix: kubefold_volcano
      labelsFromPath:
        queue: [metadata, name]
      metrics:
        - name: queues
          help: Queues by state.
          labelsFromPath: {state: [status, state]}
          each: {type: Count}

        - name: queue_allocated
          help: Cores, bytes and devices that are allocated in the Queue.
          each:
            type: Sum
            sum: &allocated {path: [status, allocated], labelFromKey: resource, valueFrom: []}

        - name: queue_allocated_seconds_total
          help: The same allocation, over time.
          each: {type: Integral, integral: *allocated}

        - name: queue_capability
          help: The most that the Queue may have.
          each:
            type: Sum
            sum: {path: [spec, capability], labelFromKey: resource}

        - name: queue_deserved
          help: What the Queue may keep when others reclaim.
          each:
            type: Sum
            sum: {path: [spec, deserved], labelFromKey: resource}
