"""Atomic, checksummed files that hold no code."""
