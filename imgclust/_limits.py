"""Limits that both the readers and the commands' help need, kept free of heavy imports."""

MAX_PIXELS = 500_000_000
