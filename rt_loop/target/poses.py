"""Where the head's camera was in the world, at any instant of the last few seconds.

The mount and each joint report at their own times and delays, so each is laid on a common grid of time.
"""

import math
from typing import Annotated, TypeAlias

from ...config.mechanism import Mechanism
from ..body.mount import ORIGIN, UP, WORLD_X, Mount
from ..compiler import Floats, Record, kernel
from ..kinematics.optics import Frames, Optics, new_optics, place_head
from ..kinematics.vectors import Vector, add, cross, dot, vector
from ..state import Box, State

STEP_S, SLOTS = 0.005, 512
# Channels, three each. The first nine are in the mount's frame.
_WORLD_X, _UP, _ORIGIN, _JOINTS, _CHANNELS = range(0, 15, 3)

Pose: TypeAlias = tuple[Vector, Vector, Vector, Vector]
"""The camera's position, and its right, down and ahead, in the world."""


class Poses(State):
    optics: Optics
    frames: Frames
    """Scratch space."""
    first_joint: int
    newest_s: Annotated[Floats, _CHANNELS]
    newest: Annotated[Floats, _CHANNELS]
    grid: Annotated[Floats, SLOTS, _CHANNELS]


def new_poses(mechanism: Mechanism) -> Box[Poses]:
    boxed = Poses.new()
    boxed["optics"], boxed["first_joint"] = new_optics(mechanism, 0.0), mechanism.head.start
    boxed["newest_s"] = -1e9
    return boxed


@kernel
def _lay(poses: Poses, channel: int, time_s: float, value: float) -> None:
    before_s, before = poses.newest_s[channel], poses.newest[channel]
    if not (time_s > before_s and math.isfinite(value + time_s)):
        return
    last = math.floor(time_s / STEP_S)
    for k in range(max(math.floor(before_s / STEP_S), last - SLOTS) + 1, last + 1):
        poses.grid[k % SLOTS, channel] = value - (value - before) * (time_s - k * STEP_S) / (
            time_s - before_s
        )
    poses.newest_s[channel], poses.newest[channel] = time_s, value


@kernel
def record_pose(poses: Poses, mount: Mount, tick: Record, time_s: float) -> None:
    """`mount` has been located for `time_s`."""
    for i in range(3):
        _lay(poses, _WORLD_X + i, time_s, mount.motion[WORLD_X, i])
        _lay(poses, _UP + i, time_s, mount.motion[UP, i])
        _lay(poses, _ORIGIN + i, time_s, mount.motion[ORIGIN, i])
    for j in range(poses.optics.axes):
        axis = poses.first_joint + j
        _lay(poses, _JOINTS + j, tick.captured_s[axis], tick.position_rad[axis])


@kernel
def known_until_s(poses: Poses) -> float:
    time_s = poses.newest_s[_UP]
    for j in range(poses.optics.axes):
        time_s = min(time_s, poses.newest_s[_JOINTS + j])
    return math.floor(time_s / STEP_S) * STEP_S


@kernel
def known_since_s(poses: Poses) -> float:
    return poses.newest_s[_UP] - (SLOTS - 2) * STEP_S


@kernel
def _between(poses: Poses, channel: int, k: int, share: float) -> Vector:
    a, b = vector(poses.grid[k % SLOTS, channel:]), vector(poses.grid[(k + 1) % SLOTS, channel:])
    return add(a, add(b, a, -1.0), share)


@kernel
def _in_world(x: Vector, up: Vector, v: Vector) -> Vector:
    return dot(x, v), dot(cross(up, x), v), dot(up, v)


@kernel
def mount_axes_at(poses: Poses, time_s: float) -> tuple[Vector, Vector, Vector]:
    """In the world."""
    k = math.floor(time_s / STEP_S)
    share = time_s / STEP_S - k
    x, up = _between(poses, _WORLD_X, k, share), _between(poses, _UP, k, share)
    y = cross(up, x)
    return (x[0], y[0], up[0]), (x[1], y[1], up[1]), (x[2], y[2], up[2])


@kernel
def pose_at(poses: Poses, time_s: float) -> Pose:
    k = math.floor(time_s / STEP_S)
    share, frames = time_s / STEP_S - k, poses.frames
    x, up = _between(poses, _WORLD_X, k, share), _between(poses, _UP, k, share)
    place_head(poses.optics, frames, _between(poses, _JOINTS, k, share))
    eye_m = _in_world(x, up, add(vector(frames.centre_m), _between(poses, _ORIGIN, k, share), -1.0))
    down, ahead = _in_world(x, up, vector(frames.down)), _in_world(x, up, vector(frames.ahead))
    return eye_m, cross(down, ahead), down, ahead


@kernel
def picture_motion(poses: Poses, time_s: float, span_s: float) -> tuple[complex, complex]:
    """In `span_s` the picture's centre shifts by the first, plus the second over the scene's range."""
    was_m, _, _, was_ahead = pose_at(poses, time_s - span_s)
    eye_m, right, down, _ = pose_at(poses, time_s)
    back_m = add(was_m, eye_m, -1.0)
    return complex(dot(was_ahead, right), dot(was_ahead, down)), complex(
        dot(back_m, right), dot(back_m, down)
    )
