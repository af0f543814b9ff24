"""Expressions in CEL. Its library is an extra, and is loaded only when a configuration has one."""

from streams.systems.custom.cel.expression import Expression, Failure, compiled

__all__ = ["Expression", "Failure", "compiled"]
