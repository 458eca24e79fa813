"""What the default wheel law estimates: one vector of the rover's motion, its place and its build.

A torque is given in volts: those with which the mean of the two motors makes it at a standstill. A pair of
entries holds the right side, then the left. Each entry starts at what is typical of small rovers.
"""

import math

import numpy as np

from ...compiler import Floats

TWOFOLD = math.log(2)
PLAUSIBLE_SDS = 12.0
# What can change does so unnoticed by this share of its prior deviation in a √s. A link's delay is faster.
DRIFT_SHARE, DELAY_DRIFT_S = 0.003, 0.0005

_rows: list[tuple[float, float, float, float, bool]] = []


def _entries(
    count: int,
    typical: float,
    sd: float,
    low: float = -math.inf,
    high: float = math.inf,
    changes: bool = False,
) -> int:
    reach = PLAUSIBLE_SDS * sd
    _rows.extend([(typical, sd, max(low, typical - reach), min(high, typical + reach), changes)] * count)
    return len(_rows) - count


# The motion.
ANGLE = _entries(2, 0.0, math.inf)  # Of the motor, in radians of the wheel.
SPEED = _entries(2, 0.0, math.inf)  # Likewise.
BODY_SPEED = _entries(2, 0.0, math.inf)  # Of the body at that wheel, in rad/s of a wheel that does not slip.
GAP = _entries(2, 0.0, math.inf)  # How far the motor leads the wheel within the backlash.
WINDING = _entries(2, 0.0, math.inf)  # The voltage that the current has caught up with.
# What holds only here and now.
PLACE = LOAD = _entries(2, 0.0, 1.5, changes=True)  # On the motor, in V.
SLOPE = _entries(2, 0.0, 2.5, changes=True)  # Gravity along the odometry's x and y, in rad/s².
ENCODER = _entries(8, 0.0, 0.003)  # Each one's error once and twice a turn, as cosine and sine, in rad.
# The build, which is saved.
BUILD = DELAY = _entries(1, 0.007, 0.007)  # Of the link, beyond what the rig file states, in s.
LOG_LAG = _entries(1, math.log(0.001), TWOFOLD)  # Of the current, in s.
LOG_STRAIGHT = _entries(2, math.log(12.0), TWOFOLD, changes=True)  # The body's rad/s² for a volt, straight
LOG_TURNING = LOG_STRAIGHT + 1  # and turning.
LOG_ROTOR = _entries(1, math.log(67.0), 0.13)  # The same of a motor alone.
LOG_SLIP = _entries(1, math.log(0.015), TWOFOLD)  # A tyre's slip ratio for each m/s² that it gives.
CENTRE = _entries(1, 0.0, 0.1)  # Of mass, ahead of the axle, in m.
BACKLASH = _entries(1, 0.008, 0.003, low=0.0, changes=True)  # To either side, in rad.
BEYOND_GEARS = _entries(1, 1 / 3, 1 / 3, 0.0, 1.0)  # 0 if the encoder turns with the motor, 1 with the wheel.
LOG_STRENGTH = _entries(1, 0.0, 0.25, changes=True)  # Of the right motor over the mean.
DRAG = _entries(2, 1.0, 0.5, low=0.1, changes=True)  # Back-EMF and viscous friction, in V s/rad.
FRICTION = _entries(2, 0.5, 0.5, low=0.0, changes=True)  # Dry, in V.

SIZE = len(_rows)
TYPICAL, PRIOR_SD, LOW, HIGH, CHANGES = np.array(_rows).T.copy()
PRIOR = PRIOR_SD**2
DRIFT = DRIFT_SHARE * np.where(CHANGES, PRIOR_SD, 0.0)
DRIFT[DELAY] = DELAY_DRIFT_S


def from_format_1(old: Floats) -> Floats:
    """The build, from each wheel's two weights of turning, ln g, drag, friction, coupling and lead.

    Those of turning and the lead have no meaning in this model.
    """
    if old.shape != (2, 7):
        raise ValueError("they belong to another model")
    x, (log_gain, drag, friction, coupling) = TYPICAL.copy(), old[:, 2:6].T
    if not ((np.abs(log_gain) < 10) & (np.abs(coupling) < 1)).all():
        raise ValueError("a wheel's weights are out of range")
    for entry, sign in ((LOG_STRAIGHT, 1), (LOG_TURNING, -1)):
        # The old gain moved body and motor together.
        inertia = math.exp(-log_gain.mean()) / (1 + sign * coupling.mean())
        x[entry] = -math.log(max(inertia - math.exp(-x[LOG_ROTOR]), inertia / 2))
    x[LOG_STRENGTH] = (log_gain[0] - log_gain[1]) / 2
    x[DRAG : DRAG + 2], x[FRICTION : FRICTION + 2] = drag, friction * np.exp(log_gain - log_gain.mean())
    return x.clip(LOW, HIGH)[BUILD:]
