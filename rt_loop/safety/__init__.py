"""Observes, clamps and stops."""
