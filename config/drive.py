"""The `[drive]` section."""

from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from .base import AnyCase, Section, live
from .loop import LoopSection
from .wheel_laws import WHEEL_LAWS


class Pi(Section):
    """The defaults were found by search on simulated `real` rovers at 100 Hz. Tune them for yours."""

    kp_v_s_rad: float | None = live(None, ge=0, le=1e3)
    """Proportional gain. Unset, it follows from the delay."""
    ki_v_rad: float | None = live(None, ge=0, le=1e5)
    """Integral gain. Unset, it follows from the delay."""
    smoothing: float = live(0.103, ge=0, le=100)
    """Time constant of the filter on the speed error, in wheel periods."""
    alignment: float = live(0.0525, ge=0, le=2)
    """A sample is compared with the present reference at 0, and with that of its own time at 1."""


class PiFf(Pi):
    smoothing: float = live(0.192, ge=0, le=100)
    """Time constant of the filter on the speed error, in wheel periods."""
    alignment: float = live(0.485, ge=0, le=2)
    """A sample is compared with the present reference at 0, and with that of its own time at 1."""
    speed_v_s_rad: float = live(0.75, ge=0, le=100)
    """Feedforward of the wanted speed."""
    acceleration_v_s2_rad: float = live(0.0928, ge=0, le=100)
    """Feedforward of the wanted acceleration."""
    friction_v: float = live(0.771, ge=0, le=60)
    """Feedforward of dry friction."""


class Rhonn(Section):
    """The defaults were found by search on simulated `real` rovers at 100 Hz. Tune them for yours."""

    speed_gain_rad_s2_a: float = live(25.3, ge=0.1, le=1e4)
    """The speed neurons' fixed weight on current."""
    current_gain_a_s_v: float = live(76.2, ge=0.1, le=1e4)
    """The current neurons' fixed weight on voltage."""
    current_kept: float = live(0.0316, ge=0, le=1)
    """Their fixed weight on their own current."""
    speed_error_kept: float = live(0.527, ge=0, lt=1)
    """The share of a speed error that the speed block leaves for the next period."""
    effort_price: float = live(0.00448, ge=0, le=100)
    """2R / (P G²) of the inverse optimal law."""
    speed_drift: float = live(0.000378, ge=0, le=1e3)
    """The EKF's Q over its R, for the speed neurons."""
    current_drift: float = live(0.000378, ge=0, le=1e3)
    """The same for the current neurons."""
    prior_variance: float = live(1.22, gt=0, le=1e6)
    """Of an untrained weight of a speed or current neuron, over the EKF's R."""
    slope: float = live(0.0093, gt=0, le=10)
    """Of the logistic function."""


class Drive(Section):
    law: Annotated[str, AnyCase] = live("inverse-optimal", max_length=64)
    """`inverse-optimal` learns the rover and needs no gains. Or `rhonn`, `pi`, `pi-ff`, or a plugin's."""
    rate_hz: float = Field(default=100.0, ge=5, le=300)
    """The wheels are read and controlled on every nth tick, as near to this rate as that allows."""
    speed_limit_m_s: float = live(0.9, gt=0, le=10)
    """A faster goal is refused."""
    turn_limit_rad_s: float = live(2.0, gt=0, le=20)
    """Likewise."""
    acceleration_m_s2: float = live(1.5, ge=0.05, le=50)
    """The wanted speed changes no faster than this."""
    turn_acceleration_rad_s2: float = live(5.0, ge=0.05, le=200)
    """Likewise."""
    stop_for_obstacles: bool = live(True)
    """With a depth camera, `drive` and `follow` stop for what is in the way, as docking does."""
    effort_price: float = live(0.2, ge=0.01, le=100)
    """2R / (P G²) of `inverse-optimal`: a speed error lasts 1 + this times as long as it must."""
    stall_voltage_share: float = live(0.4, ge=0.05, le=0.95)
    """A wheel that does not turn the way that this share of the voltage limit pushes it is stalled."""
    stall_after_ms: float = live(200.0, ge=20, le=5000)
    """A stall that lasts this long, beyond the feedback's delay, is a fault."""
    pi: Pi = Pi()
    pi_ff: PiFf = PiFf()
    rhonn: Rhonn = Rhonn()

    @field_validator("law")
    @classmethod
    def _is_installed(cls, law: str, info: ValidationInfo) -> str:
        return WHEEL_LAWS.checked(law, info.context)

    def ticks_per_step(self, loop: LoopSection) -> int:
        return max(1, round(loop.rate_hz / self.rate_hz))
