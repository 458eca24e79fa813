"""Takes sightings from any source to the estimate, and says where to aim."""

import math
from enum import IntEnum
from typing import Annotated

from ...config.rig import Rig
from ..body.attitude import seen_after
from ..body.mount import Mount
from ..compiler import Floats, Record, kernel
from ..kinematics.vectors import ZERO, Vector, Z, add, cross, dot, store, vector
from ..state import Box, State
from ..tick import Aim, Part, Phase, Progress
from .calibration import EARLIEST_S, Calibration, begin, check_picture, sway, take_shift
from .drift import Drift, take_landmark
from .easing import Easing, add_step, ease
from .estimate import USUAL_M, Estimate, forget, position_at, take_sighting
from .pointing import Pointing, centre_pointing, error_at, learn_pointing, present_error, reset_pointing
from .poses import Pose, Poses, known_since_s, known_until_s, new_poses, pose_at, record_pose

QUEUE = 64
MISSED_SIGHTINGS, SOONEST_DUE_S, LATEST_DUE_S = 3.5, 0.1, 3.0
"""The target is coasting once so many sightings have failed to come, within these bounds."""
COAST_S, COAST_RAD = 1.5, 0.5
"""It is lost after coasting for this long. The aim stops sooner if it has gone this far."""
CAUTIOUS_S = 0.7
"""Until the latency is known, the aim closes on the target this slowly: stable with a second's error."""
LONGEST_SHIFT_S = 0.35


class Source(IntEnum):
    NONE = 0
    CLIENT = 1
    CAMERA = 2


class Sighting(State):
    time_s: float
    """Of its capture; or, from the camera, of its arrival there."""
    is_found: bool
    is_point: bool
    point_m: Annotated[Floats, 3]
    velocity_m_s: Annotated[Floats, 3]
    ray: complex
    """x/z + i·y/z in the camera's frame."""
    range_m: float
    """0 if unknown."""
    shift: complex
    shift_s: float


class Following(State):
    source: int
    poses: Poses
    estimate: Estimate
    calibration: Calibration
    pointing: Pointing
    drift: Drift
    easing: Easing
    calibrates: bool
    stated_latency_s: float
    stale_s: float
    stream_s: float
    frame_s: float
    queue: Annotated[Box[Sighting], QUEUE]
    """Sightings wait here until the joints' samples of their instant have come."""
    queued: int
    taken: int
    time_s: float
    has_seen: bool
    due_s: float
    stop_s: float
    eye_m: Annotated[Floats, 3]
    # The result.
    position_m: Annotated[Floats, 3]
    velocity_m_s: Annotated[Floats, 3]
    is_coasting: bool
    is_lost: bool


def new_following(rig: Rig) -> Box[Following]:
    assert rig.mechanism
    boxed = Following.new()
    boxed["poses"], following = new_poses(rig.mechanism), boxed[0]
    following.calibration.gain, following.drift.landmark.is_fixed = 1.0, True
    if camera := rig.devices.camera:
        following.calibrates, following.stale_s = camera.calibrates_itself, camera.stale_after_ms / 1e3
        following.stated_latency_s = following.calibration.latency_s = camera.link_delay_ms[0] / 1e3
    return boxed


@kernel
def next_sighting(following: Following) -> Sighting:
    """A place in the queue, for the caller to fill. In a full queue the oldest gives way."""
    following.queued += 1
    following.taken = max(following.taken, following.queued - QUEUE)
    sighting = following.queue[(following.queued - 1) % QUEUE]
    store(sighting.velocity_m_s, ZERO)
    return sighting


@kernel
def _rest_at(following: Following, point_m: Vector) -> None:
    forget(following.estimate)
    store(following.estimate.position_m, point_m)
    store(following.estimate.velocity_m_s, ZERO)


@kernel
def start_following(followings: Box[Following], source: int) -> None:
    """Until the first sighting, the camera keeps looking where it does."""
    following = followings[0]
    eye_m, _, _, ahead = pose_at(following.poses, known_until_s(following.poses))
    _rest_at(following, add(eye_m, ahead, USUAL_M))
    store(following.eye_m, eye_m)
    following.has_seen = False
    centre_pointing(following.pointing, following.poses)
    following.source, following.taken, following.estimate.time_s = source, following.queued, following.time_s
    following.due_s = following.stop_s = following.time_s + following.stale_s + SOONEST_DUE_S
    if following.calibration.progress != Progress.DONE.value:
        following.calibration.progress = Progress.NEEDED.value


@kernel
def _queue_frame(following: Following, tick: Record) -> None:
    if tick.sighting_stream_s != following.stream_s:
        following.stream_s, following.calibration.progress = tick.sighting_stream_s, Progress.NEEDED.value
        following.calibration.has_gain = False
    if tick.sighting_captured_s != following.frame_s and following.source == Source.CAMERA.value:
        sighting = next_sighting(following)
        sighting.time_s = tick.sighting_captured_s + following.stated_latency_s
        sighting.is_found, sighting.is_point, sighting.range_m = tick.sighting_tracked != 0, False, 0.0
        sighting.ray = complex(tick.sighting_tracked_ray[0], tick.sighting_tracked_ray[1])
        sighting.shift = complex(tick.sighting_shift[0], tick.sighting_shift[1])
        sighting.shift_s = tick.sighting_shift_s
    following.frame_s = tick.sighting_captured_s


@kernel
def _unit(v: Vector) -> Vector:
    return add(ZERO, v, 1 / max(math.sqrt(dot(v, v)), 1e-9))


@kernel
def _direction(pose: Pose, ray: complex) -> Vector:
    return _unit(add(add(pose[3], pose[1], ray.real), pose[2], ray.imag))


@kernel
def _note_sighting(following: Following, eye_m: Vector) -> None:
    estimate, following.has_seen = following.estimate, True
    patience_s = MISSED_SIGHTINGS * estimate.interval_s if estimate.interval_s else LATEST_DUE_S / 2
    following.due_s = following.time_s + min(max(patience_s, SOONEST_DUE_S), LATEST_DUE_S)
    sight = add(vector(estimate.position_m), eye_m, -1.0)
    spin = cross(sight, vector(estimate.velocity_m_s))
    reach_s = COAST_RAD * dot(sight, sight) / (math.sqrt(dot(spin, spin)) + 1e-12)
    following.stop_s = min(following.due_s + COAST_S, following.time_s + estimate.interval_s + reach_s)
    store(following.eye_m, eye_m)


@kernel
def _approach(following: Following, pose: Pose, ray: complex, captured_s: float) -> None:
    estimate = following.estimate
    aimed = _unit(add(vector(estimate.position_m), pose[0], -1.0))
    share = min(max(captured_s - estimate.time_s, 0.0), LONGEST_SHIFT_S) / CAUTIOUS_S
    share = share if following.calibration.responds else 0.0
    # By the error in the picture, so that the sway, and a wrong pose, hardly enter.
    _rest_at(following, add(pose[0], add(aimed, add(_direction(pose, ray), pose[3], -1.0), share), USUAL_M))
    estimate.time_s = captured_s
    _note_sighting(following, pose[0])


@kernel
def _place(following: Following, sighting: Sighting, captured_s: float, eye_m: Vector, ray: Vector) -> None:
    estimate = following.estimate
    if following.source == Source.CAMERA.value:
        if following.calibration.progress == Progress.FAILED.value:
            return
        ray = seen_after(ray, add(ZERO, error_at(following.pointing, following.poses, captured_s), -1.0))
    sight = add(ZERO, ray, sighting.range_m if sighting.range_m else 1.0)
    sight = add(vector(sighting.point_m), eye_m, -1.0) if sighting.is_point else sight
    if following.time_s > following.due_s + COAST_S:
        _rest_at(following, position_at(estimate, following.stop_s))
    has_range, velocity_m_s = sighting.is_point or sighting.range_m > 0.0, vector(sighting.velocity_m_s)
    was_m = position_at(estimate, min(following.time_s, following.stop_s))
    if take_sighting(estimate, captured_s, following.time_s, eye_m, sight, has_range, velocity_m_s):
        now_m = position_at(estimate, following.time_s)
        add_step(following.easing, add(now_m, was_m, -1.0), add(now_m, eye_m, -1.0))
        _note_sighting(following, eye_m)


@kernel
def _take(following: Following, sighting: Sighting, is_tracking: bool) -> bool:
    """False if it has to wait."""
    poses, calibration = following.poses, following.calibration
    captured_s, ray, known_s = sighting.time_s, sighting.ray, known_until_s(following.poses)
    is_calibrated = True
    if following.source == Source.CAMERA.value:
        captured_s, ray = captured_s - calibration.latency_s, ray / calibration.gain
        is_calibrated = calibration.progress == Progress.DONE.value or not following.calibrates
    if not sighting.is_point and known_s < (captured_s if is_calibrated else sighting.time_s - EARLIEST_S):
        return False
    if not sighting.is_point and captured_s < known_since_s(poses):
        return True
    pose = pose_at(poses, min(max(captured_s, known_since_s(poses)), known_s))
    if not is_calibrated:
        if calibration.progress == Progress.NEEDED.value and sighting.is_found and is_tracking:
            begin(calibration)
            reset_pointing(following.pointing)
        if calibration.progress == Progress.RUNNING.value:
            if sighting.is_found:
                _approach(following, pose, ray, captured_s)
            if 0.0 < sighting.shift_s < LONGEST_SHIFT_S:
                take_shift(calibration, poses, sighting.time_s, sighting.shift_s, sighting.shift)
        return True
    if following.source == Source.CAMERA.value and sighting.shift_s > 0.0:
        span_s = min(sighting.shift_s, captured_s - known_since_s(poses))
        check_picture(calibration, poses, captured_s, span_s, sighting.shift)
        if following.calibrates and span_s < LONGEST_SHIFT_S:
            learn_pointing(following.pointing, poses, captured_s, span_s, sighting.shift / calibration.gain)
    if sighting.is_found:
        _place(following, sighting, captured_s, pose[0], _direction(pose, ray))
    return True


@kernel
def _aim(following: Following, time_s: float, dt: float) -> None:
    estimate, calibration = following.estimate, following.calibration
    is_camera = following.source == Source.CAMERA.value
    is_stale = time_s > following.frame_s + following.stated_latency_s + following.stale_s
    if is_camera and (is_stale or calibration.progress == Progress.FAILED.value):
        # A blind head does not coast.
        following.stop_s = min(following.stop_s, time_s)
        following.due_s = min(following.due_s, time_s - COAST_S)
    following.is_coasting = time_s > following.due_s or not following.has_seen
    following.is_lost = time_s - COAST_S >= following.due_s
    if following.is_lost and calibration.progress == Progress.RUNNING.value:
        calibration.progress = Progress.NEEDED.value
    position_m = position_at(estimate, min(time_s, following.stop_s))
    velocity_m_s = vector(estimate.velocity_m_s) if time_s < following.stop_s else ZERO
    left_m, easing_m_s = ease(following.easing, dt)
    position_m, velocity_m_s = add(position_m, left_m, -1.0), add(velocity_m_s, easing_m_s, 1.0)
    angle, rate = sway(calibration, time_s, dt)
    sight = add(position_m, vector(following.eye_m), -1.0)
    if is_camera:
        error_rad, error_rad_s = present_error(following.pointing, following.poses, time_s, following.is_lost)
        position_m = add(vector(following.eye_m), seen_after(sight, error_rad), 1.0)
        velocity_m_s = add(velocity_m_s, cross(sight, error_rad_s), 1.0)
    left = cross(Z, sight)
    up = cross(_unit(sight), left)
    store(following.position_m, add(add(position_m, left, angle.real), up, angle.imag))
    store(following.velocity_m_s, add(add(velocity_m_s, left, rate.real), up, rate.imag))


@kernel
def _watch_scene(following: Following, mount: Mount, tick: Record, is_holding: bool) -> None:
    """A frame that comes while the camera follows nothing."""
    poses, calibration, drift = following.poses, following.calibration, following.drift
    arrived_s = tick.sighting_captured_s + following.stated_latency_s
    if not calibration.has_gain:
        if 0.0 < tick.sighting_shift_s < LONGEST_SHIFT_S:
            shift = complex(tick.sighting_shift[0], tick.sighting_shift[1])
            take_shift(calibration, poses, arrived_s, tick.sighting_shift_s, shift)
        return
    ray = complex(tick.sighting_tracked_ray[0], tick.sighting_tracked_ray[1]) / calibration.gain
    captured_s = min(arrived_s - calibration.latency_s, known_until_s(poses))
    if not is_holding or ray == 0j or tick.sighting_tracked or captured_s < known_since_s(poses):
        forget(drift.landmark)
        return
    pose = pose_at(poses, captured_s)
    mount.attitude.heading_offset_rad += take_landmark(drift, captured_s, pose[0], _direction(pose, ray))


@kernel
def follow_target(following: Following, mount: Mount, tick: Record, time_s: float, is_fixed: bool) -> None:
    """One tick, whatever the head is doing. It takes at most one sighting, which bounds its time.

    `is_fixed` says that the head's target is a fixed point or direction.
    """
    dt, following.time_s = time_s - following.time_s, time_s
    calibration, is_tracking = following.calibration, tick.phase[Part.GAZE.value] == Phase.TRACKING.value
    record_pose(following.poses, mount, tick, time_s)
    # With wheels the heading is the odometry's.
    watches = following.calibrates and mount.has_imu and not mount.has_wheels and is_tracking
    if watches and following.source == Source.NONE.value and tick.sighting_captured_s != following.frame_s:
        _watch_scene(following, mount, tick, is_fixed and tick.aim == Aim.SETTLED.value)
    _queue_frame(following, tick)
    if calibration.progress == Progress.RUNNING.value and not (
        is_tracking and following.source == Source.CAMERA.value
    ):
        calibration.progress = Progress.NEEDED.value
    if following.source != Source.NONE.value:
        if following.taken < following.queued:
            following.taken += _take(following, following.queue[following.taken % QUEUE], is_tracking)
        _aim(following, time_s, dt)
    tick.camera_calibration, tick.camera_latency_s = calibration.progress, calibration.latency_s
    tick.camera_scale = abs(calibration.gain)
    tick.camera_roll_rad = -math.atan2(calibration.gain.imag, calibration.gain.real)
