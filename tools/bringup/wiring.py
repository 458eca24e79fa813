"""Finds a reversed motor or encoder, swapped axes and a wrong current sign.

The wire shows only whether an axis's reading follows its effort. Which of motor and encoder is reversed,
and whether both are, takes an eye, or a stop that the joint can leave only one way.
"""

import itertools
from dataclasses import replace

import numpy as np

from ...config.rig import Rig
from ...rt_loop.faults import Cause
from .findings import Finding, judge
from .pulses import GROWTH, JOINT_TRAVEL, STUCK_SHARE, Pulse, Pulser, Response, inward, placed_at_rest
from .station import Stopped

MAX_STEPS, LIFTS = 12, 3
JOLT_SHARPNESS = 8.0
MIN_CURRENT_A = 0.1
_VIEWS = (("behind", "the front"), ("the right", "the left"), ("below", "above"))


def positive_way(rig: Rig, axis: int, sign: int = 1) -> str:
    """How an axis at rest looks when its angle rises or, with `sign` -1, falls."""
    if axis >= rig.joint_axes.stop:
        return "forwards" if sign > 0 else "backwards"
    # A joint turns anticlockwise for whoever its axis points at.
    pointing = placed_at_rest(rig)["rotation"][axis, :, 2]
    along = int(abs(pointing).argmax())
    sense = "anticlockwise" if sign * pointing[along] > 0 else "clockwise"
    return f"{sense}, seen from {_VIEWS[along][1]}"


class AxisTest:
    """Build it while unpowered: it may compile."""

    def __init__(self, pulser: Pulser, axis: int) -> None:
        self._pulser, self._rig, self.axis = pulser, pulser.rig, axis
        self.name = self._rig.axis_name(axis)
        self.check = f"{self.name.removeprefix('the ')} wiring"
        self.steps: list[Response] = []
        """The responses in which this axis clearly moved."""
        self.timed = self.steps
        """Those that show best when it began to."""
        self._inward = inward(self._rig, axis)
        self._ways = {sign: positive_way(self._rig, axis, sign) for sign in (1, -1)}
        self._sign = self._pushed = 1
        self._from_rad = 0.0

    def run(self) -> Finding:
        pulser = self._pulser
        self._from_rad = pulser.position_rad[self.axis]
        self._sign = sign = self._inward or -self._sag_way() or self._roomier_way()
        pulser.station.operator.say(f"Watch {self.name}.")
        try:
            first = self._first_step(sign) or self._first_step(-sign)
        except Stopped as stopped:
            if stopped.fault.cause in (Cause.ENCODER_FROZEN, Cause.HEAD_MOTOR_STUCK):
                return self._stuck()
            if self._inward * self._offset_rad() > -pulser.travel(self.axis).step_rad:
                raise
            # It can only have left its stop, and yet it reads beyond it.
            return self._reversed(motor=self._pushed * sign < 0, encoder=True)
        if first is None:
            return self._stuck()
        if (motor := self._idle_motor(first)) is not None:
            remedy = "Check its cables and its encoder, and that nothing blocks it."
            return self._fail(f"motor {motor + 1} does not turn with it", remedy)
        if (mover := pulser.mover(first)) != self.axis:
            return self._fail(f"effort on it moved {self._rig.axis_name(mover)}", self._swap_remedy())
        follows = first.moved_rad[self.axis] * first.pulse.effort > 0
        if first.pulse.effort * sign < 0:
            if self._inward:
                return self._reversed(motor=True, encoder=follows)
            return self._fail("it moves one way only", f"Free it if it is blocked. {self._swap_remedy()}")
        if self._inward and not follows:
            return self._reversed(motor=False, encoder=True)
        self._walk_out(first)
        finding = self._passed("it lifts off its stop") if self._inward else self._ask_eye(follows)
        self._walk_back(1 if follows else -1)
        if self._is_wheel():
            self.timed = self._jolts(first.pulse)
        return finding

    def current_sign(self) -> Finding:
        """A pulse's current starts with the sign of its voltage. Boards differ on reverse duties."""
        check, agrees = f"{self.name.removeprefix('the ')} current", []
        for step in self.steps:
            current_a = step.records["current_a"][1:, self.axis]
            if (peak_a := abs(current_a).max()) >= MIN_CURRENT_A:
                agrees.append(current_a[np.argmax(abs(current_a) > peak_a / 2)] * step.pulse.effort > 0)
        if not agrees:
            remedy = "Check the current in the board's own tool: some read 0 at a small duty."
            return Finding(check, "warn", f"it read less than {MIN_CURRENT_A:g} A while moving", remedy)
        detail = f"it had the voltage's sign in {sum(agrees)} of {len(agrees)} pulses"
        remedy = 'Change devices.wheels.current_sign between "power" and "direction".'
        return judge(check, all(agrees), detail, remedy)

    def _first_step(self, sign: int) -> Response | None:
        """A pulse may also jolt loose a joint that its weight or a cable pulls, but not twice running."""
        pulser, self._pushed, was_odd = self._pulser, sign, False
        for response in pulser.steps(pulser.first_pulse(self.axis, sign)):
            is_against = response.moved_rad[self.axis] * sign < 0 and not self._inward
            is_odd = not self._is_wheel() and (is_against or pulser.mover(response) != self.axis)
            if pulser.is_step(response) and (was_odd or not is_odd):
                return response
            was_odd = is_odd and pulser.is_step(response)
        return None

    def _idle_motor(self, step: Response) -> int | None:
        """Of the motors that share this joint, one that is seized or whose encoder is frozen."""
        if self._is_wheel() or (coupling := self._pulser.station.loop.devices["joints"].coupling) is None:
            return None
        motors = np.flatnonzero(coupling[:, self.axis])
        turned_rad = np.ptp(
            step.records["position_rad"][:, self._rig.joint_axes] @ coupling[motors].T, axis=0
        )
        return int(motors[turned_rad.argmin()]) if turned_rad.min() < STUCK_SHARE * turned_rad.max() else None

    def _offset_rad(self) -> float:
        return self._pulser.position_rad[self.axis] - self._from_rad

    def _walk_out(self, first: Response) -> None:
        steps = itertools.chain([first], self._pulser.steps(first.pulse, must_last=not self._inward))
        for step in itertools.islice(steps, LIFTS if self._inward else MAX_STEPS):
            self._keep(step)
            if abs(self._offset_rad()) >= self._pulser.travel(self.axis).visible_rad:
                return

    def _walk_back(self, polarity: int) -> None:
        """Starts weaker than the way out, since gravity may now help."""
        pulser, out = self._pulser, self.steps[-1].pulse
        way = polarity * np.sign(out.effort)
        gentle: Pulse = pulser.first_pulse(self.axis, 1) if self._inward else out
        steps = pulser.steps(replace(gentle, effort=-np.sign(out.effort) * abs(gentle.effort) / GROWTH))
        for _ in range(4 * MAX_STEPS):
            left_rad = way * (pulser.position_rad[self.axis] - pulser.start_rad[self.axis])
            if left_rad < pulser.travel(self.axis).step_rad / 2:
                return
            if (step := next(steps, None)) is None:
                return
            if not self._inward:
                self._keep(step)

    def _jolts(self, step: Pulse) -> list[Response]:
        """Half the impulse of a step, in a shorter time, to and fro."""
        effort = min(JOLT_SHARPNESS * abs(step.effort), self._pulser.ceiling(self.axis))
        ticks = max(round(step.ticks * abs(step.effort) / effort / 2), 1)
        return [self._pulser.fire(Pulse(self.axis, way * effort, ticks)) for way in (1, -1, 1, -1)]

    def _keep(self, step: Response) -> None:
        if self._pulser.is_step(step) and self._pulser.mover(step) == self.axis:
            self.steps.append(step)

    def _ask_eye(self, follows: bool) -> Finding:
        station = self._pulser.station
        seen = self._ways[1 if self._offset_rad() > 0 else -1]
        station.prompt_rehearsal(f"By its encoder, {self.name} turned {seen}.")
        went_right = station.ask(f"Did {self.name} turn {self._ways[self._sign]}?")
        if went_right is None and follows:
            remedy = "On the robot, check again without --yes, and watch it."
            detail = "its reading follows its effort, but nobody said whether it turned the right way"
            return Finding(self.check, "warn", detail, remedy)
        if went_right is None:
            remedy = "Its motor or its encoder is reversed. To learn which, check again without --yes."
            return self._fail("its reading moves against its effort", remedy)
        if not went_right and station.ask(f"Was it {self.name} that turned?") is False:
            return self._fail("another axis turned in its place", self._swap_remedy())
        if went_right and follows:
            return self._passed(f"it turned {self._ways[self._sign]}")
        return self._reversed(motor=not went_right, encoder=went_right != follows)

    def _stuck(self) -> Finding:
        remedy = f"Check its cables, and that nothing blocks it. {self._swap_remedy()}"
        if self._inward:
            return self._fail("it does not lift off its stop", f"Its motor may be reversed. {remedy}")
        return self._fail("it does not move", remedy)

    def _passed(self, evidence: str) -> Finding:
        return Finding(self.check, "pass", f"its reading follows its effort, and {evidence}")

    def _fail(self, detail: str, remedy: str) -> Finding:
        return Finding(self.check, "fail", detail, remedy)

    def _reversed(self, motor: bool, encoder: bool) -> Finding:
        parts = [part for part, is_reversed in (("motor", motor), ("encoder", encoder)) if is_reversed]
        detail = (
            "its motor and encoder are both reversed" if motor and encoder else f"its {parts[0]} is reversed"
        )
        if self._is_wheel():
            side = ("right", "left")[self.axis - self._rig.wheel_axes.start]
            keys = " and ".join(f"devices.wheels.{side}.{part}_reversed" for part in parts)
            return self._fail(detail, f"Toggle {keys}.")
        if motor and encoder:
            key = "gear_ratios" if self._driver() == "wam" else "direction"
            return self._fail(detail, f"Change the sign of entry {self.axis + 1} of devices.joints.{key}.")
        return self._fail(detail, "Check its leads, and calibrate the motor again with its maker's tool.")

    def _swap_remedy(self) -> str:
        if self._is_wheel():
            return (
                "Put each motor and its encoder on one channel, and name it in devices.wheels.right_channel."
            )
        if self._driver() == "wam":
            return "Check devices.joints.gear_ratios: one reversed motor of a differential swaps its joints."
        return "Check the order of devices.joints.ids, and that each encoder goes with its own motor."

    def _sag_way(self) -> int:
        """Which way a joint had sagged before its test, which then takes it back. Otherwise 0."""
        sag_rad = self._from_rad - self._pulser.start_rad[self.axis]
        has_sagged = abs(sag_rad) > JOINT_TRAVEL.step_rad and not (self._is_wheel() or self._inward)
        return int(np.sign(sag_rad)) if has_sagged else 0

    def _roomier_way(self) -> int:
        mechanism, axis = self._rig.mechanism, self.axis
        if mechanism is None or self._is_wheel():
            return 1
        room_rad = mechanism.position_max_rad[axis] - mechanism.rest_rad[axis]
        return 1 if room_rad > self._pulser.travel(axis).bound_rad else -1

    def _is_wheel(self) -> bool:
        return self.axis >= self._rig.joint_axes.stop

    def _driver(self) -> str:
        return self._rig.devices.joints.driver if self._rig.devices.joints else ""
