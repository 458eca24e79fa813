"""The state machine. It alone decides what is powered, and what each controller is asked to do."""

from collections.abc import Callable, Mapping

from ...config.errors import Refusal
from ...config.rig import Rig
from ..bounds import temperature_limits_c
from ..compiler import Boxed
from ..device import Device, Link, require_zeroable, unready
from ..faults import Cause
from ..tick import ROLES, Mode, Part, Phase, State
from .causes import CAUSES, Fault, Stop
from .transitions import ARMING, LOCKED, NEXT, OFF, OUTPUTS, PARKING, WAITING, WORKING

ROLLING_AFTER_S = 3.0  # Wheels that have not come to rest in this long would roll if they were cut.
STOP_TICKS = 5  # Stop commands are not acknowledged, so several go out before the loop ends.


class Supervisor:
    def __init__(
        self, rig: Rig, devices: Mapping[str, Device], ticks: Boxed, on_fault: Callable[[Fault], None]
    ) -> None:
        self._rig, self._devices, self._ticks, self._on_fault = rig, devices, ticks, on_fault
        self._motors = {part: devices[role] for part, role in ROLES.items() if role in devices}
        self._modes, self._phases = ticks["mode"][0].data, ticks["phase"][0].data
        self.activity, self._since_s, self._now_s, self._ticks_off = OFF, 0.0, 0.0, 0
        self._arm_when_ready, self.on_new_zero = False, lambda: None
        self.parts: set[Part] = set()  # Those that were asked to take power,
        self._driving: set[Part] = set()  # and those that have.
        self.faults: list[Fault] = []  # Latched, first cause first.
        self.was_cut = False  # A fault has cut a part since the last `arm`.
        self.exiting = False  # The loop ends once nothing is powered.
        self.arming_ban: str | None = None  # Why this process must never arm.

    @property
    def state(self) -> State:
        return State.FAULT if self.faults else OUTPUTS[self.activity][0]

    @property
    def powered(self) -> bool:
        return bool(self.parts)

    @property
    def finished(self) -> bool:
        return self.exiting and self._ticks_off >= STOP_TICKS

    def arm(self, when_ready: bool = False) -> None:
        """With `when_ready`, waits for the devices first; any stop meanwhile cancels it."""
        self.require_no_fault()
        if self.arming_ban or self.state == State.STOPPING or (self.exiting and not self.parts):
            raise Refusal(self.arming_ban or "The robot is stopping. Wait until it is disarmed.")
        if (self.activity, "arm") not in NEXT:
            return
        if (obstacle := self.obstacle()) and not when_ready:
            raise Refusal(obstacle)
        self._arm_when_ready = bool(obstacle)
        if not obstacle:
            for part in self._motors.keys() - self.parts:
                self._motors[part].power_on()
            self.parts, self.exiting, self.was_cut = set(self._motors), False, False
            self.handle("arm")

    def obstacle(self) -> str | None:
        """What keeps the devices from being armed now."""
        heat_c = self._ticks["temperature_c"][0]
        for axis in (heat_c[: self._rig.axes] >= temperature_limits_c(self._rig)).nonzero()[0]:
            return f"At {heat_c[axis]:.0f} °C, {self._rig.axis_name(axis)} is too hot. Let it cool."
        return unready(self._devices)

    def disarm(self) -> None:
        if self.parts:
            self.require_no_fault("The robot is holding; `gazed estop --cut` drops it. ")
        self.handle("disarm")

    def estop(self, cut: bool = False) -> None:
        # The operator has the last word over a shutdown that would park.
        self.exiting &= cut or self.activity in (OFF, LOCKED)
        self.trip(Cause.ESTOP_CUT if cut else Cause.ESTOP, "the operator's emergency stop")

    def reset(self) -> None:
        """Clearing a fault neither moves nor drops what is held."""
        if Part.GAZE in self.parts and any(f.cause == Cause.HEAD_MOTOR_STUCK for f in self.faults):
            raise Refusal("A motor is switched off. Support the mechanism and run `gazed estop --cut` first.")
        self.faults = []
        self.handle("reset")

    def home(self) -> None:
        require_zeroable(self._motors.get(Part.GAZE), Part.GAZE in self.parts).home()
        self.on_new_zero()

    def shut_down(self) -> None:
        self.exiting = True
        self.handle("shutdown")

    def trip(self, cause: Cause, detail: str, part: Part | None = None) -> None:
        """`part` is the one that has failed. With None, a cause that cuts its part cuts both."""
        if all(fault.cause != cause for fault in self.faults):
            self.faults.append(Fault(cause, detail, self._now_s))
            self._on_fault(self.faults[-1])
        if (stop := CAUSES[cause][0]) in (Stop.CUT, Stop.CUT_ALL):
            failed = self.parts & {part} if stop == Stop.CUT and part is not None else set(self.parts)
            self.was_cut |= bool(failed)
            self._cut(failed)
        self.handle("locking fault" if stop == Stop.LOCK else "fault")

    def handle(self, event: str) -> None:
        self._arm_when_ready &= event in ("daemon late", "daemon back", "reset")
        if after := NEXT.get((self.activity, event)):
            self.activity, self._since_s = after, self._now_s
        if self.activity != ARMING:  # What is on its way to power is called off; by a fault, homing too.
            self._cut((set(self._motors) if "fault" in event else self.parts) - self._driving)
        if not self.parts:
            self.activity = NEXT.get((self.activity, "unpowered"), self.activity)

    def update(self, now_s: float) -> None:
        """Once a tick, after the devices were read."""
        self._now_s = now_s
        for part, device in self._motors.items():
            if device.link == Link.POWERED and part in self.parts:
                self._driving.add(part)
            elif part in self._driving:
                self.trip(Cause.POWER_LOST, f"devices.{ROLES[part]} lost its power: {device.note}", part)
        if self.activity != WORKING:
            self._advance(now_s - self._since_s)
        self.post_modes()

    def post_modes(self) -> None:
        """Only before the controllers run, so that a tick's record holds the modes that they saw."""
        for part, mode in enumerate(OUTPUTS[self.activity][1]):
            self._modes[part] = mode if part in self._driving else Mode.OFF

    def require_no_fault(self, advice: str = "") -> None:
        if self.faults:
            cause, detail = self.faults[0].cause.name.lower(), self.faults[0].detail
            raise Refusal(f"A fault is latched ({cause}: {detail}). {advice}Run `gazed reset` first.")

    def _advance(self, elapsed_s: float) -> None:
        modes, joints = OUTPUTS[self.activity][1], self._motors.get(Part.GAZE)
        parking = {part for part in self.parts if self._modes[part] == modes[part] == Mode.PARK}
        self._cut({part for part in parking if self._phases[part] == Phase.RESTING})
        self._ticks_off = 0 if self.parts else self._ticks_off + 1
        if self._arm_when_ready:
            if self._rig.simulated and joints and joints.link == Link.READY and not joints.zeroed:
                self.home()
            self.arm(when_ready=True)
        elif not self.parts:
            self.handle("unpowered")
        elif self.activity == ARMING and self._driving == self.parts:
            self.handle("powered")
        elif self.activity == ARMING and elapsed_s > self._rig.loop.arming_timeout_s:
            part = min(self.parts - self._driving)
            self.trip(Cause.ARMING_TIMEOUT, f"devices.{ROLES[part]} has no power: {self._motors[part].note}")
        elif self.activity == WAITING and elapsed_s > self._rig.loop.park_after_s:
            self.handle("waited")
        elif self.activity == PARKING and self.parts == {Part.DRIVE} and elapsed_s > ROLLING_AFTER_S:
            self.handle("wheels would roll")

    def _cut(self, parts: set[Part]) -> None:
        self.parts, self._driving = self.parts - parts, self._driving - parts
        for part in parts:
            self._motors[part].power_off()
