"""Turns a recording into what other programs read."""
