"""Turns an IMU's log into the body's motion: evenly spaced, unbroken and level."""

import functools
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ....config.errors import InputError
from ....rt_loop.compiler import Floats
from ...table_file import MAX_ROWS
from .imu_csv import FASTEST_HZ, GRAVITY_M_S2, SLOWEST_HZ, read_imu_csv
from .imu_log import ImuLog, usual_step

MIN_ROWS, MIN_LENGTH_S = 4, 0.5
MAX_RATE_RAD_S, MAX_ACCELERATION_M_S2 = 70.0, 400.0
"""The widest ranges of common sensors: 4000°/s and 40 g."""
USUAL_GAP_STEPS = 5.0
BRIDGED_GAP_S = 0.5
NOTED_TILT_RAD = math.radians(5)
_GRAVITY_IN = {"m/s^2": GRAVITY_M_S2, "g": 1.0, "mg": 1000.0}


@dataclass(frozen=True)
class MotionLog:
    """Evenly spaced rows, in the body's axes."""

    period_s: float
    rate_rad_s: Floats
    acceleration_m_s2: Floats | None
    notes: tuple[str, ...] = ()
    """What was assumed, mended or left out."""


def read_motion(path: str | Path) -> MotionLog:
    """Reads a CSV or MCAP file, and prints its notes on stderr."""
    if Path(path).suffix.lower() == ".mcap" and Path(path).is_file():
        from .imu_mcap import read_imu_mcap

        log = read_imu_mcap(Path(path))
    else:
        log = read_imu_csv(path)
    try:
        motion = _tidied(log)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None
    for note in motion.notes:
        _say_once(f"{path}: {note}.")
    return motion


@functools.cache
def _say_once(text: str) -> None:
    print(text, file=sys.stderr)


def _tidied(log: ImuLog) -> MotionLog:
    notes = list(log.notes)
    rows, step_s = _unbroken_rows(log, notes)
    _require_within(log, log.rate_rad_s, MAX_RATE_RAD_S, "a rate", "rad/s")
    times_s = log.times_s - log.times_s[rows[0]]
    length_s = float(times_s[rows[-1]])
    if length_s < MIN_LENGTH_S:
        raise ValueError(f"it lasts {length_s:g} s without a break. Give at least {MIN_LENGTH_S:g} s")
    if length_s > 2 * MAX_ROWS * step_s:
        raise ValueError(f"with its gaps filled it has over {2 * MAX_ROWS:,} rows. Cut it shorter")
    grid_s = np.linspace(0, length_s, max(round(length_s / step_s), 1) + 1)

    def resampled(values: Floats, rows: NDArray[np.intp]) -> Floats:
        return np.column_stack([np.interp(grid_s, times_s[rows], column) for column in values[rows].T])

    rate_rad_s, acceleration_m_s2 = resampled(log.rate_rad_s, rows), None
    if log.acceleration is not None:
        # The accelerometer may have rows of its own, between the gyro's.
        between = np.arange(rows.min(), rows.max() + 1)
        felt = between[np.isfinite(log.acceleration[between]).all(axis=1) & np.isfinite(times_s[between])]
        if len(felt):
            acceleration = resampled(log.acceleration, felt[np.argsort(times_s[felt], kind="stable")])
            scale, to_body = _gravity(acceleration.mean(axis=0), log.names_acceleration_unit, notes)
            _require_within(log, scale * log.acceleration, MAX_ACCELERATION_M_S2, "an acceleration", "m/s^2")
            rate_rad_s, acceleration_m_s2 = rate_rad_s @ to_body.T, scale * acceleration @ to_body.T
        else:
            notes.append("the accelerations are empty; took z as up")
    return MotionLog(float(grid_s[1]), rate_rad_s, acceleration_m_s2, tuple(notes))


def _require_within(log: ImuLog, values: Floats, limit: float, what: str, unit: str) -> None:
    for row, axis in np.argwhere(np.abs(values) > limit)[:1]:
        raise ValueError(
            f"{log.place} {log.numbers[row]}: {what} of {values[row, axis]:g} {unit} is too large. "
            "Correct it, or name the right unit in the header, as in wx (deg/s) or az (mg)"
        )


def _unbroken_rows(log: ImuLog, notes: list[str]) -> tuple[NDArray[np.intp], float]:
    """The rows of the longest stretch whose gaps can be bridged, in order of time; and their usual step."""
    rows = np.flatnonzero(np.isfinite(log.rate_rad_s).all(axis=1) & (np.abs(log.times_s) < 1e30))
    if len(rows) < MIN_ROWS:
        raise ValueError(f"only {len(rows)} rows have a time and three rates. Give at least {MIN_ROWS}")
    if lacking := np.setdiff1d(np.arange(len(log.times_s)), rows).tolist():
        notes.append(
            f"skipped {len(lacking)} rows that lack a time or a rate, from {_at(log, lacking[0])} on"
        )
    if np.median(np.diff(log.times_s[rows])) < 0:
        rows = rows[::-1]
    steps_s = np.diff(log.times_s[rows])
    if 4 * np.count_nonzero(steps_s <= 0) > len(steps_s):
        raise ValueError(
            f"{_at(log, rows[np.argmax(steps_s <= 0) + 1])}: time does not increase, here and often after. "
            "Keep one sensor's rows, sort them, and save time with all its digits"
        )
    step_s = usual_step(log.times_s[rows])
    if not 0.999 / FASTEST_HZ <= step_s <= 1.001 / SLOWEST_HZ:
        raise ValueError(
            f"rows are {step_s:g} s apart, outside {SLOWEST_HZ:g} to {FASTEST_HZ:g} Hz. "
            "Name the right unit of time in the header, as in time (ms)"
        )
    usual_gap_s = USUAL_GAP_STEPS * step_s
    breaks = np.flatnonzero((steps_s > max(BRIDGED_GAP_S, usual_gap_s)) | (steps_s < -usual_gap_s)) + 1
    rows = max(np.split(rows, breaks), key=len)
    if len(breaks):
        notes.append(
            f"time jumps ({len(breaks)} in all); took the longest stretch, "
            f"{np.ptp(log.times_s[rows]):.4g} s from {_at(log, rows[0])} to {log.numbers[rows[-1]]}"
        )
    times_s, firsts = np.unique(log.times_s[rows], return_index=True)
    if len(firsts) < len(rows):
        notes.append(f"skipped {len(rows) - len(firsts)} rows that repeat a time")
    rows, steps_s = rows[firsts], np.diff(times_s)
    if gaps := np.count_nonzero(steps_s > usual_gap_s):
        longest = _at(log, rows[steps_s.argmax() + 1])
        notes.append(f"bridged gaps ({gaps} in all); the longest, {steps_s.max():.3g} s, ends at {longest}")
    return rows, step_s


def _at(log: ImuLog, row: int) -> str:
    return f"{log.place} {log.numbers[row]}"


def _gravity(mean: Floats, has_unit: bool, notes: list[str]) -> tuple[float, Floats]:
    """What takes the accelerations to m/s², and the sensor's axes to the body's, given their mean."""
    size = math.hypot(*mean)
    units = [unit for unit, gravity in _GRAVITY_IN.items() if 0.5 < size / gravity < 1.5]
    if not units or (has_unit and units[0] != "m/s^2"):
        notes.append(f"the mean acceleration, {size:.3g} m/s^2, is not gravity's; took z as up")
        return 1.0, np.eye(3)
    if units[0] != "m/s^2":
        notes.append(f"the mean acceleration is {size:.4g}; took its unit as {units[0]}")
    up = mean / size
    # Gravity tells nothing about heading. Where x is upright, as in EuRoC, the camera looks along z.
    ahead = 0 if abs(up[0]) < math.sqrt(0.5) else 2
    left = np.cross(up, np.eye(3)[ahead])
    left /= np.linalg.norm(left)
    if up[2] < math.cos(NOTED_TILT_RAD):
        x, y, z = up.round(2) + 0.0
        notes.append(f"levelled by gravity: up is ({x:g}, {y:g}, {z:g}); took {'xyz'[ahead]} as forward")
    return GRAVITY_M_S2 / _GRAVITY_IN[units[0]], np.array([np.cross(left, up), left, up], float)
