# Argo Workflows: Workflows by phase, their outcomes, how long they ran, and the resources that they used.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: argoproj.io, version: v1alpha1, kind: Workflow}
      metricNamePrefix: kubefold_argo
      labelsFromPath:
        namespace: [metadata, namespace]
      metrics:
        - name: workflows
          help: Workflows by phase. One that the controller has not yet seen has none.
          labelsFromPath: {phase: [status, phase]}
          each: {type: Count}

        - name: workflows_finished_total
          help: Times that a Workflow finished. One that is retried can finish again.
          labelsFromPath: {result: [status, phase]}
          each:
            type: Transitions
            transitions: {valueFrom: [status, phase], to: [Succeeded, Failed, Error]}

        - name: workflow_duration_seconds
          help: Time from a Workflow's start to its end.
          labelsFromPath: {result: [status, phase]}
          each:
            type: Duration
            duration:
              start: {timestamp: [status, startedAt]}
              end: {timestamp: [status, finishedAt]}

        # Argo gives a length of time for each resource, which is timed here from zero.
        - name: workflow_resource_seconds
          help: >-
            Argo's estimate of the resources that a Workflow used until it first finished. The unit is 100Mi for memory,
            10Gi for storage, and otherwise 1.
          each:
            type: Duration
            duration:
              path: [status, resourcesDuration]
              labelFromKey: resource
              start: {timestamp: {cel: "0"}}
              end:
                timestamp: []
                when: [{cel: "object.status.?phase.orValue('') in ['Succeeded', 'Failed', 'Error']"}]
              buckets: [60, 600, 3600, 36000, 360000, 3600000]
