"""The HTTP server that workers and watchers share: probes, telemetry, TLS and the token."""
