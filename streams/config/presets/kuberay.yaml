# KubeRay: RayClusters, RayJobs and RayServices by state, the jobs' outcomes and times, and what the clusters ask for.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: ray.io, version: v1, kind: RayCluster}
      metricNamePrefix: kubefold_ray
      labelsFromPath:
        namespace: [metadata, namespace]
      metrics:
        - name: clusters
          help: "RayClusters by state: provisioning until all Pods have first run, then ready; or suspended."
          labelsFromPath:
            state:
              cel: >-
                object.?spec.?suspend.orValue(false) ? 'suspended' :
                cel.bind(state, object.?status.?state.orValue(''), state in ['', 'suspended'] ? 'provisioning' : state)
          each: {type: Count}

        - name: cluster_provisioning_seconds
          help: Time from a RayCluster's creation until it was first ready.
          each:
            type: Duration
            duration:
              start: {timestamp: [metadata, creationTimestamp]}
              end: {timestamp: [status, stateTransitionTimes, ready]}

        - name: cluster_requests
          help: Cores, bytes and devices that RayClusters ask for, unless they are suspended. Their Pods may still wait.
          commonLabels: {role: head}
          when: &active
            - {path: [spec, suspend], notIn: [true]}
          each:
            type: Sum
            sum: &head
              path: {cel: "podRequests(object.spec.headGroupSpec.template.spec, 1)"}
              labelsFromPath: {resource: [resource]}
              valueFrom: [amount]

        - name: cluster_requests
          commonLabels: {role: worker}
          when: *active
          each:
            type: Sum
            sum: &workers
              # As the operator does, it holds `replicas` between its bounds. Each replica has `numOfHosts` Pods.
              path:
                cel: >-
                  object.spec.?workerGroupSpecs.orValue([]).filter(g, !g.?suspend.orValue(false)).map(g, podRequests(
                    g.template.spec,
                    g.?numOfHosts.orValue(1) * math.least(
                      math.greatest(g.?replicas.orValue(0), g.?minReplicas.orValue(0)), g.?maxReplicas.orValue(2147483647)
                    )
                  )).flatten()
              labelsFromPath: {resource: [resource]}
              valueFrom: [amount]

        - name: cluster_request_seconds_total
          help: The same requests, over time.
          commonLabels: {role: head}
          when: *active
          each: {type: Integral, integral: *head}

        - name: cluster_request_seconds_total
          commonLabels: {role: worker}
          when: *active
          each: {type: Integral, integral: *workers}

    - groupVersionKind: {group: ray.io, version: v1, kind: RayJob}
      metricNamePrefix: kubefold_ray
      labelsFromPath:
        namespace: [metadata, namespace]
      metrics:
        - name: jobs
          help: RayJobs by the state of their deployment. A new one has none.
          labelsFromPath: {state: [status, jobDeploymentStatus]}
          each: {type: Count}

        - name: jobs_finished_total
          help: RayJobs that finished. One that was stopped is Complete too, and has the job_status STOPPED.
          labelsFromPath:
            result: [status, jobDeploymentStatus]
            job_status: [status, jobStatus]
            reason: [status, reason]
          each:
            type: Transitions
            transitions: {valueFrom: [status, jobDeploymentStatus], to: [Complete, Failed, ValidationFailed]}

        - name: job_duration_seconds
          help: Time from the start of a RayJob's last attempt to its end, the start of its cluster included.
          labelsFromPath: {result: [status, jobDeploymentStatus]}
          each:
            type: Duration
            duration:
              start: {timestamp: [status, startTime]}
              end: {timestamp: [status, endTime]}

    - groupVersionKind: {group: ray.io, version: v1, kind: RayService}
      metricNamePrefix: kubefold_ray
      metrics:
        - name: services
          help: RayServices by the status of their condition Ready.
          labelsFromPath:
            namespace: [metadata, namespace]
            ready: [status, conditions, "[type=Ready]", status]
          each: {type: Count}
