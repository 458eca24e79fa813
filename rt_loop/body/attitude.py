"""The body's attitude and motion from an IMU: its rates, integrated, and pulled slowly to its attitude."""

import math
from typing import Annotated

from ..compiler import Floats, Record, kernel
from ..kinematics.links import swing
from ..kinematics.vectors import ZERO, Vector, about_z, add, cross, dot, out_of, store, vector
from ..state import State

ATTITUDE_BANDWIDTH_RAD_S = 1.0
HEADING_BANDWIDTH_RAD_S = 0.2
"""With wheels the world is their odometry's, so the IMU's heading follows theirs, too slowly to feel slip."""
# After a longer silence or a larger disagreement the IMU has restarted, with a new origin of heading.
RESTART_AFTER_S = 0.25
RESTART_BEYOND_RAD = 0.2


class Attitude(State):
    """Vectors are in the body's frame."""

    time_s: float
    heading_offset_rad: float
    position_m: Annotated[Floats, 3]
    mounting: Annotated[Floats, 3, 3]
    world: Annotated[Floats, 3, 3]
    """A row for each of the world's axes."""
    measured_rate: Annotated[Floats, 3]
    rate: Annotated[Floats, 3]
    spin_up: Annotated[Floats, 3]
    force: Annotated[Floats, 3]


ATTITUDE = Attitude.layout()


@kernel
def seen_after(v: Vector, turn: Vector) -> Vector:
    """A fixed direction, as seen from a frame that has since turned by the rotation vector `turn`."""
    angle = math.sqrt(dot(turn, turn))
    if angle == 0.0:
        return v
    across = cross(turn, v)
    return add(
        add(v, across, -math.sin(angle) / angle), cross(turn, across), (1 - math.cos(angle)) / angle**2
    )


@kernel
def _reported_axis(attitude: Attitude, quaternion: Floats, i: int) -> Vector:
    """The world's axis i in the body's frame, according to the IMU."""
    axis = (1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2))
    axis = about_z(axis, math.cos(attitude.heading_offset_rad), -math.sin(attitude.heading_offset_rad))
    u, w = vector(quaternion), quaternion[3]
    across = add(ZERO, cross(u, axis), 2.0 / (dot(u, u) + w * w))
    return out_of(attitude.mounting, add(add(axis, across, -w), cross(u, across), 1.0))


@kernel
def _heading(attitude: Attitude) -> float:
    return math.atan2(attitude.world[1, 0], attitude.world[0, 0])


@kernel
def update_attitude(attitude: Attitude, tick: Record, has_wheels: bool, lag_s: float) -> None:
    """Takes in the tick's IMU sample if it is new. Accelerations are smoothed so that they lag by `lag_s`."""
    dt = tick.imu_captured_s - attitude.time_s
    measured = out_of(attitude.mounting, vector(tick.imu_rate_rad_s))
    force = out_of(attitude.mounting, vector(tick.imu_acceleration_m_s2))
    norm = dot(vector(tick.imu_attitude), vector(tick.imu_attitude)) + tick.imu_attitude[3] ** 2
    if not (dt > 0.0 and norm > 0.0 and math.isfinite(norm + dot(measured, measured) + dot(force, force))):
        return
    attitude.time_s = tick.imu_captured_s
    turn = add(
        ZERO, add(measured, vector(attitude.measured_rate), 1.0), dt / 2 if dt < RESTART_AFTER_S else 0.0
    )
    store(attitude.measured_rate, measured)
    for i in range(3):
        store(attitude.world[i], seen_after(vector(attitude.world[i]), turn))
    heading_rad = tick.odometry[2] if has_wheels else _heading(attitude)
    pull, disagreement = 1 - math.exp(-ATTITUDE_BANDWIDTH_RAD_S * dt), 0.0
    for i in range(3):
        gap = add(_reported_axis(attitude, tick.imu_attitude, i), vector(attitude.world[i]), -1.0)
        disagreement = max(disagreement, dot(gap, gap))
        store(attitude.world[i], add(vector(attitude.world[i]), gap, pull))
    if dt > RESTART_AFTER_S or disagreement > RESTART_BEYOND_RAD**2:
        for _ in range(2):  # Once to find the reported heading, and again with the offset that anchors it.
            for i in range(3):
                store(attitude.world[i], _reported_axis(attitude, tick.imu_attitude, i))
            attitude.heading_offset_rad += heading_rad - _heading(attitude)
        store(attitude.rate, measured)
        store(attitude.spin_up, ZERO)
        store(attitude.force, force)
        return
    if has_wheels:
        attitude.heading_offset_rad += (
            HEADING_BANDWIDTH_RAD_S * dt * math.sin(heading_rad - _heading(attitude))
        )

    pole = math.exp(-2 * dt / lag_s)
    expected = add(vector(attitude.rate), vector(attitude.spin_up), dt)
    e = add(measured, expected, -1.0)
    store(attitude.rate, add(expected, e, 1 - pole**2))
    store(attitude.spin_up, add(vector(attitude.spin_up), e, (1 - pole) ** 2 / dt))
    store(attitude.force, add(force, add(vector(attitude.force), force, -1.0), math.exp(-dt / lag_s)))


@kernel
def force_at_origin(attitude: Attitude) -> Vector:
    lever = swing(vector(attitude.rate), vector(attitude.spin_up), vector(attitude.position_m))
    return add(vector(attitude.force), lever, -1.0)
