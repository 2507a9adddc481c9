"""Reward networks and their snapshots."""
