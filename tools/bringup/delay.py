"""Measures how long after a command its effect shows in the samples."""

import numpy as np
from scipy.optimize import nnls

from ...config.rig import Rig
from ...rt_loop.joints.servo import LATER_THAN_STATED_S
from .findings import Finding, judge
from .pulses import Response

GRID_S, LONGEST_RISE_S = 0.0005, 0.15
# Only early motion is a parabola. A coarse encoder needs more of it.
FITTED_COUNTS, FITTED_RAD, FITTED_SHARE = 16, 0.005, 0.7
# An encoder on the edge of a count flickers.
MOVING_COUNTS = 1.5
# A drive takes a moment to build up its torque, which link_delay_ms leaves out.
DRIVE_LAG_S, TOLERANCE_S = 0.001, 0.006
_PLAY_NOTE = " Or leave it to `gazed tune`, since play in the gears also reads as delay here."


def onset_s(rig: Rig, response: Response) -> float:
    """From the write of a pulse to the start of its motion, by the samples' stated capture times."""
    axis, records = response.pulse.axis, response.records
    _, fresh = np.unique(records["captured_s"][:, axis], return_index=True)
    times_s = records["captured_s"][fresh, axis] - records["written_s"][1]
    moved_rad = records["position_rad"][fresh, axis] - records["position_rad"][0, axis]
    moved_rad *= np.sign(response.moved_rad[axis])
    count_rad = records["resolution_rad"][0, axis]
    if axis >= rig.joint_axes.stop:
        # Tyres and gears give way, so a wheel follows no simple curve. Its pulse is sharp instead.
        moving = int(np.argmax(moved_rad > MOVING_COUNTS * count_rad))
        return float(times_s[moving] - _sample_period_s(response))
    enough_rad = min(max(FITTED_COUNTS * count_rad, FITTED_RAD), FITTED_SHARE * moved_rad.max())
    end = int(np.argmax(moved_rad >= enough_rad)) + 1
    times_s, moved_rad, width_s = times_s[:end], moved_rad[:end], response.pulse.ticks * rig.loop.period_s

    def misfit(start_s: float) -> float:
        """The joint gains speed while it is pushed, and loses some afterwards."""
        pushed, released = (np.maximum(times_s - at_s, 0) / width_s for at_s in (start_s, start_s + width_s))
        shapes = np.column_stack([pushed**2 - released**2, -(released**2), np.ones(end), -np.ones(end)])
        return float(nnls(shapes, moved_rad)[1])

    return float(min(np.arange(times_s[-1] - LONGEST_RISE_S, times_s[-1], GRID_S), key=misfit))


def _sample_period_s(response: Response) -> float:
    return float(np.median(np.diff(np.unique(response.records["captured_s"][:, response.pulse.axis]))))


def check_delay(rig: Rig, axis: int, steps: list[Response]) -> Finding:
    is_joint = axis < rig.joint_axes.stop
    stated_ms = 1e3 * rig.link_delays_s()[axis]
    excess_s = max(float(np.median([onset_s(rig, step) for step in steps])), -stated_ms / 1e3)
    measured_ms = stated_ms + 1e3 * excess_s
    tolerance_s = max(TOLERANCE_S, _sample_period_s(steps[0]))
    suggested_ms = max(round(measured_ms - 1e3 * DRIVE_LAG_S), 0)
    key = f"devices.{'joints' if is_joint else 'wheels'}.link_delay_ms"
    is_tolerated = is_joint and abs(excess_s - DRIVE_LAG_S) <= LATER_THAN_STATED_S
    return judge(
        f"{rig.axis_name(axis).removeprefix('the ')} delay",
        abs(excess_s - DRIVE_LAG_S) <= tolerance_s,
        f"{measured_ms:.0f} ms from command to sample; link_delay_ms says {stated_ms:g}",
        f"Set {key} to {suggested_ms} for this axis." + (_PLAY_NOTE if is_tolerated else ""),
        "warn" if is_tolerated else "fail",
        delay_ms=round(measured_ms, 1),
        stated_ms=stated_ms,
    )
