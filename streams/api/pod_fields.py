"""Groups of fields that several built-in kinds store, for use in `fields.stored`."""

_CONTAINER = "{name, image, resources, restartPolicy}"

POD_SPEC = f"""{{
    activeDeadlineSeconds, affinity, nodeName, nodeSelector, overhead, preemptionPolicy, priority, priorityClassName,
    resourceClaims, resources, restartPolicy, runtimeClassName, schedulerName, schedulingGates, tolerations,
    topologySpreadConstraints, containers[].{_CONTAINER}, initContainers[].{_CONTAINER}
}}"""
"""What a pod spec asks of the cluster, and nothing of what it runs but the images."""
