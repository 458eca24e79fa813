"""Gaze laws for joints that close their own speed loops."""
