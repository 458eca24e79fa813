"""The `[chassis]` section: a differential drive. Its two axes are the right wheel, then the left."""

from pydantic import Field

from .base import Section


class Chassis(Section):
    wheel_radius_m: float = Field(gt=0.005, le=1)
    """Rolling radius."""
    half_track_m: float = Field(gt=0.01, le=2)
    """Half the distance between the wheels."""
    voltage_limit_v: float = Field(default=24.0, gt=0, le=60)
    """Commands are clamped to this."""
    voltage_rate_limit_v_s: float = Field(default=2400.0, gt=0, le=1e6)
    """And their change to this."""
    speed_limit_rad_s: float = Field(default=25.0, gt=0, le=500)
    """A wheel faster than this is a fault."""
    sustained_current_a: float = Field(default=8.0, gt=0, le=200)
    """More than this for long is a fault."""
