"""The `[recording]` section."""

from .base import Section


class Recording(Section):
    pass
