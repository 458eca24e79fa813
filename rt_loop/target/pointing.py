"""Learns how the camera's true axis differs from what the joints and the IMU say.

The camera and the IMU are each mounted a little askew, and the IMU is later than stated. On a swaying body
each makes a still target seem to move, too quickly for late sightings to correct. Each is a small rotation
about a known axis, so a Kalman filter finds their sizes from the scene's shift between frames.
"""

from typing import Annotated

from ..body.smoothing import Track, track_at, update_track
from ..compiler import Floats, kernel
from ..kinematics.vectors import ZERO, Vector, add, clip, cross, dot, store, vector
from ..state import Box, State
from .poses import Poses, known_until_s, mount_axes_at, picture_motion, pose_at

ROTATIONS, TERMS = 6, 9
PRIOR_SD = (0.02, 0.02, 0.01, 0.01, 0.01, 0.005, 0.3, 0.02, 0.02)
"""The camera's tilt and pan and the IMU's three angles, in rad, and its lag in s. The rest only explain
shifts: the scene's nearness in 1/m, and what calibration left of the focal length's error and the roll's."""
MEMORY_S = (3e3, 3e3, 3e3, 3e3, 3e3, 3e3, 300.0, 300.0, 300.0)
WIDEST_SDS, FIRST_NOISE_RAD, LEAST_NOISE_RAD, NOISE_FRAMES = 4.0, 1e-3, 1e-4, 15
RATE_SPAN_S, BANDWIDTH_RAD_S = 0.01, 60.0


class Pointing(State):
    sizes: Annotated[Floats, TERMS]
    covariance: Annotated[Floats, TERMS, TERMS]
    noise_rad2: float
    offset_rad: Annotated[Floats, 3]
    """A constant rotation cancels between sighting and aim. This one hides each step of learning."""
    present: Annotated[Box[Track], 3]
    # Scratch space.
    axes: Annotated[Floats, 2, ROTATIONS, 3]
    slopes: Annotated[Floats, 2, TERMS]
    spread: Annotated[Floats, TERMS]


@kernel
def reset_pointing(pointing: Pointing) -> None:
    pointing.noise_rad2 = FIRST_NOISE_RAD**2
    store(pointing.offset_rad, ZERO)
    for i in range(TERMS):
        pointing.sizes[i] = 0.0
        for j in range(TERMS):
            pointing.covariance[i, j] = PRIOR_SD[i] ** 2 * (i == j)


@kernel
def _find_axes(axes: Floats, poses: Poses, time_s: float) -> None:
    _, right, down, _ = pose_at(poses, time_s)
    store(axes[0], right)
    store(axes[1], down)
    now, before, turn = mount_axes_at(poses, time_s), mount_axes_at(poses, time_s - RATE_SPAN_S), ZERO
    for i in range(3):
        store(axes[2 + i], now[i])
        turn = add(turn, cross(before[i], now[i]), 0.5)
    store(axes[5], add(ZERO, turn, 1 / RATE_SPAN_S))


@kernel
def _rotation_rad(pointing: Pointing, axes: Floats) -> Vector:
    rotation = vector(pointing.offset_rad)
    for i in range(ROTATIONS):
        rotation = add(rotation, vector(axes[i]), pointing.sizes[i])
    return rotation


@kernel
def error_at(pointing: Pointing, poses: Poses, time_s: float) -> Vector:
    """The rotation vector, in the world, from the camera's reported pose to its true one."""
    _find_axes(pointing.axes[0], poses, time_s)
    return _rotation_rad(pointing, pointing.axes[0])


@kernel
def present_error(pointing: Pointing, poses: Poses, time_s: float, is_held: bool) -> tuple[Vector, Vector]:
    """`error_at`, smoothed and carried on to the present, and its rate; or as it last was, if `is_held`."""
    known_s, tracks = known_until_s(poses), pointing.present
    if is_held:
        return (tracks[0].position, tracks[1].position, tracks[2].position), ZERO
    if known_s > tracks[0].time_s:
        error_rad = error_at(pointing, poses, known_s)
        for i in range(3):
            update_track(tracks[i], known_s, error_rad[i], BANDWIDTH_RAD_S)
    x, y, z = track_at(tracks[0], time_s), track_at(tracks[1], time_s), track_at(tracks[2], time_s)
    return (x[0], y[0], z[0]), (x[1], y[1], z[1])


@kernel
def _correct(pointing: Pointing, slopes: Floats, seen_rad: float) -> None:
    P, spread, miss_rad, doubt_rad2 = pointing.covariance, pointing.spread, seen_rad, 0.0
    for i in range(TERMS):
        spread[i] = 0.0
        for j in range(TERMS):
            spread[i] += P[i, j] * slopes[j]
        miss_rad -= slopes[i] * pointing.sizes[i]
        doubt_rad2 += slopes[i] * spread[i]
    # A wild shift widens the noise before it is weighed, and so counts for little.
    pointing.noise_rad2 += (miss_rad**2 + LEAST_NOISE_RAD**2 - pointing.noise_rad2) / (2 * NOISE_FRAMES)
    variance = doubt_rad2 + max(pointing.noise_rad2, (miss_rad / 2) ** 2)
    for i in range(TERMS):
        size = pointing.sizes[i] + spread[i] * miss_rad / variance
        pointing.sizes[i] = clip(size, WIDEST_SDS * PRIOR_SD[i])
        for j in range(TERMS):
            P[i, j] -= spread[i] * spread[j] / variance


@kernel
def learn_pointing(
    pointing: Pointing, poses: Poses, captured_s: float, span_s: float, shift: complex
) -> None:
    """The scene at the picture's centre has moved by `shift` in the `span_s` before `captured_s`."""
    axes, before, slopes = pointing.axes[0], pointing.axes[1], pointing.slopes
    _find_axes(axes, poses, captured_s)
    _find_axes(before, poses, captured_s - span_s)
    turn, travel = picture_motion(poses, captured_s, span_s)
    for i in range(ROTATIONS):
        change = add(vector(before[i]), vector(axes[i]), -1.0)
        slopes[0, i], slopes[1, i] = dot(change, vector(axes[1])), -dot(change, vector(axes[0]))
    for i, slope in enumerate((travel, turn, 1j * turn)):
        slopes[0, ROTATIONS + i], slopes[1, ROTATIONS + i] = slope.real, slope.imag
    for i in range(TERMS):
        if pointing.covariance[i, i] < PRIOR_SD[i] ** 2:
            pointing.covariance[i, i] += PRIOR_SD[i] ** 2 * span_s / MEMORY_S[i]
    was_rad = _rotation_rad(pointing, axes)
    _correct(pointing, slopes[0], (shift - turn).real)
    _correct(pointing, slopes[1], (shift - turn).imag)
    store(
        pointing.offset_rad,
        add(vector(pointing.offset_rad), add(was_rad, _rotation_rad(pointing, axes), -1.0), 1.0),
    )


@kernel
def centre_pointing(pointing: Pointing, poses: Poses) -> None:
    """Makes the error 0 for now, so that a new target starts from where the head looks."""
    error_rad = error_at(pointing, poses, known_until_s(poses))
    store(pointing.offset_rad, add(vector(pointing.offset_rad), error_rad, -1.0))
    for track in pointing.present:
        track.position = track.speed = track.acceleration = 0.0
