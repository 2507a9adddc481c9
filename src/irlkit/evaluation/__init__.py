"""Judging a reward: retraining on it, distances to others, and what it responds to."""
