"""The `[recording]` section."""

from pydantic import Field

from .base import Section

FEWEST_FILES_IN_QUOTA = 4


class Recording(Section):
    """Recordings go to `recordings/` in the state directory. `--record FILE` is not rotated or deleted."""

    enabled: bool = True
    """Record every tick."""
    file_mb: float = Field(default=200.0, ge=0.1, le=1e5)
    """A new file starts when the present one reaches this size, or a quarter of the quota."""
    quota_mb: float = Field(default=4000.0, ge=1, le=1e7)
    """The rig's oldest recordings are deleted to keep them all within this size."""
    keep_free_mb: float = Field(default=100.0, ge=0, le=1e7)
    """Recording pauses rather than leave less than this on the disk."""

    @property
    def file_bytes(self) -> int:
        return round(1e6 * min(self.file_mb, self.quota_mb / FEWEST_FILES_IN_QUOTA))
