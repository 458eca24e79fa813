"""Follows the safety board's mode while the cycle runs, and polls voltage and temperature."""

import itertools
import math

from ...config.devices.wam import WamSection
from ...rt_loop.faults import Cause, DeviceError
from ..can_frames import data_frame
from ..context import DriverContext
from . import codec
from .bus import PuckBus
from .codec import BOARD, Board, BoardMode, Common

DRIVEN_POLL_S = 0.01
HEALTH_POLL_S = 0.05
MIN_HEALTH_TICKS = 5
REPEAT_IDLE_S = 0.01
TRAILING_ZEROS_S = 0.02
REASON_TICKS = 3
FIRST_VERSION_THAT_IDLES = 197
PATIENCE_IN_STALE_TIMES = 5
_MODE, _PENDANT = (BOARD, Common.MODE), (BOARD, Board.PEN)
_HEALTH = (Common.VBUS, Common.TEMP, Common.THERM)
_LAMP_MEANINGS = {
    "velocity": "the arm moved faster than devices.joints.board_speed_limit_m_s",
    "torque": "a torque command passed its limit",
    "voltage": "the supply left 30-57 V",
    "heartbeat": "the control cycle paused, or a motor fell silent",
    "other": "see the pendant's display",
}


class Supervisor:
    """Only the operator raises the mode. It counts as power only if it rises while power is wanted."""

    def __init__(self, bus: PuckBus, section: WamSection, context: DriverContext, board_version: int) -> None:
        self.mode: int | None = None
        self.driving = False
        self._bus = bus
        self._board_obeys = board_version >= FIRST_VERSION_THAT_IDLES
        patience_ms = PATIENCE_IN_STALE_TIMES * section.stale_after_ms + min(section.link_delay_ms)
        # In ticks, so that a stall of the host, which asked nothing meanwhile, is not blamed on the board.
        self._patience_ticks = (DRIVEN_POLL_S + patience_ms / 1e3) * context.rig.loop.rate_hz
        self._silent_ticks = 0
        self._mode_request = data_frame(BOARD, codec.encode_get(Common.MODE))
        self._mode_heard_s = self._idled_s = self._health_due_s = -math.inf
        self._health_period_s = max(HEALTH_POLL_S, MIN_HEALTH_TICKS * context.rig.loop.period_s)
        self._reason_ticks = 0
        self._rumour: int | None = None
        self._torques_until_s = -math.inf
        self._supply_v, self._temperature_c = context.per_axis("supply_v"), context.per_axis("temperature_c")
        nodes = range(1, len(self._supply_v) + 1)
        self._groups = codec.TORQUE_GROUPS[: math.ceil(len(nodes) / codec.MOTORS_PER_FRAME)]
        self._readings = {(node, number): 0 for number in _HEALTH for node in nodes}
        self._health_polls = itertools.cycle(self._readings)
        self._health_poll = next(self._health_polls)

    @property
    def is_finding_reason(self) -> bool:
        return self._reason_ticks > 0

    def update(self, now_s: float, wants_power: bool) -> DeviceError | None:
        """Returns why the board has stopped the arm, once."""
        mode = self._bus.values.pop(_MODE, None)
        self._silent_ticks += 1
        if mode is not None and BoardMode.ESTOP <= mode <= BoardMode.ACTIVE:
            self._mode_heard_s, self._silent_ticks = now_s, 0
            # One stale or damaged reply must not drop the arm, so a stop is believed on the second.
            if self.driving and mode not in (self.mode, self._rumour):
                self._rumour = mode
            else:
                self._rumour = None
                self._take_mode(mode, wants_power)
        elif self._silent_ticks > self._patience_ticks:
            raise DeviceError("the WAM's safety board has gone silent. Check the cable.", Cause.FEEDBACK_LOST)
        if not self._reason_ticks:
            return None
        self._reason_ticks -= 1
        pendant = self._bus.values.pop(_PENDANT, None)
        if pendant is None and self._reason_ticks:
            return None
        self._reason_ticks = 0
        return _stop_error(self.mode, pendant)

    def sends_torques(self, now_s: float, wants_power: bool) -> bool:
        """Some boards refuse activation without torque frames, so a disarmed arm gets none.

        They go on while the board is active, for its heartbeat, and a little longer, so that zero is the
        last command that every Puck has heard.
        """
        if wants_power or self.mode != BoardMode.IDLE:
            self._torques_until_s = now_s + TRAILING_ZEROS_S
        return now_s <= self._torques_until_s

    def poll(self, now_s: float, awaiting_power: bool) -> None:
        """Follows the torques. Asks one question at most, whose answer `update` finds on the next tick."""
        if self.mode == BoardMode.ACTIVE and not self.driving and now_s - self._idled_s >= REPEAT_IDLE_S:
            self._idled_s = now_s
            self.idle()
        if self._reason_ticks:
            self._bus.get(*_PENDANT)
        elif self._rumour is not None:
            self._bus.send(self._mode_request)
        elif now_s >= self._health_due_s and not awaiting_power:
            self._health_due_s = now_s + self._health_period_s
            self._poll_health()
        elif not self.driving or self._bus.missing or now_s - self._mode_heard_s >= DRIVEN_POLL_S:
            self._bus.send(self._mode_request)

    def release(self) -> None:
        self.driving, self._rumour = False, None

    def idle(self) -> None:
        """Zero torque on an active arm is free fall; idle motors brake."""
        for group in self._groups:
            self._bus.set(group, Common.MODE, codec.MOTOR_IDLE)
        if self._board_obeys and self.mode == BoardMode.ACTIVE:
            self._bus.set(BOARD, Common.MODE, BoardMode.IDLE)

    def _take_mode(self, mode: int, wants_power: bool) -> None:
        if mode == self.mode:
            return
        if self.driving or mode == BoardMode.ESTOP:
            self._bus.values.pop(_PENDANT, None)
            self._reason_ticks = REASON_TICKS + 1
        rose = (self.mode, mode) == (BoardMode.IDLE, BoardMode.ACTIVE)
        self.driving = rose and wants_power and not self._reason_ticks
        self.mode = mode
        self._idled_s = -math.inf

    def _poll_health(self) -> None:
        if (value := self._bus.values.pop(self._health_poll, None)) is not None:
            readings, node = self._readings, self._health_poll[0]
            readings[self._health_poll] = value
            self._supply_v[node - 1] = readings[node, Common.VBUS]
            self._temperature_c[node - 1] = max(readings[node, Common.TEMP], readings[node, Common.THERM])
        self._health_poll = next(self._health_polls)
        self._bus.get(*self._health_poll)


def _stop_error(mode: int | None, pendant: int | None) -> DeviceError:
    stopped = mode == BoardMode.ESTOP
    lamps = [] if pendant is None else codec.pendant_faults(pendant)
    if pendant is None:
        reason = "its pendant gave no reason"
    elif codec.pendant_button(pendant) == "estop":
        reason = "an emergency stop is pressed"
    else:
        button = "an emergency stop was pressed" if stopped else "Shift-Idle was pressed"
        reason = "; ".join(f"{lamp} fault: {_LAMP_MEANINGS[lamp]}" for lamp in lamps) or button
    if stopped:
        remedy = "Release the stops, press Shift-Idle, fold the arm to its rest pose and run `gazed home`."
        return DeviceError(f"the WAM's safety board cut the power ({reason}). {remedy}", Cause.POWER_LOST)
    cause = Cause.DEVICE_FAULT if lamps else Cause.POWER_LOST
    return DeviceError(
        f"the WAM's safety board idled the arm ({reason}). Press Shift-Idle to clear it.", cause
    )
