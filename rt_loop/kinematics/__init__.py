"""Geometry of the chain that carries the camera."""
