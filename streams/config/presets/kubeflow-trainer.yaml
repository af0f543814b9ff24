# Kubeflow Trainer 2: TrainJobs by state and runtime, their outcomes and times, and what they ask for.
kind: CustomResourceStateMetrics
x-state: &state
  cel: >-
    cel.bind(held, object.?status.?conditions.orValue([]).filter(c, c.status == 'True').map(c, c.type),
      'Failed' in held ? 'Failed' : 'Complete' in held ? 'Complete' :
      object.?spec.?suspend.orValue(false) ? 'Suspended' : 'Active')
spec:
  resources:
    - groupVersionKind: {group: trainer.kubeflow.org, version: v1alpha1, kind: TrainJob}
      metricNamePrefix: kubefold
      labelsFromPath:
        namespace: [metadata, namespace]
        runtime: [spec, runtimeRef, name]
      metrics:
        - name: trainjobs
          help: "TrainJobs by state: Active, Suspended, Complete or Failed."
          labelsFromPath: {state: *state}
          each: {type: Count}

        - name: trainjobs_finished_total
          help: TrainJobs that finished.
          labelsFromPath: {result: *state}
          each:
            type: Transitions
            transitions: {valueFrom: *state, to: [Complete, Failed]}

        # A TrainJob has no time of its start.
        - name: trainjob_duration_seconds
          help: Time from a TrainJob's creation to its end, any suspension included.
          labelsFromPath: {result: *state}
          each:
            type: Duration
            duration:
              start: {timestamp: [metadata, creationTimestamp]}
              end:
                timestamp:
                  cel: >-
                    object.?status.?conditions.orValue([])
                      .filter(c, c.status == 'True' && c.type in ['Complete', 'Failed'])[?0].lastTransitionTime

        # What a TrainJob leaves to its runtime is not in the object. The preset `jobset` counts that too.
        - name: trainjob_requests
          help: Cores, bytes and devices that active TrainJobs ask for, of those that set numNodes and resourcesPerNode.
          when: &active
            - {path: *state, in: [Active]}
            - {path: [spec, trainer, numNodes]}
            - {path: [spec, trainer, resourcesPerNode]}
          each:
            type: Sum
            sum: &requests
              path:
                cel: "podRequests({'resources': object.spec.trainer.resourcesPerNode}, object.spec.trainer.numNodes)"
              labelsFromPath: {resource: [resource]}
              valueFrom: [amount]

        - name: trainjob_request_seconds_total
          help: The same requests, over time.
          when: *active
          each: {type: Integral, integral: *requests}
