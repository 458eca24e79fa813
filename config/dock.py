"""The `[dock]` section."""

from .base import Section


class Dock(Section):
    pass
