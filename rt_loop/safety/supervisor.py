"""The state machine. It alone decides what is powered, and what each controller is asked to do."""

import math
from collections.abc import Callable, Mapping
from enum import IntEnum, auto

from ...config.errors import Refusal
from ...config.rig import Rig
from ..compiler import Boxed
from ..device import Device, Link
from ..faults import CUTS_POWER, Cause, Fault
from ..tick import Mode, Part, Phase, State

ROLES = {Part.GAZE: "joints", Part.DRIVE: "wheels"}
WHEEL_BRAKING_S = 0.25
# With the daemon's silence, this stays within the 300 ms after which the wheels must be undriven.
ORPHAN_WHEEL_BRAKING_S = 0.1
# Stop commands are not acknowledged, so several go out before the loop ends.
STOP_TICKS = 5


class _Intent(IntEnum):
    OFF = auto()
    ARM = auto()
    RUN = auto()
    HOLD = auto()
    PARK = auto()


class Supervisor:
    """Born disarmed. A fault latches with its first cause, and only `reset` then `arm` start work again."""

    def __init__(
        self, rig: Rig, devices: Mapping[str, Device], ticks: Boxed, on_fault: Callable[[Fault], None]
    ) -> None:
        self._rig, self._devices, self._on_fault = rig, devices, on_fault
        self._motors = {part: devices[role] for part, role in ROLES.items() if role in devices}
        self._modes = [Mode.OFF] * len(Part)
        self._posted_modes, self._phases = ticks["mode"][0].data, ticks["phase"][0].data
        self._wanted: set[Part] = set()
        self._intent, self._since_s, self._now_s = _Intent.OFF, 0.0, 0.0
        self._arm_when_ready = False
        self._exiting = self._may_park = self._orphaned = False
        self._ticks_off = 0
        self.on_new_zero: Callable[[], None] = lambda: None
        self.has_zero = False
        """The joints' positions are true angles. Not kept up while running."""
        self.faults: list[Fault] = []
        """Latched, first cause first."""
        self.arming_ban: str | None = None
        """Why this process must never arm, such as a lack of real-time priority."""

    @property
    def state(self) -> State:
        if self.faults:
            return State.FAULT
        return _STATES[self._intent]

    @property
    def powered(self) -> bool:
        return bool(self._wanted)

    @property
    def exiting(self) -> bool:
        return self._exiting

    @property
    def finished(self) -> bool:
        """A shutdown has run its course and nothing is driven."""
        return self._exiting and self._ticks_off >= STOP_TICKS

    def arm(self, when_ready: bool = False) -> None:
        """With `when_ready`, waits for the devices first; a fault or `disarm` meanwhile cancels it."""
        self.require_no_fault()
        if self.arming_ban:
            raise Refusal(self.arming_ban)
        if self._exiting or self._intent == _Intent.PARK:
            raise Refusal("The robot is stopping. Wait until it is disarmed.")
        if self._intent in (_Intent.ARM, _Intent.RUN):
            return
        if obstacle := self.obstacle():
            if not when_ready:
                raise Refusal(obstacle)
            self._arm_when_ready = True
            return
        for part, device in self._motors.items():
            if part not in self._wanted:
                self._wanted.add(part)
                device.power_on()
        self._intend(_Intent.ARM)

    def obstacle(self) -> str | None:
        """What keeps the devices from being armed now."""
        for role, device in self._devices.items():
            if role != "camera" and device.link == Link.CONNECTING:
                return f"devices.{role} is not ready: {device.note}"
            if not device.zeroed:
                return f"devices.{role} has no zero. Put the robot in its rest pose and run `gazed home`."
        return None

    def disarm(self) -> None:
        if self._wanted:
            self.require_no_fault("The robot is holding; `gazed estop --cut` drops it. ")
        self._intend(_Intent.PARK if self._wanted else _Intent.OFF)

    def estop(self, cut: bool = False) -> None:
        # The operator has the last word over a shutdown that would park.
        self._exiting = self._exiting and (cut or not self._wanted)
        self.trip(Cause.ESTOP_CUT if cut else Cause.ESTOP, "the operator's emergency stop")

    def reset(self) -> None:
        """A held mechanism goes on holding: clearing a fault neither moves nor drops it."""
        if self._exiting:
            raise Refusal("The daemon is stopping.")
        if self._is_lame():
            raise Refusal("A motor has been let go. Support the mechanism and run `gazed estop --cut` first.")
        self.faults = []

    def home(self) -> None:
        joints = self._motors.get(Part.GAZE)
        if joints is None:
            raise Refusal("This rig needs no zeroing.")
        if self._wanted:
            raise Refusal("The motors are powered. Run `gazed disarm` first.")
        if joints.link != Link.READY:
            raise Refusal(f"devices.joints is not ready: {joints.note}")
        joints.home()
        self.on_new_zero()

    def shut_down(self) -> None:
        """Parks, then finishes. What a fault holds stays still for a while first."""
        if not self._exiting:
            self._exiting = self._may_park = True
            self._intend(_Intent.HOLD if self.faults else _Intent.PARK)

    def lose_daemon(self, detail: str) -> None:
        if not self._orphaned:
            self._orphaned = True
            self.trip(Cause.DAEMON_LOST, detail)
            self._exiting = self._may_park = True

    def trip(self, cause: Cause, detail: str) -> None:
        is_new = all(fault.cause != cause for fault in self.faults)
        if is_new:
            self.faults.append(Fault(cause, detail, self._now_s))
            self._on_fault(self.faults[-1])
        if cause in CUTS_POWER:
            for part in self._motors:
                self._cut(part)
        if self._intent == _Intent.PARK:
            self._may_park = False
        if self._intent != _Intent.HOLD:
            self._intend(_Intent.HOLD)
        self._apply()

    def update(self, now_s: float) -> None:
        """Once a tick, after the devices were read."""
        self._now_s = now_s
        for part, device in self._motors.items():
            if device.link != Link.POWERED and self._modes[part]:
                self.trip(Cause.POWER_LOST, f"devices.{ROLES[part]} lost its drive: {device.note}")
        if self._intent == _Intent.RUN:
            return
        if joints := self._motors.get(Part.GAZE):
            self.has_zero = joints.zeroed and joints.link != Link.CONNECTING
        if self._arm_when_ready:
            self._try_arming()
        if self._intent == _Intent.ARM:
            self._await_power()
        elif self._intent != _Intent.OFF:
            self._carry_out_stop()
        if self._orphaned and not self._wanted:
            self._exiting = True
        self._ticks_off = 0 if self._wanted else self._ticks_off + 1
        self._apply()
        self.post_modes()

    def post_modes(self) -> None:
        """Only before the controllers run, so that a tick's record holds the modes that they saw."""
        for part in self._motors:
            self._posted_modes[part] = self._modes[part]

    def _try_arming(self) -> None:
        joints = self._motors.get(Part.GAZE)
        if self._rig.simulated and joints and joints.link == Link.READY and not joints.zeroed:
            joints.home()
        self.arm(when_ready=True)

    def _await_power(self) -> None:
        waiting = [part for part, device in self._motors.items() if device.link != Link.POWERED]
        if not waiting:
            self._intend(_Intent.RUN)
        elif self._now_s - self._since_s > self._rig.loop.arming_timeout_s:
            note = self._motors[waiting[0]].note
            self.trip(Cause.ARMING_TIMEOUT, f"devices.{ROLES[waiting[0]]} took no power: {note}")

    def _carry_out_stop(self) -> None:
        elapsed_s = self._now_s - self._since_s
        braking_s = ORPHAN_WHEEL_BRAKING_S if self._orphaned else WHEEL_BRAKING_S
        allowed_s = {Part.GAZE: math.inf, Part.DRIVE: braking_s}
        for part in list(self._wanted):
            answered = self._posted_modes[part] >= Mode.HOLD and self._phases[part] == Phase.RESTING
            if answered or self._modes[part] == Mode.OFF or elapsed_s > allowed_s[part]:
                self._cut(part)
        if self._exiting and self._intent == _Intent.HOLD and elapsed_s > self._rig.loop.park_after_s:
            if self._may_park and not self._is_lame():
                self._intend(_Intent.PARK)
            else:
                for part in self._motors:
                    self._cut(part)
        if not self._wanted:
            self._intend(_Intent.OFF)

    def _apply(self) -> None:
        for part, device in self._motors.items():
            mode = _MODES[self._intent] if part in self._wanted and device.link == Link.POWERED else Mode.OFF
            self._modes[part] = mode

    def _cut(self, part: Part) -> None:
        self._wanted.discard(part)
        self._modes[part] = Mode.OFF
        self._motors[part].power_off()

    def _intend(self, intent: _Intent) -> None:
        self._arm_when_ready = False
        if intent != self._intent or self._exiting:
            self._intent, self._since_s = intent, self._now_s

    def _is_lame(self) -> bool:
        """Held without one of its motors, it can neither work nor park."""
        return Part.GAZE in self._wanted and any(f.cause == Cause.HEAD_MOTOR_STUCK for f in self.faults)

    def require_no_fault(self, advice: str = "") -> None:
        if self.faults:
            first = self.faults[0]
            cause = first.cause.name.lower()
            raise Refusal(f"A fault is latched ({cause}: {first.detail}). {advice}Run `gazed reset` first.")


# A mechanism that is still held after `reset` counts as disarmed: it takes no goal and does not move.
_STATES = {
    _Intent.OFF: State.DISARMED,
    _Intent.ARM: State.ARMING,
    _Intent.RUN: State.ARMED,
    _Intent.HOLD: State.DISARMED,
    _Intent.PARK: State.STOPPING,
}
_MODES = {
    _Intent.OFF: Mode.OFF,
    _Intent.ARM: Mode.HOLD,
    _Intent.RUN: Mode.RUN,
    _Intent.HOLD: Mode.HOLD,
    _Intent.PARK: Mode.PARK,
}
