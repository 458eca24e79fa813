"""Measures how long after a command its effect shows in the samples."""

import numpy as np

from ...config.base import MAX_DELAY_MS
from ...config.rig import Rig
from .findings import Finding, judge
from .pulses import Response

GRID_S = 0.0005
# Early motion is a parabola, until viscous friction and back EMF bend it. A coarse encoder needs more of it.
FITTED_COUNTS, FITTED_RAD, FITTED_SHARE = 16, 0.005, 0.7
# A drive takes a few milliseconds to build up its torque, which link_delay_ms leaves out.
DRIVE_LAG_S, TOLERANCE_S = 0.002, 0.005


def onset_s(response: Response, period_s: float) -> float:
    """From the write of a pulse to the start of its motion, by the samples' stated capture times."""
    axis, records = response.pulse.axis, response.records
    _, fresh = np.unique(records["captured_s"][:, axis], return_index=True)
    times_s = records["captured_s"][fresh, axis] - records["written_s"][1]
    moved_rad = records["position_rad"][fresh, axis] - records["position_rad"][0, axis]
    moved_rad *= np.sign(response.moved_rad[axis])
    enough_rad = max(FITTED_COUNTS * records["resolution_rad"][0, axis], FITTED_RAD)
    end = int(np.argmax(moved_rad >= min(enough_rad, FITTED_SHARE * moved_rad.max()))) + 1
    times_s, moved_rad = times_s[:end], moved_rad[:end]
    width_s = response.pulse.ticks * period_s

    def misfit(start_s: float) -> float:
        pushed, released = (np.maximum(times_s - at_s, 0) ** 2 for at_s in (start_s, start_s + width_s))
        shapes = np.column_stack([np.ones(end), pushed / width_s**2, released / width_s**2])
        weights = np.linalg.lstsq(shapes, moved_rad, rcond=None)[0]
        # While it is pushed, the axis gains speed; afterwards it does not.
        if weights[2] > -weights[1] or weights[1] <= 0:
            shapes = np.column_stack([shapes[:, 0], shapes[:, 1] - shapes[:, 2]])
            weights = np.linalg.lstsq(shapes, moved_rad, rcond=None)[0]
        return float(np.sum((shapes @ weights - moved_rad) ** 2))

    return float(
        min(np.arange(max(times_s[0], times_s[-1] - MAX_DELAY_MS / 1e3), times_s[-1], GRID_S), key=misfit)
    )


def check_delay(rig: Rig, axis: int, steps: list[Response]) -> Finding:
    is_joint = axis < rig.joint_axes.stop
    stated_ms = 1e3 * rig.link_delays_s()[axis]
    excess_s = float(np.median([onset_s(step, rig.loop.period_s) for step in steps]))
    measured_ms = max(stated_ms + 1e3 * excess_s, 0.0)
    sampled_s = np.unique(steps[0].records["captured_s"][:, axis])
    tolerance_s = max(TOLERANCE_S, float(np.median(np.diff(sampled_s))))
    suggested_ms = max(round(measured_ms - 1e3 * DRIVE_LAG_S), 0)
    key = f"devices.{'joints' if is_joint else 'wheels'}.link_delay_ms"
    return judge(
        f"{rig.axis_name(axis).removeprefix('the ')} delay",
        abs(excess_s - DRIVE_LAG_S) <= tolerance_s,
        f"{measured_ms:.0f} ms from command to sample; link_delay_ms says {stated_ms:g}",
        f"Set {key} to {suggested_ms} for this axis.",
        delay_ms=round(measured_ms, 1),
        stated_ms=stated_ms,
    )
