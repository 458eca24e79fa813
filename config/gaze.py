"""The `[gaze]` section."""

from typing import Annotated, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from .base import AnyCase, Section, Vector3, live
from .gaze_laws import GAZE_LAWS

FARTHEST_TARGET_M = 1e6
Scale = Annotated[float, Field(ge=0.05, le=20)]
Optional = Annotated[float, Field(ge=0, le=20)]


class Gaze(Section):
    """Gains follow from the delay, the inertia and what is measured; each `_scale` multiplies one of them."""

    law: Annotated[str, AnyCase] = live("predictive", max_length=64)
    """`predictive` learns, and looks across the delay. Or `pid`, `pd`, `fel`, `fel-momentum`, a plugin."""
    target_m: Vector3 = live([1.9, 0.0, 0.75])
    """The point to look at, in the world (x forward, y left, z up)."""
    target_is_direction: bool = live(False)
    """Take `target_m` as a direction, such as that of a distant landmark."""
    slew_speed_rad_s: float = live(1.0, ge=0.01, le=20)
    """How fast the head turns to a new target. It never passes half a joint's speed limit."""

    kp_scale: Scale = live(1.0)
    """Stiffness of plain feedback."""
    kd_scale: Scale = live(1.0)
    """Damping of plain feedback."""
    ki_scale: Optional = live(1.0)
    """Integral gain of `pid`."""
    feedforward_scale: Optional = live(1.0)
    """Velocity feedforward of `pid`."""
    control_scale: Scale = live(1.0)
    """Bandwidth with which `predictive` closes the predicted error."""
    observer_scale: Scale = live(1.0)
    """Bandwidth with which `predictive` follows the encoders."""
    disturbance_scale: Scale = live(1.0)
    """Bandwidth with which `predictive` takes up a load that its model lacks."""
    hop_scale: Optional = live(1.0)
    """Speed below which `predictive` moves a sticky joint in hops. 0 makes it creep instead."""
    learning: bool = live(True)
    """False freezes the weights."""

    @field_validator("law")
    @classmethod
    def _is_installed(cls, law: str, info: ValidationInfo) -> str:
        return GAZE_LAWS.checked(law, info.context)

    @model_validator(mode="after")
    def _has_direction(self) -> Self:
        if self.target_is_direction and not any(self.target_m):
            raise ValueError("target_m must not be all zeros when target_is_direction is true")
        return self
