"""Exact methods for small, known MDPs."""
