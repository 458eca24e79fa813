"""The safety board and its pendant."""

import math
from collections.abc import Callable, Sequence

from . import wire
from .wire import Options

ESTOP, IDLE, ACTIVE = 0, 1, 2
LAMPS = ("velocity", "torque", "voltage", "heartbeat", "other")
SAFE, WARNING, FAULT = 1, 2, 4
ROLE = 0x82
FIRST_VERSION_THAT_OBEYS_MODE = 197
STORED_LIMITS = {wire.VL1: 2048, wire.VL2: 4096, wire.TL1: 4731, wire.TL2: 5204}
SPEED_UNITS_PER_M_S = 4096
WARNING_RANGE_V, FAULT_RANGE_V = (36, 54), (30, 57)
UPPER_ARM_M, FOREARM_M = 0.55, 0.35
_DISPLAYED_ZERO = 0x3F
_ESTOP_BUTTON, _NO_BUTTON = 0, 3


class SafetyBoard:
    """Starts idle and zeroed. The `press_` and `release_` methods are the operator's."""

    def __init__(self, options: Options, on_mode: Callable[[int, int], None]) -> None:
        self.options = options
        self.mode = IDLE
        self.zeroed = True
        self.limits = dict(STORED_LIMITS)
        self.faults: set[str] = set()
        """Lamps that stay lit until Shift-Idle."""
        self.ignored_speed_faults = 0
        self.supply_v = 48.0
        self.estop_pressed = False
        self.largest_command = 0
        self.speed = 0.0
        """m/s once zeroed, rad/s before."""
        self.loop_is_running = False
        self._hears_all = False
        self._on_mode = on_mode
        self._last_pose: Sequence[float] = ()
        self._last_pose_s = self._inactive_s = self._check_s = 0.0
        self._speed_fault_s = math.inf

    def press_estop(self) -> None:
        self.estop_pressed = True
        self._switch(ESTOP)

    def release_estop(self) -> None:
        self.estop_pressed = False

    def press_idle(self) -> None:
        if not self.estop_pressed:
            self.faults.clear()
            self._switch(IDLE)

    def press_activate(self) -> None:
        loop_allows = self.loop_is_running if self.options.activation_needs_loop else self._hears_all
        if self.mode == IDLE and not self.faults and self.largest_command == 0 and loop_allows:
            self._switch(ACTIVE)

    def trip(self, lamp: str, mode: int) -> None:
        self.faults.add(lamp)
        self._switch(min(mode, self.mode))

    def watch(self, now_s: float, cycle_s: float, heard_s: Callable[[], float]) -> None:
        """`cycle_s` is when a control cycle was last whole, `heard_s` when the quietest node last spoke."""
        options = self.options
        self.loop_is_running = now_s - cycle_s <= options.heartbeat_s
        if self.mode != ACTIVE:
            self._inactive_s = now_s
        if now_s >= self._check_s:
            self._check_s = max(self._check_s + options.heartbeat_check_s, now_s)
            beat_s = heard_s() if options.any_frame_is_heartbeat else max(cycle_s, self._inactive_s)
            self._hears_all = now_s - beat_s <= options.heartbeat_s
            if self.mode == ACTIVE and not self._hears_all:
                self.trip("heartbeat", ESTOP)
        if not FAULT_RANGE_V[0] <= self.supply_v <= FAULT_RANGE_V[1]:
            self.trip("voltage", ESTOP if options.voltage_fault_is_estop else IDLE)

    def see_command(self, largest: int) -> None:
        """It judges what the host asks, whatever the Pucks make of it."""
        self.largest_command = largest
        if largest > self.limits[wire.TL2]:
            self.trip("torque", IDLE)

    def see_pose(self, joints_rad: Sequence[float], now_s: float) -> None:
        """Joints 1-4, as the Pucks report them."""
        if self._last_pose:
            self.speed = self._distance(self._last_pose, joints_rad) / (now_s - self._last_pose_s)
        self._last_pose, self._last_pose_s = joints_rad, now_s
        too_fast = 0 < self.limits[wire.VL2] < self.speed * SPEED_UNITS_PER_M_S
        if self.ignored_speed_faults and (too_fast or self.options.every_check_spends_ifault):
            self.ignored_speed_faults -= 1
        elif too_fast:
            self._speed_fault_s = min(self._speed_fault_s, now_s)
            has_lasted = now_s - self._speed_fault_s >= self.options.still_too_fast_s
            self.trip("velocity", ESTOP if has_lasted else IDLE)
        else:
            self._speed_fault_s = math.inf

    def get(self, number: int) -> int | None:
        if number == wire.MODE:
            return self.mode
        return {
            wire.VERS: self.options.board_version,
            wire.ROLE: ROLE,
            wire.ID: wire.BOARD,
            wire.STAT: wire.READY,
            wire.VBUS: round(self.supply_v),
            wire.ZERO: int(self.zeroed),
            wire.PEN: self._pendant(),
            wire.IFAULT: self.ignored_speed_faults,
            **self.limits,
        }.get(number)

    def set(self, number: int, value: int) -> None:
        if number == wire.MODE:
            if ESTOP <= value < self.mode and self.options.board_version >= FIRST_VERSION_THAT_OBEYS_MODE:
                self._switch(value)
        elif number == wire.ZERO:
            self.zeroed = value == 1
        elif number == wire.IFAULT:
            self.ignored_speed_faults = value
        elif number in self.limits:
            self.limits[number] = value
        elif number in (wire.DEF, wire.LOAD) and value in self.limits:
            self.limits[value] = STORED_LIMITS[value]

    def _switch(self, mode: int) -> None:
        before, self.mode = self.mode, mode
        if mode == before:
            return
        if mode == ESTOP:
            self.zeroed = self.zeroed and not self.options.estop_clears_zero
            self._last_pose, self.speed, self.largest_command = (), 0.0, 0
            self._speed_fault_s = math.inf
        self._on_mode(before, mode)

    def _distance(self, before: Sequence[float], after: Sequence[float]) -> float:
        if not self.zeroed:
            return max(abs(a - b) for a, b in zip(after, before, strict=True))
        return max(map(math.dist, _watched_points(*before), _watched_points(*after)))

    def _pendant(self) -> int:
        torque_warning = self.limits[wire.TL1] if self.mode == ACTIVE else 0
        warnings = {
            "velocity": self.speed * SPEED_UNITS_PER_M_S > self.limits[wire.VL1],
            "torque": self.largest_command > torque_warning,
            "voltage": not WARNING_RANGE_V[0] <= self.supply_v <= WARNING_RANGE_V[1],
        }
        states = [FAULT if lamp in self.faults else WARNING if warnings.get(lamp) else SAFE for lamp in LAMPS]
        lamps = sum(state << 3 * index for index, state in enumerate(states))
        mode_lamps = (self.mode == IDLE) | (self.mode == ACTIVE) << 1
        button = _ESTOP_BUTTON if self.estop_pressed else _NO_BUTTON
        return lamps | _DISPLAYED_ZERO << 16 | mode_lamps << 24 | button << 26


def _watched_points(q1: float, q2: float, q3: float, q4: float) -> list[tuple[float, float, float]]:
    """The elbow, and a point on the forearm."""
    c1, s1, c2, s2 = math.cos(q1), math.sin(q1), math.cos(q2), math.sin(q2)
    bent_m = FOREARM_M * math.sin(q4)
    forearm = bent_m * math.cos(q3), bent_m * math.sin(q3), UPPER_ARM_M + FOREARM_M * math.cos(q4)
    return [
        (c1 * (c2 * x + s2 * z) - s1 * y, s1 * (c2 * x + s2 * z) + c1 * y, c2 * z - s2 * x)
        for x, y, z in ((0.0, 0.0, UPPER_ARM_M), forearm)
    ]
