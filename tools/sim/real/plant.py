"""Rigid links behind two-mass drives."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ....config.mechanism import Mechanism
from ....rt_loop.compiler import Floats, bind, kernel
from ....rt_loop.state import Box
from ..mechanism_physics import CRADLE_REACH_RAD, JointPhysics, Scenario, draw_machine
from ..plant import Plant
from .draw import draw_drive
from .drive import Drive, prepare, read_encoder, turn_motor
from .links import Links, carry_body, invert_mass_matrix, place, set_up_links, weigh

LONGEST_SUBSTEP_S = 125e-6
CRADLE_FRICTIONS = 6.0
"""A rest pose is a rest: something there holds an undriven head against the pull of its cable."""
STABLE_TURN_RAD = 0.7
"""The fastest vibration may advance this far in a substep."""


@kernel
def _settle(chains: Box[Links], drives: Box[Drive]) -> None:
    links = chains[0]
    place(links)
    for j in range(len(drives)):
        read_encoder(drives[j], links.link[j].angle_rad, links.link[j].speed_rad_s)


@kernel
def _weigh(chains: Box[Links]) -> None:
    weigh(chains[0])


@kernel
def step(
    chains: Box[Links], drives: Box[Drive], body: Floats, step_s: float, substeps: int, time_s: float
) -> None:
    links, count, dt = chains[0], len(drives), step_s / substeps
    is_cradled = True
    for drive in drives:
        is_cradled &= drive.push_nm == 0 and abs(drive.motor_rad - drive.rest_rad) < CRADLE_REACH_RAD
    for drive in drives:
        prepare(drive, time_s, step_s, is_cradled and drive.torque_nm == 0)
    weigh(links)
    invert_mass_matrix(links)
    for _ in range(substeps):
        for j in range(count):
            turn_motor(drives[j], links.link[j].angle_rad, links.link[j].speed_rad_s, dt)
        for i in range(count):
            acceleration = 0.0
            for j in range(count):
                acceleration += links.mass_matrix[i, j] * (drives[j].link_nm - links.link[j].bias_nm)
            links.link[i].speed_rad_s += dt * acceleration
            links.link[i].angle_rad += dt * links.link[i].speed_rad_s
    for drive in drives:
        if abs(drive.applied_nm) + abs(drive.current_nm) < 1e-9:
            drive.applied_nm = drive.current_nm = 0.0
    carry_body(links, body[:3], body[3:], step_s)
    _settle(chains, drives)


class RealPlant(Plant):
    def __init__(
        self,
        mechanism: Mechanism,
        physics: Sequence[JointPhysics],
        scenario: Scenario,
        seed: int,
        step_s: float,
    ) -> None:
        assert scenario.forms
        machine, self.step_s, self._steps = (
            draw_machine(physics, mechanism.payload_kg, scenario, seed),
            step_s,
            0,
        )
        self.links, self.drives = chains, drives = Links.new(), Drive.new(mechanism.joints)
        set_up_links(chains[0], mechanism, machine.joints, machine.payload_kg)
        self.position_rad, self.speed_rad_s = drives["position_rad"], drives["speed_rad_s"]
        self.torque_nm, self.applied_nm = drives["torque_nm"], drives["applied_nm"]
        self.braking_nm_s_rad, self.push_nm = drives["braking_nm_s_rad"], drives["push_nm"]
        self.coulomb_nm, self.powered = drives["coulomb_nm"], np.zeros(mechanism.joints)
        self._link, self._camera = chains[0].link[: mechanism.joints], chains[0].camera_in_world
        self._body = np.array([0.0] * 6 + [1.0])

        at_rest_kg_m2, ready_kg_m2 = map(self.mass_matrix, (mechanism.rest_rad, mechanism.ready_rad))
        for j, joint in enumerate(machine.joints):
            random = np.random.default_rng([seed, j, *scenario.forms.encode()])
            draw_drive(drives[j], joint, ready_kg_m2[j, j], j >= mechanism.head.start, scenario.forms, random)
            stops_rad = (*joint.stops_rad, mechanism.rest_rad[j])
            drives[j].low_stop_rad, drives[j].high_stop_rad = min(stops_rad), max(stops_rad)
            drives[j].rest_rad, is_head = mechanism.rest_rad[j], j >= mechanism.head.start
            drives[j].cradle_nm = max(joint.cradle_nm, is_head * CRADLE_FRICTIONS * drives[j].coulomb_nm)
        drives["cable_rest_rad"] += mechanism.ready_rad
        drawn = zip(
            machine.joints, drives["rotor_kg_m2"], self.coulomb_nm, drives["viscous_nm_s_rad"], strict=True
        )
        joints = [replace(j, rotor_inertia_kg_m2=r, coulomb_nm=c, viscous_nm_s_rad=b) for j, r, c, b in drawn]
        self.machine = replace(machine, joints=tuple(joints))
        substep_s = min(LONGEST_SUBSTEP_S, *map(self._stable_step_s, (at_rest_kg_m2, ready_kg_m2)))
        self.substeps = math.ceil(step_s / substep_s - 1e-9)
        self._step = bind(step, chains, drives, self._body, step_s, self.substeps)
        self.place(mechanism.rest_rad)

    def step(self) -> None:
        self._step(self.time_s)
        self._steps += 1
        self.time_s = self._steps * self.step_s

    def place(self, position_rad: ArrayLike) -> None:
        self._link["angle_rad"] = self.drives["motor_rad"] = position_rad
        self._link["speed_rad_s"] = self.drives["motor_rad_s"] = 0.0
        _settle(self.links, self.drives)

    def move_body(self, position_m: ArrayLike, attitude_xyzw: Sequence[float] | Floats) -> None:
        self._body[:3], self._body[3:] = position_m, attitude_xyzw
        if self._steps == 0:
            self.links["body_m"], self.links["body_xyzw"] = position_m, attitude_xyzw
            _settle(self.links, self.drives)

    def camera_pose(self) -> tuple[Floats, Floats]:
        pose = self._camera.copy()
        return pose[3], pose[:3]

    def link_position_rad(self) -> Floats:
        """The links' own angles, beyond backlash and flex."""
        return self._link["angle_rad"].copy()

    def mass_matrix(self, pose_rad: Sequence[float], speed_rad_s: ArrayLike = 0.0) -> Floats:
        """Of the links alone, which it leaves in this state."""
        self.place(pose_rad)
        self._link["speed_rad_s"] = speed_rad_s
        _weigh(self.links)
        return self.links[0].mass_matrix[: len(pose_rad), : len(pose_rad)].copy()

    def _stable_step_s(self, links_kg_m2: Floats) -> float:
        drives = self.drives
        mobility = np.linalg.inv(links_kg_m2) + np.diag(1 / drives["rotor_kg_m2"])
        fastest_rad_s = math.sqrt(abs(np.linalg.eigvals(mobility * 2 * drives["stiffness_nm_rad"])).max())
        return STABLE_TURN_RAD / fastest_rad_s
