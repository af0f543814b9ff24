"""Prometheus text: writing it from state, and parsing, checking and comparing scrapes."""
