"""Learners that copy demonstrations without a reward."""
