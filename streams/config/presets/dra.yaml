# Dynamic Resource Allocation, from Kubernetes 1.34 on: claims by state, their times, and devices offered and allocated.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: resource.k8s.io, version: v1, kind: ResourceClaim}
      metricNamePrefix: kubefold_dra
      labelsFromPath:
        namespace: [metadata, namespace]
      metrics:
        - name: claims
          help: "ResourceClaims by state: pending, allocated, or reserved by a consumer as well."
          labelsFromPath:
            state:
              cel: >-
                !object.?status.?allocation.hasValue() ? 'pending' :
                size(object.status.?reservedFor.orValue([])) > 0 ? 'reserved' : 'allocated'
          each: {type: Count}

        - name: claim_allocations_total
          help: Times that a ResourceClaim was allocated.
          when: &allocated
            - {path: [status, allocation]}
          each: {type: Transitions, transitions: {}}

        - name: claim_wait_seconds
          help: Time from a ResourceClaim's creation until it was first seen to be allocated.
          each:
            type: Duration
            duration:
              start: {timestamp: [metadata, creationTimestamp]}
              end: {when: *allocated}

        - name: claim_held_seconds
          help: Time from seeing a ResourceClaim allocated to seeing it give its devices back.
          each:
            type: Duration
            duration:
              start: {when: *allocated}
              end: {when: [{path: [status, allocation], exists: false}]}

        - name: allocated_devices
          help: Devices that are allocated, but not for admin access. A shared device counts once for each share.
          each:
            type: Count
            count: &devices
              path: [status, allocation, devices, results]
              labelsFromPath: {driver: [driver]}
              when: [{path: [adminAccess], notIn: [true]}]

        - name: allocated_device_seconds_total
          help: The same devices, over time.
          each: {type: Integral, integral: *devices}

    - groupVersionKind: {group: resource.k8s.io, version: v1, kind: ResourceSlice}
      metricNamePrefix: kubefold_dra
      metrics:
        - name: devices
          help: Devices in all ResourceSlices. While a driver replaces a pool's slices, both the old and the new count.
          labelsFromPath: {driver: [spec, driver]}
          each:
            type: Count
            count: {path: [spec, devices]}
