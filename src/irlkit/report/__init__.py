"""Figures, videos and the HTML report."""
