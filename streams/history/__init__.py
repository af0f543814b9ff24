"""Answers about the past, folded from the log on demand."""
