apiVersion: v2
name: kubefold
description: Exact, replayable Prometheus metrics, folded from a Kafka log of Kubernetes watch events
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [prometheus, kafka, kueue, capsule, katib]
