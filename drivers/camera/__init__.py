"""Cameras, the circle finder, and the features that the loop gets from them."""
