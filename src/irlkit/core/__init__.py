"""Protocols and types that every other package builds on."""
