"""Moved."""

from .measures import rms as rms
