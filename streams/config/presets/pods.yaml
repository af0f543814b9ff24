# Pods: by phase, their outcomes, OOM kills and times, and what they hold of their nodes. No series is for a single Pod.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: "", version: v1, kind: Pod}
      metricNamePrefix: kubefold
      labelsFromPath:
        namespace: [metadata, namespace]
      metrics:
        - name: pods
          help: Pods by phase.
          labelsFromPath: {phase: [status, phase]}
          each: {type: Count}

        - name: pods_finished_total
          help: Pods that reached the phase Succeeded or Failed.
          labelsFromPath:
            result: [status, phase]
            reason: [status, reason]
          each:
            type: Transitions
            transitions: {valueFrom: [status, phase], to: &ends [Succeeded, Failed]}

        - name: pod_oom_kills_total
          help: Containers that were killed for lack of memory.
          each:
            type: Transitions
            transitions:
              # A kill moves from `state` to `lastState` at the restart. Its container's ID makes that one kill.
              path:
                cel: >-
                  (object.?status.?initContainerStatuses.orValue([]) + object.?status.?containerStatuses.orValue([]))
                    .map(c, [?c.?state.?terminated, ?c.?lastState.?terminated].filter(t, t.?reason.orValue('') == 'OOMKilled')
                      .map(t, t.?containerID.orValue(c.name))).flatten()

        - name: pod_startup_seconds
          help: Time from a Pod's creation until it was first ready.
          each:
            type: Duration
            duration:
              start: {timestamp: [metadata, creationTimestamp]}
              end:
                timestamp: [status, conditions, "[type=Ready]", lastTransitionTime]
                when: [{path: [status, conditions, "[type=Ready]", status], in: ["True"]}]

        - name: pod_duration_seconds
          help: Time from a Pod's start on its node until it was seen to have finished.
          labelsFromPath: {result: [status, phase]}
          each:
            type: Duration
            duration:
              start: {timestamp: [status, startTime]}
              end: {when: [{path: [status, phase], in: *ends}]}

        - name: pod_requests
          help: Cores, bytes and devices that Pods ask for, from their binding to a node until they finish.
          when: &holding
            - {path: [spec, nodeName]}
            - {path: [status, phase], notIn: *ends}
          each:
            type: Sum
            sum: &requests
              path: {cel: "podRequests(object.spec, 1)"}
              labelsFromPath: {resource: [resource]}
              valueFrom: [amount]

        - name: pod_request_seconds_total
          help: The same requests, over time.
          when: *holding
          each: {type: Integral, integral: *requests}
