"""Mechanisms from URDF, and to it."""
