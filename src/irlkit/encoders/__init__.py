"""Encoders that compress frames for a reward network."""
