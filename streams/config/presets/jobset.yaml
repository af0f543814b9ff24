# JobSet: JobSets by state, their outcomes, restarts and times, and what they ask for.
kind: CustomResourceStateMetrics
x-state: &state
  cel: >-
    cel.bind(held, object.?status.?conditions.orValue([]).filter(c, c.status == 'True').map(c, c.type),
      'Failed' in held ? 'Failed' : 'Completed' in held ? 'Completed' :
      object.?spec.?suspend.orValue(false) ? 'Suspended' : 'Active')
spec:
  resources:
    - groupVersionKind: {group: jobset.x-k8s.io, version: v1alpha2, kind: JobSet}
      metricNamePrefix: kubefold
      labelsFromPath:
        namespace: [metadata, namespace]
      metrics:
        - name: jobsets
          help: "JobSets by state: Active, Suspended, Completed or Failed."
          labelsFromPath: {state: *state}
          each: {type: Count}

        - name: jobsets_finished_total
          help: JobSets that finished.
          labelsFromPath: {result: *state}
          each:
            type: Transitions
            transitions: {valueFrom: *state, to: [Completed, Failed]}

        - name: jobset_restarts_total
          help: Times that a JobSet was seen to have restarted.
          each:
            type: Transitions
            transitions:
              valueFrom: [status, restarts]
              when: [{path: [status, restarts], notIn: [0]}]

        # A JobSet has no time of its start.
        - name: jobset_duration_seconds
          help: Time from a JobSet's creation to its end, any suspension included.
          labelsFromPath: {result: *state}
          each:
            type: Duration
            duration:
              start: {timestamp: [metadata, creationTimestamp]}
              end:
                timestamp:
                  cel: >-
                    object.?status.?conditions.orValue([])
                      .filter(c, c.status == 'True' && c.type in ['Completed', 'Failed'])[?0].lastTransitionTime

        - name: jobset_requests
          help: Cores, bytes and devices that the active Jobs of JobSets ask for. Their Pods may still wait.
          when: &active
            - {path: *state, in: [Active]}
          each:
            type: Sum
            sum: &requests
              # A Job runs `parallelism` Pods at once, but no more than its `completions`.
              path:
                cel: >-
                  object.spec.?replicatedJobs.orValue([]).map(job, cel.bind(spec, job.template.spec, podRequests(
                    spec.template.spec,
                    object.?status.?replicatedJobsStatus.orValue([]).filter(s, s.name == job.name).map(s, s.active).sum()
                      * math.least(spec.?parallelism.orValue(1), spec.?completions.orValue(2147483647))
                  ))).flatten()
              labelsFromPath: {resource: [resource]}
              valueFrom: [amount]

        - name: jobset_request_seconds_total
          help: The same requests, over time.
          when: *active
          each: {type: Integral, integral: *requests}
