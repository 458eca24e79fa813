"""The `[loop]` section."""

from pydantic import Field

from .base import Delay, Section


class LoopSection(Section):
    rate_hz: float = Field(default=500.0, ge=5, le=2000)
    """Ticks a second."""
    inject_delay_ms: Delay = 0.0
    """For experiments: holds the head's and wheels' samples back from the laws, not from the limits."""
    priority: int = Field(default=80, ge=1, le=98)
    """SCHED_FIFO priority."""
    cpu: int = Field(default=-1, ge=-1, le=4095)
    """Core to pin the loop to; -1 is the last one allowed."""
    spin_us: float = Field(default=180.0, ge=0, le=1000)
    """The loop sleeps until at most this long before a deadline, then spins."""
    overrun_after_ms: float = Field(default=20.0, ge=1, le=5000)
    """A tick that starts this late is a fault while armed."""
    daemon_silent_after_ms: float = Field(default=150.0, ge=50, le=10_000)
    """The robot holds when the daemon has sent nothing for this long, until it is back."""
    park_after_s: float = Field(default=2.0, ge=0, le=60)
    """How long a held or floating mechanism stays still before a shutdown parks it."""
    arming_timeout_s: float = Field(default=60.0, ge=1, le=600)
    """How long `arm` waits for the devices to take power, as at a WAM's pendant."""

    @property
    def period_s(self) -> float:
        return 1 / self.rate_hz
