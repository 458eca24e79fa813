"""The tick, and the schedule that it runs on."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from ..config.errors import Refusal
from ..config.rig import Rig
from .bounds import set_live_bounds
from .clock import Clock
from .device import Device, Link
from .faults import Cause, DeviceError
from .goals import Goal
from .pilot import Pilot
from .safety.causes import Fault
from .safety.limits import Limits
from .safety.supervisor import Supervisor
from .tick import ROLES, Mode, Part, State
from .timing import TickTiming

MAX_UNREPORTED_FAULTS = 256
_MISCOUNTS = (Cause.ENCODER_JUMP, Cause.ENCODER_FROZEN, Cause.HEAD_MOTOR_STUCK)
_PARTS = {role: part for part, role in ROLES.items()}


class Loop:
    """Commands go to `supervisor`, `pursue` and `pilot.configure`, between two ticks."""

    def __init__(self, rig: Rig, pilot: Pilot, devices: Mapping[str, Device], clock: Clock) -> None:
        self.pilot, self.devices, self.clock = pilot, devices, clock
        self.ticks = ticks = pilot.ticks
        self.new_faults: deque[Fault] = deque(maxlen=MAX_UNREPORTED_FAULTS)
        """Each fault as it latched, for whoever reports them to take out."""
        self.supervisor = Supervisor(rig, devices, ticks, self.new_faults.append)
        self._timing = TickTiming(ticks)
        self.tick_count = self.missed_ticks = 0
        self._rig, self._period_s = rig, rig.loop.period_s
        self._overrun_s = rig.loop.overrun_after_ms / 1e3
        self._limits = Limits(rig, ticks, devices["joints"].coupling if "joints" in devices else None)
        self.supervisor.on_new_zero = self._limits.take_new_zero
        pilot.on_error, self._joints = self._controller_failed, devices.get("joints")
        self._field: dict[str, Any] = {name: ticks[name].data for name in _SCALARS}
        efforts = {role: ticks["effort"][0, rig.axes_of(role)] for role in devices}
        self._outputs = [(role, device, efforts[role]) for role, device in devices.items()]
        self._imu_stale_s = rig.devices.imu.stale_after_ms / 1e3 if rig.devices.imu else 0.0
        self._index, self._start_s = 0, clock.now()

    def warm(self) -> None:
        """Compiles every kernel, or loads it from the cache."""
        self.pilot.warm()

    def pursue(self, goal: Goal) -> None:
        if self._rig.chassis and goal.part == Part.DRIVE and self.supervisor.state != State.ARMED:
            self.supervisor.require_no_fault()
            raise Refusal("The robot is not armed. Run `gazed arm` first.")
        self.pilot.pursue(goal)

    def run(self, take_commands: Callable[[], None], publish: Callable[[], None]) -> None:
        """Ticks until a shutdown has finished. However it ends, no device is left driven."""
        self._start_s = self.clock.now() - self._index * self._period_s
        try:
            while not self.supervisor.finished:
                self.step(take_commands, publish)
        finally:
            self.close()

    def close(self) -> None:
        for device in self.devices.values():
            device.close()

    def step(
        self, take_commands: Callable[[], None] | None = None, publish: Callable[[], None] | None = None
    ) -> None:
        """Waits for the next deadline and runs one tick. Missed ticks are skipped and counted."""
        clock, field = self.clock, self._field
        self._index += 1
        deadline_s = self._start_s + self._index * self._period_s
        clock.sleep_until(deadline_s)
        woke_s = clock.now()
        cpu_before_s = time.thread_time()
        late_s = woke_s - deadline_s
        if late_s >= self._period_s:
            self._skip(late_s)
        if take_commands:
            take_commands()
        if self.pilot.rig is not self._rig:
            self._rig = self.pilot.rig
            set_live_bounds(self._limits.bounds, self._rig)
        field["index"][0] = self._index
        self._tick(woke_s)
        self.tick_count += 1
        faults = self.supervisor.faults
        field["state"][0] = self.supervisor.state
        field["fault"][0] = faults[0].cause if faults else 0
        field["wake_latency_s"][0] = late_s
        field["cpu_s"][0] = time.thread_time() - cpu_before_s
        if publish:
            publish()
        self._timing.add(time.thread_time() - cpu_before_s)

    def statistics(self) -> dict[str, Any]:
        counts = {"ticks": self.tick_count, "missed_ticks": self.missed_ticks}
        return {"rate_hz": self._rig.loop.rate_hz} | counts | self._timing.summary()

    def _skip(self, late_s: float) -> None:
        missed = int(late_s / self._period_s)
        self._index += missed
        self.missed_ticks += missed
        self._field["missed_ticks"][0] = self.missed_ticks
        if late_s > self._overrun_s and self.supervisor.powered:
            late_ms, limit_ms = 1e3 * late_s, self._rig.loop.overrun_after_ms
            detail = f"the computer held the loop up for {late_ms:.0f} ms; the limit is {limit_ms:g}"
            self.supervisor.trip(Cause.OVERRUN, detail)

    def _tick(self, woke_s: float) -> None:
        now_s = self._read(woke_s)
        self.supervisor.update(now_s)
        if self._limits.inspect(self._has_zero()):
            self._take_findings()
            self.supervisor.post_modes()
        self._guarded(self.pilot.control)
        if self._limits.limit():
            self._take_findings()
        self._write(now_s)
        self._guarded(self.pilot.learn)

    def _read(self, woke_s: float) -> float:
        for role, device in self.devices.items():
            try:
                device.read(woke_s)
            except Exception as error:
                self._device_failed(role, error)
        now_s = self._field["time_s"][0] = self.clock.now()
        if self._imu_stale_s:
            self._check_imu(woke_s)
        return now_s

    def _write(self, now_s: float) -> None:
        for role, device, effort in self._outputs:
            try:
                device.constrain(effort)
                device.write(now_s, effort)
            except Exception as error:
                self._device_failed(role, error)
        self._field["written_s"][0] = self.clock.now()

    def _check_imu(self, now_s: float) -> None:
        if now_s - self.devices["imu"].heard_s > self._imu_stale_s and self.supervisor.state == State.ARMED:
            self.supervisor.trip(Cause.SENSOR_LOST, f"no sample from the IMU for {self._imu_stale_s:g} s")

    def _has_zero(self) -> bool:
        """The joints' positions are true angles."""
        return bool(self._joints and self._joints.zeroed and self._joints.link != Link.CONNECTING)

    def _device_failed(self, role: str, error: Exception) -> None:
        # A device that comes and goes is only not ready, unless it is needed. A hold needs only its motors.
        supervisor, part = self.supervisor, _PARTS.get(role)
        if supervisor.state in (State.ARMING, State.ARMED) or part in supervisor.parts:
            cause = error.cause if isinstance(error, DeviceError) else Cause.DEVICE_FAULT
            detail = f"devices.{role}: {error if isinstance(error, DeviceError) else repr(error)}"
            supervisor.trip(Cause.SENSOR_LOST if part is None else cause, detail, part)

    def _take_findings(self) -> None:
        for cause, detail, part in self._limits.findings():
            self.supervisor.trip(cause, detail, part)
            if cause in _MISCOUNTS and part == Part.GAZE:
                self.devices["joints"].doubt_zero()

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self.supervisor.trip(Cause.SOFTWARE_ERROR, repr(error))

    def _controller_failed(self, part: Part, error: Exception) -> None:
        was_holding = self.ticks["mode"][0, part] == Mode.HOLD
        detail = f"the controller of the {ROLES[part]} raised {error!r}"
        self.supervisor.trip(Cause.HOLD_FAILING if was_holding else Cause.SOFTWARE_ERROR, detail, part)


_SCALARS = ("index", "time_s", "written_s", "state", "fault", "missed_ticks", "wake_latency_s", "cpu_s")
