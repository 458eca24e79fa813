"""The `[daemon]` section."""

from .base import Section


class DaemonSection(Section):
    pass
