"""How the frame that carries the head moves: from the IMU, the odometry and the carrier joints."""

import math
from typing import Annotated

import numpy as np

from ...config.base import MAX_AXES
from ...config.rig import Rig
from ..compiler import Boxed, Floats, Record, kernel
from ..kinematics.chain import GRAVITY_M_S2, rpy_rotation
from ..kinematics.links import Link, links_of, reach, spun, swing, untwisted
from ..kinematics.vectors import ZERO, Vector, about_z, add, cross, dot, into, store, vector
from ..state import Box, State
from .attitude import RESTART_AFTER_S, Attitude, force_at_origin, seen_after, update_attitude
from .smoothing import Track, track_at, update_track

JOINT_BANDWIDTH_RAD_S = 300.0
"""Any higher, and a head chases the resonances of the arm that carries it, and so drives them."""
ODOMETRY_BANDWIDTH_RAD_S = 30.0
IMU_SMOOTHING_S = 0.005

# Rows of `motion`, each in the mount's frame. FORCE is what an accelerometer there would read. VELOCITY and
# ACCELERATION are relative to the target, and leave out the body's bouncing: nothing measures its travel.
RATE, SPIN_UP, FORCE, VELOCITY, ACCELERATION, UP, WORLD_X, ORIGIN, TARGET = range(9)


class Mount(State):
    motion: Annotated[Floats, TARGET + 1, 3]
    target_is_point: bool
    """A direction is a far point that travels with the robot."""
    target_is_on_body: bool
    """The tick's target is given in the body's frame, and `locate_mount` puts it into the world's."""
    target_velocity_m_s: Annotated[Floats, 3]
    has_imu: bool
    has_wheels: bool
    first_wheel: int
    attitude: Attitude
    odometry: Annotated[Box[Track], 3]
    base_position_m: Annotated[Floats, 3]
    base_rotation: Annotated[Floats, 3, 3]
    carriers: int
    links: Annotated[Box[Link], MAX_AXES]
    joints: Annotated[Box[Track], MAX_AXES]


def new_mount(rig: Rig) -> Box[Mount]:
    assert rig.mechanism
    mounts = Mount.new()
    mount, links, imu = mounts[0], links_of(rig.mechanism, rig.mechanism.carrier_axes), rig.devices.imu
    mount.has_imu, mount.has_wheels = imu is not None, rig.chassis is not None
    mount.base_position_m[:] = rig.mechanism.base_position_m
    mount.base_rotation[:] = rpy_rotation(rig.mechanism.base_rpy_deg)
    mount.carriers, mount.first_wheel = len(links), rig.wheel_axes.start
    mount.links[: len(links)] = links
    attitude = mount.attitude
    mount.joints["time_s"] = mount.odometry["time_s"] = attitude.time_s = -np.inf
    attitude.world[:] = np.eye(3)
    attitude.force[2] = GRAVITY_M_S2
    if imu:
        attitude.position_m[:], attitude.mounting[:] = imu.position_m, rpy_rotation(imu.rpy_deg)
    return mounts


@kernel
def _move_origin(mount: Mount, r: Vector) -> None:
    motion = mount.motion
    rate = vector(motion[RATE])
    swung, passing = swing(rate, vector(motion[SPIN_UP]), r), cross(rate, r)
    for i in range(3):
        motion[FORCE, i] += swung[i]
        motion[ACCELERATION, i] += swung[i]
        motion[VELOCITY, i] += passing[i]
        motion[ORIGIN, i] -= r[i]
        motion[TARGET, i] -= r[i]


@kernel
def _carry_target(mount: Mount, tick: Record) -> None:
    """Puts the target on the body."""
    motion, p, v = mount.motion, vector(tick.target_m), vector(mount.target_velocity_m_s)
    rate, x, up = vector(motion[RATE]), vector(motion[WORLD_X]), vector(motion[UP])
    store(motion[TARGET], p)
    store(motion[VELOCITY], add(cross(p, rate), v, -1.0))
    store(
        motion[ACCELERATION],
        add(cross(v, add(rate, rate, 1.0)), swing(rate, vector(motion[SPIN_UP]), p), -1.0),
    )
    axle = (tick.odometry[0], tick.odometry[1], 0.0)
    store(
        tick.target_m, add((dot(x, p), dot(cross(up, x), p), dot(up, p)), axle, 1.0 * mount.target_is_point)
    )


@kernel
def _place_body(mount: Mount, tick: Record, time_s: float) -> None:
    motion, attitude = mount.motion, mount.attitude
    for i in range(3):
        motion[VELOCITY, i], motion[ACCELERATION, i] = -mount.target_velocity_m_s[i], 0.0
        motion[UP, i], motion[WORLD_X, i] = 1.0 * (i == 2), 1.0 * (i == 0)
        motion[ORIGIN, i], motion[TARGET, i] = 0.0, tick.target_m[i]
    for i in range(3 if mount.has_wheels else 0):
        track = mount.odometry[i]
        value = tick.odometry[i]
        if i == 2:
            value -= math.tau * np.rint((value - track.position) / math.tau)
        update_track(track, tick.captured_s[mount.first_wheel], value, ODOMETRY_BANDWIDTH_RAD_S)
        if i < 2:
            position_m, speed_m_s, motion[ACCELERATION, i] = track_at(track, time_s)
            motion[VELOCITY, i] += speed_m_s
            motion[ORIGIN, i] -= position_m
            motion[TARGET, i] -= mount.target_is_point * position_m
    if mount.has_imu:
        update_attitude(attitude, tick, mount.has_wheels, IMU_SMOOTHING_S)
        age_s = min(time_s - attitude.time_s, RESTART_AFTER_S)
        rate, spin_up = vector(attitude.rate), vector(attitude.spin_up)
        turn = add(ZERO, add(rate, spin_up, age_s / 2), age_s)
        rate = add(rate, spin_up, age_s)
    else:
        heading = track_at(mount.odometry[2], time_s)
        turn, rate, spin_up = (0.0, 0.0, heading[0]), (0.0, 0.0, heading[1]), (0.0, 0.0, heading[2])
    for row in range(VELOCITY, TARGET + 1):
        store(motion[row], seen_after(into(attitude.world, vector(motion[row])), turn))
    store(motion[RATE], rate)
    store(motion[SPIN_UP], spin_up)
    store(motion[FORCE], force_at_origin(attitude))
    if mount.target_is_on_body:
        _carry_target(mount, tick)


@kernel
def locate_mount(mounts: Box[Mount], ticks: Boxed, time_s: float) -> None:
    """Takes in the tick's samples, and fills `motion` for `time_s`."""
    mount, tick = mounts[0], ticks[0]
    motion = mount.motion
    _place_body(mount, tick, time_s)
    _move_origin(mount, vector(mount.base_position_m))
    for row in range(len(motion)):
        store(motion[row], into(mount.base_rotation, vector(motion[row])))
    for j in range(mount.carriers):
        update_track(mount.joints[j], tick.captured_s[j], tick.position_rad[j], JOINT_BANDWIDTH_RAD_S)
        q, v, a = track_at(mount.joints[j], time_s)
        cos, sin = math.cos(q + mount.links[j].zero_rad), math.sin(q + mount.links[j].zero_rad)
        for row in range(len(motion)):
            store(motion[row], about_z(vector(motion[row]), cos, -sin))
        rate, spin_up = spun(vector(motion[RATE]), vector(motion[SPIN_UP]), v, a)
        store(motion[RATE], rate)
        store(motion[SPIN_UP], spin_up)
        _move_origin(mount, reach(mount.links[j]))
        for row in range(len(motion)):
            store(motion[row], untwisted(mount.links[j], vector(motion[row])))
