"""The second safety layer: limits that are judged over seconds, from the tick records."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...config.rig import Rig
from ..faults import Cause
from ..tick import Mode, Part, Phase

# A reading must be bad for this long: a motor's inrush dips the supply, and a frame may be wrong.
CONFIRM_S = 1.0
WARM_MARGIN_C = 10.0
# No weight's variance should grow this far past its prior.
MAX_VARIANCE_RATIO = 1e3

Violation = tuple[Cause, str]
_Suspicion = tuple[Cause, int, float, str]


class SlowLimits:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._settings = rig, rig.daemon
        joints = rig.joint_axes.stop
        self._parts = [Part.GAZE if axis < joints else Part.DRIVE for axis in range(rig.axes)]
        sustained = [*(rig.mechanism.sustained_torque_nm if rig.mechanism else ())]
        sustained += [rig.chassis.sustained_current_a] * (rig.axes - joints) if rig.chassis else []
        self._sustained = np.array([limit or math.inf for limit in sustained])
        self._heat = np.zeros(rig.axes)
        """Filtered square of the load over its sustained limit."""
        self._bad_since_s: dict[tuple[Cause, int, float], float] = {}
        self._time_s: float | None = None
        self.warnings: list[str] = []

    def check(self, records: NDArray[Any]) -> list[Violation]:
        """Takes the next few ticks. A violation is returned for as long as it lasts and a motor is driven."""
        tick, now_s = records[-1], float(records["time_s"][-1])
        overloaded = self._warm_up(records, now_s)
        self.warnings = []
        suspicions = [s for axis in range(self._rig.axes) for s in self._suspect_axis(tick, axis, overloaded)]
        suspicions += [s for part in set(self._parts) for s in self._suspect_learner(tick, part)]
        self._bad_since_s = {s[:3]: self._bad_since_s.get(s[:3], now_s) for s in suspicions}
        return [(s[0], s[3]) for s in suspicions if now_s - self._bad_since_s[s[:3]] >= s[2]]

    def _warm_up(self, records: NDArray[Any], now_s: float) -> list[bool]:
        rig = self._rig
        loads = np.hstack([records["effort"][:, rig.joint_axes], records["current_a"][:, rig.wheel_axes]])
        square = np.nan_to_num(np.square(loads / self._sustained).mean(axis=0), posinf=0.0)
        elapsed_s = now_s - (now_s if self._time_s is None else self._time_s)
        self._time_s = now_s
        self._heat += (square - self._heat) * -math.expm1(-elapsed_s / self._settings.sustained_for_s)
        return ((self._heat > 1) & (square > 1)).tolist()

    def _suspect_axis(self, tick: Any, axis: int, overloaded: list[bool]) -> Iterator[_Suspicion]:
        """Yields cause, axis, how long it may last, and the detail."""
        settings, part, name = self._settings, self._parts[axis], self._rig.axis_name(axis)
        is_joint, mode = part == Part.GAZE, tick["mode"][part]
        temperature_c, supply_v = tick["temperature_c"][axis], tick["supply_v"][axis]
        low_v, high_v = settings.joints_supply_v if is_joint else settings.wheels_supply_v
        motors = "joints" if is_joint else "wheels"
        heat = f"{name} is at {temperature_c:.0f} °C; the limit is {settings.temperature_limit_c:g} °C"
        supply = f"the {motors} have {supply_v:.1f} V, outside {low_v:g} to {high_v:g} V"
        bad_supply = supply_v != 0 and not low_v <= supply_v <= high_v
        if temperature_c != 0 and temperature_c >= settings.temperature_limit_c - WARM_MARGIN_C:
            self.warnings.append(heat)
        if bad_supply and supply not in self.warnings:
            self.warnings.append(supply)
        if mode == Mode.OFF:
            return
        if temperature_c >= settings.temperature_limit_c:
            yield Cause.OVERHEATING, axis, CONFIRM_S, heat
        # A flat battery is a reason to park, so it must not end the parking.
        if bad_supply and mode == Mode.RUN:
            yield Cause.SUPPLY_VOLTAGE, axis, CONFIRM_S, supply
        if overloaded[axis]:
            load = f"{name} has long been above {self._sustained[axis]:g} {'N·m' if is_joint else 'A'}"
            if mode == Mode.HOLD:
                yield Cause.OVERHEATING, axis, settings.sustained_for_s, f"{load}, even while holding"
            else:
                yield Cause.SUSTAINED_EFFORT, axis, 0.0, load
        if mode == Mode.RUN and (tick["phase"][part] == Phase.TRACKING or not is_joint):
            error = abs(tick["reference"][axis] - tick["position_rad" if is_joint else "speed_rad_s"][axis])
            if error > (settings.joint_error_limit_rad if is_joint else settings.wheel_error_limit_rad_s):
                lag = f"{name} stays {error:.2f} {'rad' if is_joint else 'rad/s'} from its reference"
                yield Cause.TRACKING_ERROR, axis, settings.error_for_s, lag

    def _suspect_learner(self, tick: Any, part: Part) -> Iterator[_Suspicion]:
        name = part.name.lower()
        healthy = (
            math.isfinite(tick["learner_mse"][part]) and tick["learner_variance"][part] < MAX_VARIANCE_RATIO
        )
        if tick["fallback"][part]:
            self.warnings.append(f"plain feedback stands in for the {name} learner")
        elif not healthy and tick["mode"][part] == Mode.RUN:
            detail = f"the {name} learner has diverged and not handed over"
            yield Cause.LEARNER_UNHEALTHY, part, self._settings.error_for_s, detail
