"""Plain feedback on wheel speed: `pi`, `pi-ff`, and the gentle PI that stands in for a learner."""

import math

from ....config.drive import Drive, Pi, PiFf
from ...compiler import kernel
from ...controller import Arrays
from ...kinematics.vectors import clip
from ...state import Box, State
from .law import WheelLaw
from .situation import VOLTAGE, Pair, Situation, mean_over, shown, speed_error

FRICTION_WIDTH_RAD_S = 0.2
# The last voltage of a law that misbehaved may be wild, so the integral starts from a mean.
HELD_OVER_S = 0.2
# The fallback's gains at this much lag. They fall in proportion to any more.
FALLBACK_KP_V_S_RAD, FALLBACK_KI_V_RAD, FALLBACK_LAG_S = 0.6, 12.0, 0.02
# The searched kp and ki, and the longest delay that they met. On a later link they would swing the wheels.
SEARCHED_GAINS, SEARCHED_DELAY_S = {Pi: (2.13, 59.9), PiFf: (1.78, 33.6)}, 0.015


class PiState(State):
    kp_v_s_rad: float
    ki_v_rad: float
    smoothing: float
    alignment: float
    speed_v_s_rad: float
    acceleration_v_s2_rad: float
    friction_v: float
    error: Pair
    integral_v: Pair


def fallback_gains(delay_s: float, period_s: float) -> tuple[float, float]:
    """kp and ki. They know nothing of the rover, so they follow from the delay alone."""
    # A period for the poll, half for the differencing and half for the held voltage.
    share = min(1.0, FALLBACK_LAG_S / (delay_s + 2 * period_s))
    return share * FALLBACK_KP_V_S_RAD, share * FALLBACK_KI_V_RAD


def gains_in_use(gains: Pi, delay_s: float, period_s: float) -> dict[str, float]:
    """With a value for each one that is unset."""
    is_late = delay_s > SEARCHED_DELAY_S
    kp, ki = fallback_gains(delay_s, period_s) if is_late else SEARCHED_GAINS[type(gains)]
    return {"kp_v_s_rad": kp, "ki_v_rad": ki} | gains.model_dump(exclude_none=True)


class PiLaw(WheelLaw):
    def __init__(self, situation: Box[Situation]) -> None:
        super().__init__(situation)
        self._pi = PiState.new()

    def gains(self, drive: Drive) -> Pi:
        return drive.pi

    def configure(self, drive: Drive) -> None:
        s = self.situation[0]
        for name, value in gains_in_use(self.gains(drive), s.longest_delay_s, s.period_s).items():
            self._pi[name] = value

    def engage(self) -> None:
        _engage(self._pi, self.situation)

    def step(self) -> None:
        _step(self._pi, self.situation)

    def arrays(self) -> Arrays:
        return {"state": self._pi}


class PiFfLaw(PiLaw):
    def gains(self, drive: Drive) -> Pi:
        return drive.pi_ff


class FallbackLaw(PiLaw):
    def gains(self, drive: Drive) -> Pi:
        kp, ki = fallback_gains(self.situation[0].longest_delay_s, self.situation[0].period_s)
        return Pi(kp_v_s_rad=kp, ki_v_rad=ki, smoothing=0, alignment=0)


@kernel
def _feedforward_v(pi: PiState, s: Situation, j: int) -> float:
    speed = s.reference[j] + s.period_s * s.slope[j] / 2
    friction_v = pi.friction_v * math.tanh(speed / FRICTION_WIDTH_RAD_S)
    return pi.speed_v_s_rad * speed + pi.acceleration_v_s2_rad * s.slope[j] + friction_v


@kernel
def _engage(boxed: Box[PiState], situation: Box[Situation]) -> None:
    pi, s = boxed[0], situation[0]
    for j in range(2):
        pi.error[j] = 0.0
        held_v = mean_over(s, VOLTAGE + j, s.now_s - HELD_OVER_S, s.now_s)
        pi.integral_v[j] = held_v - _feedforward_v(pi, s, j) if s.effort_v[j] else 0.0


@kernel
def _step(boxed: Box[PiState], situation: Box[Situation]) -> None:
    pi, s = boxed[0], situation[0]
    for j in range(2):
        unaligned = s.reference[j] - shown(s).speed_rad_s[j]
        error = unaligned + pi.alignment * (speed_error(s, j) - unaligned)
        pi.error[j] += (error - pi.error[j]) / (1 + pi.smoothing)
        rest_v = _feedforward_v(pi, s, j) + pi.kp_v_s_rad * pi.error[j]
        integral_v = pi.integral_v[j] + pi.ki_v_rad * s.period_s * pi.error[j]
        if abs(rest_v + integral_v) < s.limit_v or pi.error[j] * (rest_v + integral_v) < 0:
            pi.integral_v[j] = integral_v
        s.command_v[j] = clip(rest_v + integral_v, s.limit_v)
