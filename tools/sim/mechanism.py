"""The true motion of a mechanism that carries a camera, from MuJoCo."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from ...config.mechanism import Mechanism
from ...rt_loop.compiler import Boxed, Floats, bind, kernel
from .mechanism_model import BODY_MASS_KG, hinges_per_joint, model_xml
from .mechanism_physics import (
    CRADLE_REACH_RAD,
    GRAVITY_M_S2,
    JointPhysics,
    Scenario,
    as_scenario,
    draw_machine,
)
from .plant import Plant

mj: Any = mujoco  # Its functions live in a binary module without type stubs.

TORQUE_LAG_S = 0.002
STICTION_SHARE = 0.4
STICTION_SPEED_RAD_S = 0.05
WAVINESS_SHARE = 0.1
WAVINESS_CYCLES_PER_TURN = 5.0
LOAD_FRICTION_SHARE = 0.03
STILL_RAD_S = 1e-3
SETTLE_S = 0.1
FREE_POSITIONS, FREE_SPEEDS = 7, 6

_SETTINGS = "coulomb viscous ripple ripple_cycles ripple_phase lag_gain cradle rest"
_SIGNALS = "torque applied push braking"
JOINT = np.dtype(
    [(name, "f8") for name in f"{_SETTINGS} {_SIGNALS}".split()] + [("q", "i8"), ("v", "i8"), ("rough", "i8")]
)


@kernel
def _load_joints(
    joints: Boxed, q: Floats, v: Floats, force: Floats, friction: Floats, damping: Floats
) -> bool:
    """Sets this step's forces, and says whether the mechanism lies still with its brakes on."""
    braked = at_rest_pose = still = True
    for joint in joints:
        braked = braked and joint.braking > 0 and joint.torque == 0 and joint.push == 0
        at_rest_pose = at_rest_pose and abs(q[joint.q] - joint.rest) < CRADLE_REACH_RAD
        still = still and abs(v[joint.v]) < STILL_RAD_S
    for joint in joints:
        angle, speed = q[joint.q], v[joint.v]
        joint.applied += joint.lag_gain * (joint.torque - joint.applied)
        if abs(joint.applied) < 1e-9:
            joint.applied = 0.0
        torque, coulomb = joint.applied + joint.push, joint.coulomb
        if joint.rough:
            torque += joint.ripple * math.sin(joint.ripple_cycles * angle + joint.ripple_phase)
            coulomb *= 1 + STICTION_SHARE * math.exp(-((speed / STICTION_SPEED_RAD_S) ** 2))
            coulomb *= 1 + WAVINESS_SHARE * math.sin(WAVINESS_CYCLES_PER_TURN * angle)
            coulomb += LOAD_FRICTION_SHARE * abs(joint.applied)
        force[joint.v] = torque
        friction[joint.v] = coulomb + (joint.cradle if braked and at_rest_pose else 0.0)
        damping[joint.v] = joint.viscous + joint.braking
    return bool(braked and still)


@kernel
def _push_body(goal_speeds: Floats, speeds: Floats, force: Floats, step_s: float) -> None:
    for i in range(FREE_SPEEDS):
        force[i] = (goal_speeds[i] - speeds[i]) * (BODY_MASS_KG / step_s)
    force[2] += BODY_MASS_KG * GRAVITY_M_S2


class MechanismPlant(Plant):
    """The body stays put unless `moving_base` is set."""

    def __init__(
        self,
        mechanism: Mechanism,
        physics: Sequence[JointPhysics],
        scenario: str | Scenario,
        seed: int,
        *,
        max_step_s: float = math.inf,
        moving_base: bool = False,
    ) -> None:
        self.scenario = scenario = as_scenario(scenario)
        self.machine = draw_machine(physics, mechanism.payload_kg, scenario, seed)
        self.step_s = min(scenario.step_s, max_step_s)
        self.payload_change_s = scenario.payload_change_s
        """When `double_payload` happens by itself."""
        self.model = mj.MjModel.from_xml_string(
            model_xml(mechanism, self.machine, scenario, self.step_s, moving_base)
        )
        self.data = data = mj.MjData(self.model)
        self.powered = np.zeros(mechanism.joints)
        self._steps = 0
        self._moved_s = 0.0
        self._moving_base = moving_base

        stride = hinges_per_joint(scenario)
        first_q, first_v = (FREE_POSITIONS, FREE_SPEEDS) if moving_base else (0, 0)
        self._hinges_rad = data.qpos[first_q:].reshape(-1, stride)
        self.position_rad = data.qpos[first_q::stride]
        self.speed_rad_s = data.qvel[first_v::stride]
        joints = self._joint_table(mechanism)
        joints["q"] = first_q + stride * np.arange(mechanism.joints)
        joints["v"] = first_v + stride * np.arange(mechanism.joints)
        self.torque_nm = joints["torque"]
        self.braking_nm_s_rad = joints["braking"]
        self.push_nm = joints["push"]
        self.coulomb_nm = joints["coulomb"]
        self.applied_nm = joints["applied"]
        model = self.model
        self._load_joints = bind(
            _load_joints,
            joints,
            data.qpos,
            data.qvel,
            data.qfrc_applied,
            model.dof_frictionloss,
            model.dof_damping,
        )
        self._camera = data.site_xpos[0], data.site_xmat[0].reshape(3, 3)
        self._body_goal = data.qpos.copy()
        self._goal_speeds = data.qvel.copy()
        self.place(mechanism.rest_rad)
        self._push_body = bind(_push_body, self._goal_speeds, data.qvel, data.qfrc_applied, self.step_s)
        self._load_joints()

    def _joint_table(self, mechanism: Mechanism) -> Boxed:
        joints = np.zeros(mechanism.joints, np.dtype((np.record, JOINT)))
        drawn = self.machine.joints
        joints["coulomb"] = [joint.coulomb_nm for joint in drawn]
        joints["viscous"] = [joint.viscous_nm_s_rad for joint in drawn]
        joints["ripple"] = [joint.ripple_nm for joint in drawn]
        joints["cradle"] = [joint.cradle_nm for joint in drawn]
        joints["ripple_cycles"] = self.machine.ripple_cycles_per_turn
        joints["ripple_phase"] = self.machine.ripple_phase_rad
        joints["rest"] = mechanism.rest_rad
        joints["rough"][mechanism.head] = self.scenario.rough
        joints["lag_gain"] = np.where(joints["rough"], -math.expm1(-self.step_s / TORQUE_LAG_S), 1.0)
        return joints

    def step(self) -> None:
        if self.time_s >= self.payload_change_s:
            self.double_payload()
        if not self._load_joints() or self._moving_base:
            self._moved_s = self.time_s
        if self._moving_base:
            self._carry_body()
        # MuJoCo's friction creeps, so a mechanism that has settled is left alone.
        if self.time_s - self._moved_s < SETTLE_S:
            mj.mj_step(self.model, self.data)
        self._steps += 1
        self.time_s = self._steps * self.step_s

    def place(self, position_rad: ArrayLike) -> None:
        self._hinges_rad[:] = 0
        self.position_rad[:] = position_rad
        self.data.qvel[:] = 0
        self._moved_s = self.time_s

    def double_payload(self) -> None:
        payload = self.model.body("payload")
        payload.mass[:] *= 2
        payload.inertia[:] *= 2
        mj.mj_setConst(self.model, mj.MjData(self.model))
        self.payload_change_s = math.inf
        self._moved_s = self.time_s

    def move_body(self, position_m: ArrayLike, attitude_xyzw: Sequence[float] | Floats) -> None:
        x, y, z, w = attitude_xyzw
        self._body_goal[:3] = position_m
        self._body_goal[3:FREE_POSITIONS] = w, x, y, z
        if self._steps == 0:
            self.data.qpos[:FREE_POSITIONS] = self._body_goal[:FREE_POSITIONS]

    def _carry_body(self) -> None:
        """Applies the force that takes the body to its goal, so that the links feel the acceleration."""
        data = self.data
        mj.mj_differentiatePos(self.model, self._goal_speeds, self.step_s, data.qpos, self._body_goal)
        self._push_body()

    def link_position_rad(self) -> Floats:
        """The links' own angles, beyond backlash and cable."""
        return self._hinges_rad.sum(axis=1)

    def camera_pose(self) -> tuple[Floats, Floats]:
        mj.mj_kinematics(self.model, self.data)
        position_m, rotation = self._camera
        return position_m.copy(), rotation.copy()
