"""Separate processes that join the control socket to other systems."""
