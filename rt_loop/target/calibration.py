"""Finds a camera's latency, focal length and roll, from the picture's shift against the head's known motion.

Shifts are complex numbers, x + iy. For each latency on a grid, least squares fits
    shift = gain · turn + nearness · travel + drift,
where the gain's size corrects the focal length and its angle is the roll. The best fit gives the latency.
"""

import math
from typing import Annotated

from ..compiler import kernel
from ..state import Box, State
from ..tick import Progress
from .poses import Poses, picture_motion

LATENCY_STEP_S, LATENCIES = 0.01, 102
EARLIEST_S = -LATENCY_STEP_S
"""So that a latency of 0 has a neighbour on each side."""
SHORTEST_S, LONGEST_S, FADE_S = 1.5, 8.0, 0.3
FEWEST_FRAMES, WATCHED_FRAMES = 12, 150
EXPLAINED_SHARE, LATENCY_ERROR_S, WIDEST_SCALE = 0.7, 0.001, 20.0
NARROWEST_SCALE, FROZEN_RAD = 0.3, 0.02
SWAY_RAD, SWAY_RAD_S = 0.025, (6.9, 14.5, 10.7)
"""No common period under two seconds, or two latencies would fit alike."""


class Fit(State):
    """Sums over the frames."""

    turn: complex
    travel: complex
    turn_turn: float
    travel_travel: float
    turn_travel: complex
    turn_shift: complex
    travel_shift: complex
    gain: complex
    residual: float


class Calibration(State):
    progress: int
    latency_s: float
    """From exposure until the frame reaches the camera process."""
    gain: complex
    """From true rays to those that the camera process reports."""
    responds: bool
    """Whether the picture has been seen to move with the head."""
    has_gain: bool
    """Whether `gain` has been measured, by the sway or by some other motion of the head."""
    unseen_rad: complex
    """How far the camera has turned since anything in its picture moved."""
    running_s: float
    sway_share: float
    frames: int
    shift: complex
    shift_shift: float
    fits: Annotated[Box[Fit], LATENCIES]


@kernel
def begin(calibration: Calibration) -> None:
    calibration.progress, calibration.running_s = Progress.RUNNING.value, 0.0
    calibration.unseen_rad = 0j
    _clear(calibration)


@kernel
def _clear(calibration: Calibration) -> None:
    calibration.frames, calibration.shift, calibration.shift_shift = 0, 0j, 0.0
    calibration.responds = False
    for fit in calibration.fits:
        fit.turn = fit.travel = fit.turn_travel = fit.turn_shift = fit.travel_shift = 0j
        fit.turn_turn = fit.travel_travel = 0.0


@kernel
def sway(calibration: Calibration, time_s: float, dt: float) -> tuple[complex, complex]:
    """Moves the calibration's clock on. Returns the angle and rate to add to the aim, left + i·up."""
    is_running, before = calibration.progress == Progress.RUNNING.value, calibration.sway_share
    calibration.running_s += dt
    if is_running and calibration.running_s > LONGEST_S:
        calibration.progress = Progress.FAILED.value
    way = 1.0 if is_running else -1.0
    u = calibration.sway_share = min(max(before + way * dt / FADE_S, 0.0), 1.0)
    if u == 0.0:
        return 0j, 0j
    a, b, c = SWAY_RAD_S
    angle = complex(math.sin(a * time_s) + math.sin(b * time_s) / 2, math.sin(c * time_s))
    rate = complex(a * math.cos(a * time_s) + b * math.cos(b * time_s) / 2, c * math.cos(c * time_s))
    size, growth = SWAY_RAD * u * u * (3 - 2 * u), SWAY_RAD * 6 * u * (1 - u) * way / FADE_S
    return size * angle, size * rate + growth * angle


@kernel
def _square(z: complex) -> float:
    return z.real**2 + z.imag**2


@kernel
def _solve(calibration: Calibration, fit: Fit) -> None:
    n, shift = calibration.frames, calibration.shift
    aa, bb = fit.turn_turn - _square(fit.turn) / n, fit.travel_travel - _square(fit.travel) / n
    # The ridge keeps the scene from seeming nearer than about a metre, where the eye only moves as it turns.
    bb += 1e-3 * aa + 1e-12
    ab = fit.turn_travel - fit.turn.conjugate() * fit.travel / n
    ay = fit.turn_shift - fit.turn.conjugate() * shift / n
    by = fit.travel_shift - fit.travel.conjugate() * shift / n
    fit.gain = (ay - ab * by / bb) / (aa - _square(ab) / bb + 1e-12)
    explained = (fit.gain.conjugate() * ay + ((by - ab.conjugate() * fit.gain) / bb).conjugate() * by).real
    fit.residual = calibration.shift_shift - _square(shift) / n - explained


@kernel
def _conclude(calibration: Calibration) -> None:
    fits, k = calibration.fits, 0
    for i in range(LATENCIES):
        _solve(calibration, fits[i])
        k = i if fits[i].residual < fits[k].residual else k
    if not 0 < k < LATENCIES - 1:
        return
    before, best, after, n = fits[k - 1].residual, fits[k].residual, fits[k + 1].residual, calibration.frames
    bend = (before + after) / 2 - best + 1e-30
    steps = (before - after) / (4 * bend)
    residual = max(best - bend * steps**2, 0.0)
    error_s = LATENCY_STEP_S * math.sqrt(residual / (2 * n * bend))
    variation = calibration.shift_shift - _square(calibration.shift) / n
    is_plausible = NARROWEST_SCALE < abs(fits[k].gain) < WIDEST_SCALE
    calibration.responds = is_plausible and residual < (1 - EXPLAINED_SHARE) * variation
    is_sure = calibration.responds and error_s < LATENCY_ERROR_S
    is_swaying = calibration.progress == Progress.RUNNING.value
    if is_sure or (calibration.responds and is_swaying):
        calibration.gain, calibration.has_gain = fits[k].gain, is_sure
    if is_sure and is_swaying and calibration.running_s >= SHORTEST_S:
        calibration.latency_s = EARLIEST_S + (k + steps) * LATENCY_STEP_S
        calibration.progress = Progress.DONE.value


@kernel
def take_shift(
    calibration: Calibration, poses: Poses, arrived_s: float, span_s: float, shift: complex
) -> None:
    """The picture's centre has moved by `shift` since the frame that arrived `span_s` earlier."""
    if calibration.progress != Progress.RUNNING.value and calibration.frames >= WATCHED_FRAMES:
        # Without the sway the head may stand for hours, whose noise would drown its next move.
        _clear(calibration)
    calibration.frames += 1
    calibration.shift += shift
    calibration.shift_shift += _square(shift)
    for i in range(LATENCIES):
        fit, captured_s = calibration.fits[i], arrived_s - EARLIEST_S - i * LATENCY_STEP_S
        turn, travel = picture_motion(poses, captured_s, span_s)
        fit.turn += turn
        fit.travel += travel
        fit.turn_turn += _square(turn)
        fit.travel_travel += _square(travel)
        fit.turn_travel += turn.conjugate() * travel
        fit.turn_shift += turn.conjugate() * shift
        fit.travel_shift += travel.conjugate() * shift
    if calibration.frames >= FEWEST_FRAMES:
        _conclude(calibration)


@kernel
def check_picture(
    calibration: Calibration, poses: Poses, captured_s: float, span_s: float, shift: complex
) -> None:
    """A frozen picture that is encoded again never repeats exactly, and the head would chase it for ever."""
    turn = picture_motion(poses, captured_s, span_s)[0]
    calibration.unseen_rad = calibration.unseen_rad + turn if shift == 0j else 0j
    if abs(calibration.unseen_rad) > FROZEN_RAD:
        calibration.progress, calibration.has_gain, calibration.unseen_rad = Progress.FAILED.value, False, 0j
