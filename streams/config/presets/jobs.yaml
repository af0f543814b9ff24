# Kubernetes' Jobs: by state, their outcomes, how long they ran, and what they ask for.
kind: CustomResourceStateMetrics
x-state: &state
  cel: >-
    cel.bind(held, object.?status.?conditions.orValue([]).filter(c, c.status == 'True').map(c, c.type),
      'Failed' in held ? 'Failed' : 'Complete' in held ? 'Complete' : 'Suspended' in held ? 'Suspended' :
      object.?status.?startTime.hasValue() ? 'Active' : 'Pending')
spec:
  resources:
    - groupVersionKind: {group: batch, version: v1, kind: Job}
      metricNamePrefix: kubefold
      labelsFromPath:
        namespace: [metadata, namespace]
      metrics:
        - name: jobs
          help: "Jobs by state: Pending, Active, Suspended, Complete or Failed."
          labelsFromPath: {state: *state}
          each: {type: Count}

        - name: jobs_finished_total
          help: Jobs that finished, and why those that failed did.
          labelsFromPath:
            result: *state
            reason: [status, conditions, "[type=Failed]", reason]
          each:
            type: Transitions
            transitions: {valueFrom: *state, to: [Complete, Failed]}

        - name: job_duration_seconds
          help: Time from a Job's start, or from when it was last resumed, to its end.
          labelsFromPath: {result: *state}
          each:
            type: Duration
            duration:
              start: {timestamp: [status, startTime]}
              end:
                timestamp:
                  cel: >-
                    object.?status.?conditions.orValue([])
                      .filter(c, c.status == 'True' && c.type in ['Complete', 'Failed'])[?0].lastTransitionTime

        - name: job_requests
          help: Cores, bytes and devices that the active Pods of Jobs ask for. Those may still wait for a node.
          when: &active
            - {cel: "object.?status.?active.orValue(0) > 0"}
          each:
            type: Sum
            sum: &requests
              path: {cel: "podRequests(object.spec.template.spec, object.status.active)"}
              labelsFromPath: {resource: [resource]}
              valueFrom: [amount]

        - name: job_request_seconds_total
          help: The same requests, over time.
          when: *active
          each: {type: Integral, integral: *requests}
