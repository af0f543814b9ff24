# yaml-language-server: $schema=../schemas/config.v1.json
# Containers killed for lack of memory, by the Pod's owner. The count outlives the Pod.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: "", version: v1, kind: Pod}
      metricNamePrefix: pod
      metrics:
        - name: oom_kills_total
          help: Containers killed for lack of memory.
          labelsFromPath:
            namespace: [metadata, namespace]
            owner_kind: [metadata, ownerReferences, "[controller=true]", kind]
            owner_name: [metadata, ownerReferences, "[controller=true]", name]
          each:
            type: Transitions
            transitions:
              # Each list of container statuses, each container in it, and both `state` and `lastState`.
              path: [status, "*", "*", "*", terminated]
              # A kill moves from `state` to `lastState` at the restart. Its container's ID makes that one kill.
              key: [containerID]
              when:
                - {path: [reason], in: [OOMKilled]}
