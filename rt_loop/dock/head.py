"""Docking with the camera on a head: where the camera is, and where the head should look."""

import math

import numpy as np

from ...config.base import MAX_AXES
from ...config.rig import Rig
from ..body.attitude import ATTITUDE, update_attitude
from ..body.mount import IMU_SMOOTHING_S, new_mount
from ..compiler import Boxed, Record, kernel, new_record
from ..kinematics.chain import CHAIN, new_chain, place_links, rpy_rotation
from ..kinematics.vectors import about_z, add, cross, dot, out_of, store, vector
from ..tick import Part, Phase
from .ending import Stage

SEARCH_AHEAD_M = 3.0
# One frame could be a mistake, and the head would chase it.
TRUSTED_SIGHTINGS = 3

HEAD = np.dtype(
    [
        ("chain", CHAIN),
        ("attitude", ATTITUDE),
        ("camera", "f8", (4, 3)),  # Its three axes, then its position, in the last link's frame.
        ("angles_rad", "f8", (MAX_AXES,)),
        ("holds", "i8"),  # Whether the head follows the circle.
        ("aimed_m", "f8", (3,)),  # The tick's target as this module left it.
    ]
)


def new_head(rig: Rig) -> Boxed:
    assert rig.mechanism
    head, mechanism = new_record(HEAD), rig.mechanism
    head["chain"], head["attitude"] = new_chain(mechanism), new_mount(rig)["attitude"]
    head["camera"] = np.vstack([rpy_rotation(mechanism.camera_mount_rpy_deg).T, mechanism.camera_position_m])
    head["holds"], head["aimed_m"] = (
        rig.dock.hold_target and not rig.gaze.target_is_direction,
        rig.gaze.target_m,
    )
    return head


@kernel
def serve_head(heads: Boxed, docks: Boxed, ticks: Boxed) -> bool:
    """False once someone has aimed the head elsewhere, or it has stopped tracking."""
    head, dock, tick = heads[0], docks[0], ticks[0]
    is_tracking = tick.phase[Part.GAZE.value] == Phase.TRACKING.value
    # Before that the angles may lack their zero. After it, a turn of the base leaves the target in view.
    dock.scene.ignoring = 0 if is_tracking else 1
    odometry_s = tick.captured_s[dock.wheel_axis]
    _place_camera(head, dock.scene, tick, odometry_s)
    if vector(tick.target_m) != vector(head.aimed_m):
        head.holds = 0
    if head.holds and is_tracking:
        _aim(dock.scene, dock.run.stage, tick, _heading_gap_rad(head.attitude, tick, odometry_s))
    store(head.aimed_m, vector(tick.target_m))
    return is_tracking and head.holds != 0


@kernel
def _place_camera(head: Record, scene: Record, tick: Record, odometry_s: float) -> None:
    """In the frame that has the body's heading but is level, at the time that the odometry belongs to."""
    chain, joints = head.chain, head.chain.joints
    for j in range(joints):
        head.angles_rad[j] = tick.position_rad[j] + tick.speed_rad_s[j] * (odometry_s - tick.captured_s[j])
    place_links(chain, head.angles_rad, joints)
    update_attitude(head.attitude, tick, True, IMU_SMOOTHING_S)
    up = vector(head.attitude.world[2])
    up = add(up, cross(vector(head.attitude.rate), up), tick.imu_captured_s - odometry_s)
    left = cross(up, (1.0, 0.0, 0.0))
    length = math.sqrt(dot(left, left))
    ahead = cross(left, up)
    for j in range(4):
        column = add(
            out_of(chain.rotation[joints], vector(head.camera[j])),
            vector(chain.origin_m[joints]),
            1.0 * (j == 3),
        )
        store(scene.mount[:, j], (dot(ahead, column) / length, dot(left, column) / length, dot(up, column)))


@kernel
def _heading_gap_rad(attitude: Record, tick: Record, odometry_s: float) -> float:
    """The head goes by the IMU's heading, which follows the odometry's only slowly when wheels slip."""
    if attitude.time_s == -math.inf:
        return 0.0
    heading_rad = math.atan2(attitude.world[1, 0], attitude.world[0, 0])
    return heading_rad + attitude.rate[2] * (odometry_s - attitude.time_s) - tick.odometry[2]


@kernel
def _aim(scene: Record, stage: int, tick: Record, gap_rad: float) -> None:
    axle = (tick.odometry[0], tick.odometry[1], 0.0)
    if stage == Stage.SEARCH.value:
        heading = tick.odometry[2]
        sight = (SEARCH_AHEAD_M * math.cos(heading), SEARCH_AHEAD_M * math.sin(heading), scene.mount[2, 3])
    elif scene.sightings >= TRUSTED_SIGHTINGS:
        sight = add(vector(scene.target.position_m), axle, -1.0)
    else:
        return
    store(tick.target_m, add(axle, about_z(sight, math.cos(gap_rad), math.sin(gap_rad)), 1.0))
