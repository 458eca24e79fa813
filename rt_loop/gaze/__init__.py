"""The controller of the mechanism that carries the camera."""
