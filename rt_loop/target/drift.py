"""Takes the drift out of the IMU's heading, by a landmark that the camera sees while the head holds a look.

Gravity bounds the IMU's roll and pitch, so only its heading drifts away.
"""

import math
from typing import Annotated

from ..compiler import Floats, kernel
from ..kinematics.vectors import ZERO, Vector, add, cross, dot, store, vector
from ..state import State
from .estimate import Estimate, forget, take_sighting

SURVEY_S, TRIAL_S, SMOOTHING_S, CLOSING_S = 6.0, 6.0, 3.0, 10.0
"""A landmark is first surveyed, then tried, and only then believed."""
WIDEST_RAD = 0.005
"""One that gets further from its bearing moves faster than an IMU drifts, so it is not fixed."""


class Drift(State):
    landmark: Estimate
    since_s: float
    eye_m: Annotated[Floats, 3]
    """The mean during the survey, like `sight`. From there the landmark's range hardly matters."""
    sight: Annotated[Floats, 3]
    drift_rad: float


@kernel
def _average(mean: Floats, v: Vector, share: float) -> None:
    store(mean, add(v, add(vector(mean), v, -1.0), 1 - share))


@kernel
def take_landmark(drift: Drift, captured_s: float, eye_m: Vector, sight: Vector) -> float:
    """Returns the angle to add to the IMU's heading."""
    landmark, dt = drift.landmark, min(max(captured_s - drift.landmark.time_s, 1e-6), 1.0)
    if landmark.count == 0:
        forget(landmark)
    if not take_sighting(landmark, captured_s, captured_s, eye_m, sight, False, ZERO):
        return 0.0
    if landmark.count == 1:
        drift.since_s, drift.drift_rad = captured_s, 0.0
    age_s = max(captured_s - drift.since_s, 0.0)
    if age_s < SURVEY_S:
        _average(drift.eye_m, eye_m, dt / (age_s + dt))
        _average(drift.sight, sight, dt / (age_s + dt))
        return 0.0
    now = add(vector(landmark.position_m), vector(drift.eye_m), -1.0)
    # Seen steeply, a turn about the vertical shifts the picture less, and so counts for less.
    off_rad = cross(vector(drift.sight), now)[2] / max(math.sqrt(dot(now, now)), 1e-6)
    drift.drift_rad += (off_rad - drift.drift_rad) * dt / SMOOTHING_S
    if abs(drift.drift_rad) > WIDEST_RAD:
        forget(landmark)
        return 0.0
    return -drift.drift_rad * dt / CLOSING_S if age_s > SURVEY_S + TRIAL_S else 0.0
