"""A simulated WAM: the arm, its bus, and an operator at the pendant."""

import math
from collections.abc import Sequence

import numpy as np

from ....config.base import MAX_DELAY_MS
from ....config.errors import InputError
from ....config.mechanism import Mechanism
from ....config.rig import Rig
from ....rt_loop.compiler import Floats, bind, kernel
from ..mechanism_physics import JointPhysics, Scenario
from ..mechanism_world import MechanismWorld
from ..plant import Plant
from ..plants import new_plant
from . import board
from .emulator import WamEmulator
from .physics import ARM_JOINTS, MOTOR_BRAKING_NM_S_RAD, MOTOR_FROM_JOINT, WAM4_PHYSICS, WAM_PHYSICS
from .wire import Options, drawn_options

REACTION_S = 0.1
REACTION_TICKS = 5
FOLDING_S = 5.0
LONGEST_DELAY_S = 2 * MAX_DELAY_MS / 1e3


@kernel
def _read_encoders(
    history: Floats, delays: Floats, coupling: Floats, angles: Floats, newest: int, ahead: float
) -> None:
    """Times are in steps. Fills `angles` with a row for the motors and a row for the joints."""
    rows, joints = history.shape
    for j in range(joints):
        when = newest + ahead - delays[j]
        # Between two steps, or a little beyond the newest.
        before = min(math.floor(when), newest - 1)
        q0, q1 = history[before % rows, j], history[(before + 1) % rows, j]
        angles[1, j] = q0 + (when - before) * (q1 - q0)
    for m in range(joints):
        angles[0, m] = 0.0
        for j in range(joints):
            angles[0, m] += coupling[m, j] * angles[1, j]


class _GearedArm:
    """The plant as its motors see it."""

    def __init__(self, plant: Plant, delays_s: Sequence[float]) -> None:
        joints = len(plant.position_rad)
        self.delays_in_steps = np.array(delays_s) / plant.step_s
        self._plant = plant
        self._coupling = np.ascontiguousarray(MOTOR_FROM_JOINT[:joints, :joints])
        self._history = np.tile(plant.position_rad, (math.ceil(LONGEST_DELAY_S / plant.step_s) + 2, 1))
        self._newest = 0
        self._angles = np.zeros((2, joints))
        self._read_encoders = bind(
            _read_encoders, self._history, self.delays_in_steps, self._coupling, self._angles
        )
        self.sense(0.0)

    def step(self) -> None:
        self._plant.step()
        self._newest += 1
        self._history[self._newest % len(self._history)] = self._plant.position_rad

    def place(self, position_rad: Sequence[float]) -> None:
        self._plant.place(position_rad)
        self._history[:] = position_rad

    def sense(self, now_s: float) -> tuple[list[float], list[float]]:
        ahead = min((now_s - self._plant.time_s) / self._plant.step_s, 1.0)
        self._read_encoders(self._newest, ahead)
        motors_rad, joints_rad = self._angles.tolist()
        return motors_rad, joints_rad

    def drive(self, motor_torques_nm: list[float]) -> None:
        self._plant.torque_nm[:] = np.dot(motor_torques_nm, self._coupling)

    def brake(self, braked: list[bool]) -> None:
        # The two motors of a differential brake alike, so their cross terms cancel.
        self._plant.braking_nm_s_rad[:] = (MOTOR_BRAKING_NM_S_RAD[: len(braked)] * braked) @ self._coupling**2
        self._plant.powered[:] = np.logical_not(braked) @ self._coupling**2 > 0


class WamWorld(MechanismWorld):
    """Starts at rest, idle, awake and zeroed; `cold` starts as just switched on.

    Position replies tell where each joint was `link_delay_ms` earlier. That, `mechanism` and `physics`
    default to what the rig states, and may be given to make the rig file wrong.
    """

    def __init__(
        self,
        rig: Rig,
        scenario: str | Scenario = "rough",
        seed: int = 0,
        *,
        cold: bool = False,
        zeroed: bool = True,
        options: Options | None = None,
        link_delay_ms: Sequence[float] | None = None,
        mechanism: Mechanism | None = None,
        physics: Sequence[JointPhysics] | None = None,
    ) -> None:
        mechanism = mechanism or rig.mechanism
        if mechanism is None or mechanism.joints not in (ARM_JOINTS, len(WAM_PHYSICS)):
            raise InputError("a WAM has 4 or 7 joints; give that many in [mechanism]")
        joints = mechanism.joints
        physics = physics or (WAM4_PHYSICS if joints == ARM_JOINTS else WAM_PHYSICS)
        plant = new_plant(mechanism, physics, scenario, seed, rig.loop.period_s)
        self._arm = _GearedArm(plant, np.resize(rig.link_delays_s(), joints).tolist())
        self.zero_angles_rad = np.random.default_rng(seed).uniform(0, math.tau, joints).tolist()
        """What a calibration of this arm would find."""
        options = options or drawn_options(seed, rig.loop.overrun_after_ms / 1e3)
        self.wam = WamEmulator(self._arm, self.zero_angles_rad, options)
        self.pendant = self.wam.board
        self.operator_present = True
        """Clear it to work the pendant yourself."""
        self._invited_s = self._sound_s = 0.0
        self._rest_rad = mechanism.rest_rad
        self._reaction_s = max(REACTION_S, REACTION_TICKS * rig.loop.period_s)
        super().__init__(rig, plant, {"joints": self.wam}, scenario, seed)
        if link_delay_ms is not None:
            self.delay_error = None
            self.set_link_delay(link_delay_ms)
        if cold:
            self.wam.power_cycle()
        elif not zeroed:
            self.pendant.zeroed = False
            for puck, angle_rad in zip(self.wam.pucks, self._arm.sense(0.0)[0], strict=True):
                puck.finish_waking(angle_rad)

    def set_link_delay(self, link_delay_ms: Sequence[float]) -> None:
        if not all(0 <= delay_ms <= 1e3 * LONGEST_DELAY_S for delay_ms in link_delay_ms):
            raise InputError(f"a simulated link delay lies between 0 and {1e3 * LONGEST_DELAY_S:g} ms")
        self._arm.delays_in_steps[:] = np.array(link_delay_ms) / 1e3 / self.plant.step_s

    def place(self, position_rad: Sequence[float]) -> None:
        """As if the arm had been there all along."""
        self._arm.place(position_rad)

    def step(self) -> None:
        if self.operator_present:
            self._recover_from_trip()
            self._work_pendant()
        self._arm.step()

    def _recover_from_trip(self) -> None:
        """When the board itself has cut the power, the operator folds the arm and presses Shift-Idle."""
        if self.pendant.mode != board.ESTOP or self.pendant.estop_pressed or not self.pendant.faults:
            self._sound_s = self.time_s
        elif self.time_s - self._sound_s >= FOLDING_S:
            self.place(self._rest_rad)
            self.pendant.press_idle()

    def _work_pendant(self) -> None:
        """The operator takes a stream of torque frames to an idle arm as the sign of `gazed arm`."""
        pendant = self.pendant
        if pendant.mode != board.IDLE or not pendant.loop_is_running:
            self._invited_s = self.time_s
        elif self.wam.torques_s - self._invited_s >= self._reaction_s:
            self._invited_s = self.time_s
            pendant.press_idle()
            pendant.press_activate()
