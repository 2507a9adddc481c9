"""The one loop that steps environments for every algorithm."""
