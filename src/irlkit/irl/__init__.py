"""Learners that recover a reward from demonstrations."""
