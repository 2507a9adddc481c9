"""Demonstrations, buffers and file formats."""
