"""Runs the checks before any controller sees a sample, and clamps each command after."""

import math
from collections.abc import Iterator

from ...config.rig import Rig
from ..bounds import bounds_of, take_out_motor
from ..compiler import Boxed, Floats, bind, kernel
from ..faults import Cause
from ..state import Box
from ..tick import Mode, Part
from . import checks
from .checks import EFFORT_FILTER_S, FINDINGS, NO_HOLD, NO_NUMBER, Axis, find


class Limits:
    """`inspect` and `limit` say whether there are `findings`. Joints that have a zero may not jump."""

    def __init__(self, rig: Rig, ticks: Boxed, coupling: Floats | None = None) -> None:
        self._rig, self._ticks, self._axes = rig, ticks, Axis.new(rig.axes)
        self._axes["bounds"], self.bounds = bounds_of(rig, coupling), self._axes["bounds"]
        self.inspect, self.limit = bind(_inspect, self._axes, ticks), bind(_limit, self._axes, ticks)

    def take_new_zero(self) -> None:
        """A driver that has put its joints at rest must carry on from there. Another's may jump once."""
        joints = self._axes[self._rig.joint_axes]
        joints["good"]["rad"] = joints["earlier"]["rad"] = self._ticks["position_rad"][0, : len(joints)]
        joints["has_zero"] = (joints["good"]["rad"] == joints["bounds"]["rest_rad"]).all()

    def findings(self) -> Iterator[tuple[Cause, str, Part]]:
        """Takes each out, with the axis, what was measured and the bound in words."""
        for i in self._axes["found"].nonzero()[0].tolist():
            axis = self._axes[i]
            found, axis.found, part = int(axis.found), 0, Part(axis.bounds.part)
            words = {"axis": self._rig.axis_name(i), "part": part.name.lower()}
            words |= {"load": ("N·m", "A")[part], "error": ("rad", "rad/s")[part]}
            for k, (cause, text) in enumerate(FINDINGS):
                if found >> k & 1:
                    yield cause, text.format(x=axis.measured[k], b=axis.bound[k], **words), part


@kernel
def _inspect(axes: Box[Axis], ticks: Boxed, has_zero: bool) -> bool:
    tick = ticks[0]
    tick.has_rung *= tick.mode[Part.GAZE.value] != Mode.RUN
    for i in range(len(axes)):
        axis, bounds = axes[i], axes[i].bounds
        mode, is_joint, step_s = tick.mode[bounds.part], bounds.part == Part.GAZE, tick.time_s - axis.now_s
        for k in range(len(axis.since_s)):
            axis.since_s[k] = axis.since_s[k] if axis.seen >> k & 1 else tick.time_s
        axis.now_s, axis.seen = tick.time_s, 0
        if mode == Mode.OFF:
            axis.off_at_s, axis.is_let_go, axis.stall_s = tick.time_s, False, 0.0
        elif step_s > 2 * bounds.period_s:
            axis.stall_s, axis.stalled_at_s = max(axis.stall_s, step_s), tick.time_s
        elif tick.time_s - axis.stalled_at_s > bounds.delay_s + bounds.stale_after_s:
            axis.stall_s = 0.0
        checks.screen_sample(axis, bounds, tick, i, has_zero and is_joint)
        checks.check_motion(axis, bounds, tick, i, mode)
        load = tick.load_nm[i] if bounds.takes_speeds else tick.effort[i] if is_joint else tick.current_a[i]
        axis.heat -= (load * load - axis.heat) * math.expm1(-step_s / bounds.sustained_for_s)
        axis.mean_effort -= (load - axis.mean_effort) * math.expm1(-step_s / EFFORT_FILTER_S)
        if mode != Mode.OFF:
            checks.check_slow_limits(axis, bounds, tick, i, load)
        if mode != Mode.OFF and is_joint:
            checks.check_joint(axis, bounds, tick, i, min(step_s, 2 * bounds.period_s))
        elif mode != Mode.OFF:
            checks.check_wheel(axis, bounds, tick, i, min(step_s, 2 * bounds.period_s))
    for i in range(len(axes)):
        checks.check_encoder(axes, tick, i)  # A wheel has no such bound.
    return axes["found"].any()


@kernel
def _limit(axes: Box[Axis], ticks: Boxed) -> bool:
    tick = ticks[0]
    for i in range(len(axes)):
        mode, step, last = tick.mode[axes[i].bounds.part], axes[i].bounds.effort_step, tick.effort[i]
        if mode == Mode.OFF:
            tick.effort[i] = 0.0
        elif math.isfinite(tick.command[i]):
            tick.effort[i] = min(max(tick.command[i], last - step), last + step)
        else:  # The last effort stands for one tick, until the hold takes over.
            find(axes[i], NO_HOLD if mode == Mode.HOLD else NO_NUMBER, 0.0, 0.0, 0.0)
    for i in range(len(axes)):
        if axes[i].is_let_go:
            take_out_motor(axes[i].bounds, tick.effort)
    for i in range(len(axes)):
        tick.effort[i] = min(max(tick.effort[i], -axes[i].bounds.command), axes[i].bounds.command)
    return axes["found"].any()
