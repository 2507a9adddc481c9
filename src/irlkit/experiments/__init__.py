"""Whole runs, from settings to saved results."""
