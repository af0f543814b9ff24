# yaml-language-server: $schema=../schemas/config.v1.json
# Jobs that finished and how long they ran, even if they are deleted before the next scrape.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: batch, version: v1, kind: Job}
      metricNamePrefix: job
      labelsFromPath:
        namespace: [metadata, namespace]
        cronjob: [metadata, ownerReferences, "[kind=CronJob]", name]
      metrics:
        - name: finished_total
          help: Jobs that finished.
          each:
            type: Transitions
            transitions:
              path: [status, conditions]
              labelsFromPath:
                result: [type]
              when:
                - {path: [type], in: [Complete, Failed]}
                - {path: [status], in: ["True"]}

        - name: duration_seconds
          help: Time from a Job's start to its end.
          commonLabels: {result: Complete}
          each:
            type: Duration
            duration:
              start: {timestamp: [status, startTime]}
              end: {timestamp: [status, completionTime]}

        # A failed Job has no completionTime. Both entries feed one histogram.
        - name: duration_seconds
          commonLabels: {result: Failed}
          each:
            type: Duration
            duration:
              start: {timestamp: [status, startTime]}
              end:
                timestamp: [status, conditions, "[type=Failed]", lastTransitionTime]
                when:
                  - {path: [status, conditions, "[type=Failed]", status], in: ["True"]}
