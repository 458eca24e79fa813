"""The `[gaze]` section."""

from .base import Section


class Gaze(Section):
    pass
