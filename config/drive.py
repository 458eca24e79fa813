"""The `[drive]` section."""

from .base import Section


class Drive(Section):
    pass
