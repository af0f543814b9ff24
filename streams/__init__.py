"""kubefold: Kubernetes watch events, logged in Kafka and folded into Prometheus metrics."""
