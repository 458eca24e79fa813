"""The `[dock]` section."""

from typing import Annotated, Literal

from pydantic import Field

from .base import AnyCase, Section, live


class Dock(Section):
    law: Annotated[Literal["pose", "image"], AnyCase] = live("pose")
    """`pose` arrives square to the target's surface. `image` servoes on the circle's image point alone."""
    standoff_m: float = Field(default=0.8, ge=0.5, le=3)
    """From the axle to the target when docked, unless a goal was taught. Depth needs 0.5 m from the lens."""
    tolerance_m: float = Field(default=0.01, ge=0.003, le=0.2)
    """An approach that seems to end further than this to one side is made again."""
    retries: int = Field(default=3, ge=0, le=20)
    """How often."""
    speed_m_s: float = live(0.5, ge=0.05, le=1)
    """Top speed."""
    turn_rad_s: float = live(1.2, ge=0.2, le=3)
    """Top turn rate."""
    view_limit_deg: float = Field(default=20.0, ge=5, le=60)
    """The target stays within this angle of the base's heading, except in a planned turn."""
    reverse_limit_m: float = live(0.5, ge=0, le=10)
    """The rover cannot see behind it: one run reverses at most this far in all."""
    turn_away: bool = live(True)
    """Whether it may turn from the target and drive on odometry to a better start."""
    search_deg: float = live(400.0, ge=0, le=1080)
    """How far one run may turn on the spot looking for the target."""
    timeout_s: float = Field(default=90.0, ge=5, le=3600)
    """A run that takes longer is given up."""
    hold_target: bool = True
    """A head follows the circle from first sight until `gazed look`. If false, only after `gazed dock`."""
    front_m: float = Field(default=0.35, ge=0, le=3)
    """Room that the rover needs ahead of its axle."""
    side_margin_m: float = Field(default=0.1, ge=0, le=2)
    """Room that it needs outside each wheel."""
