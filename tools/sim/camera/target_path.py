"""The path of a simulated target: read from a file, or a drawn walk."""

import re
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from ....rt_loop.compiler import Floats
from ...table_file import Table
from ..pantilt.motion import there_and_back_s

NEAREST_M, FARTHEST_M, FASTEST_M_S, SHORTEST_S = 0.7, 1e4, 200.0, 0.1
WALK_M_S, WALK_S, WALK_DISTANCE_M, STEPS_HZ = 1.4, 5.0, 5.0, 1.9
_HEADING = re.compile(r"\s*(time|timestamp|t|x|y|z)[\s_]*[(\[]?\s*(\w*)\s*[)\]]?\s*", re.IGNORECASE)
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_METRES = {"": 1.0, "m": 1.0, "cm": 1e-2, "mm": 1e-3}


class TargetPath:
    """Plays forwards, then backwards, and so on, as a recorded motion does."""

    def __init__(self, times_s: Floats, positions_m: Floats) -> None:
        self._length_s, self._spline = float(np.ptp(times_s)), CubicSpline(times_s - times_s[0], positions_m)
        self.distances_m = np.linalg.norm(positions_m, axis=1)

    def at(self, times_s: Floats) -> Floats:
        """It waits at its start until time 0."""
        return self._spline(there_and_back_s(np.maximum(times_s, 0.0), self._length_s))


def drawn_walk(seed: int, towards_m: Floats) -> TargetPath:
    """Someone passes 5 m away, across the line to `towards_m`, weaving and bobbing."""
    random, t = np.random.default_rng([seed, *b"walk"]), np.linspace(0, WALK_S, 151)
    weave, sway, bob = (
        np.sin(2 * np.pi * (hz * t + random.random())) for hz in (0.2, STEPS_HZ / 2, STEPS_HZ)
    )
    across_m = WALK_M_S * (t - WALK_S / 2) + 0.1 * weave + 0.01 * bob
    place = (WALK_DISTANCE_M + 0.03 * sway + 1j * across_m) * np.exp(
        1j * np.arctan2(towards_m[1], towards_m[0])
    )
    return TargetPath(t, np.column_stack([place.real, place.imag, 1.0 + 0.015 * bob]))


def read_path(path: Path) -> TargetPath:
    table = Table(path, _HEADING.fullmatch)
    columns, scales = _columns(table)
    lines, values = table.read(columns)
    values = values * scales
    if len(values) < 2 or np.ptp(values[:, 0]) < SHORTEST_S:
        raise table.error(f"give at least two rows, over {SHORTEST_S:g} s or more")
    if values[0, 0] > values[-1, 0]:
        lines, values = lines[::-1], values[::-1]
    steps, distances_m = np.diff(values, axis=0), np.linalg.norm(values[1:, 1:], axis=1)
    is_near = np.minimum(distances_m, np.linalg.norm(values[0, 1:])) < NEAREST_M
    for is_wrong, reason in (
        (steps[:, 0] <= 0, "time does not increase. Keep one target's rows, sorted by time"),
        (
            is_near | (distances_m > FARTHEST_M),
            f"the target must stay {NEAREST_M:g} to {FARTHEST_M:g} m away",
        ),
        (
            np.linalg.norm(steps[:, 1:], axis=1) > FASTEST_M_S * steps[:, 0],
            f"the target moves at over {FASTEST_M_S:g} m/s. Name other units in the header, as in x (mm)",
        ),
    ):
        if is_wrong.any():
            raise table.error(f"line {lines[is_wrong.argmax() + 1]}: {reason}")
    return TargetPath(values[:, 0], values[:, 1:])


def _columns(table: Table) -> tuple[list[int], list[float]]:
    if not table.has_header and len(table.numeric_columns) == 4:
        return table.numeric_columns, [1.0] * 4
    matches = [(at, match) for at, each in enumerate(table.headings) if (match := _HEADING.fullmatch(each))]
    columns, scales = [], []
    for name, units in (("time", _SECONDS), ("x", _METRES), ("y", _METRES), ("z", _METRES)):
        found = [
            (at, m[2].lower()) for at, m in matches if m[1][0].lower() == name[0] and m[2].lower() in units
        ]
        if len(found) != 1:
            raise table.error(f"it must have one column named {name}. Give time,x,y,z in seconds and metres")
        columns.append(found[0][0])
        scales.append(units[found[0][1]])
    return columns, scales
