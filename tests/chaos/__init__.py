"""Seeded faults under load, on three brokers and a real API server: `make chaos`."""
