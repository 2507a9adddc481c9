"""Learners that maximise a given reward."""
