"""What only the simulator knows about a mechanism, and the scenarios that roughen it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...config.errors import InputError
from ...config.mechanism import Mechanism

SPREAD = 0.2
"""Each seed draws payload, friction and ripple frequency within this share of the nominal value."""
RIPPLE_CYCLES_PER_TURN = 60.0
GRAVITY_M_S2 = 9.81
CAMERA_INERTIA_M2 = 0.0008
CRADLE_REACH_RAD = 0.2
Forms = Literal["seen", "unseen"]


@dataclass(frozen=True)
class JointPhysics:
    """One joint and the link it turns. Drive values are as seen at the joint."""

    link_inertia_kg_m2: tuple[float, ...]
    """xx, yy, zz, xy, xz, yz about the centre of mass, in the link's frame."""
    rotor_inertia_kg_m2: float
    coulomb_nm: float
    viscous_nm_s_rad: float
    stops_rad: tuple[float, float]
    """Moved outwards if the rig's rest pose lies beyond them."""
    ripple_nm: float = 0.0
    """Rough scenarios only."""
    stiff_friction: tuple[float, float] | None = None
    """Coulomb and viscous friction in the stiff scenario, where they differ."""
    cradle_nm: float = 0.0
    """Grip of the pad on which the camera lies while the mechanism is at its rest pose and braked."""
    is_geared_servo: bool = False
    """Its drive is slower, and its encoder lies beyond the gears."""
    backlash_rad: float = 0.0
    """Whole play, in the `real` scenarios."""
    encoder_turns: float = 1.0
    """For one turn of the joint."""
    is_stated: bool = False
    """The rig file gives its friction."""


def as_stated(joints: Sequence[JointPhysics], mechanism: Mechanism) -> list[JointPhysics]:
    """With whatever the rig file says in place of the typical values."""
    stated = list(joints)
    for j in range(len(stated)):
        if mechanism.link_inertia_kg_m2:
            stated[j] = replace(stated[j], link_inertia_kg_m2=tuple(mechanism.link_inertia_kg_m2[j]))
        if mechanism.friction_nm:
            stated[j] = replace(stated[j], coulomb_nm=mechanism.friction_nm[j], is_stated=True)
        if mechanism.backlash_rad:
            stated[j] = replace(stated[j], backlash_rad=mechanism.backlash_rad[j])
    return stated


@dataclass(frozen=True)
class Scenario:
    rough: bool = False
    """Halves the step, and gives the head torque lag, ripple, and friction that varies."""
    stiff: bool = False
    payload_change_s: float = float("inf")
    """When the camera's mass doubles."""
    backlash_rad: float = 0.0
    """Total play between each encoder and its link."""
    cable_hz: float = 0.0
    """Resonance of each joint's smallest inertia on its cable; 0 is rigid."""
    spread: float = SPREAD
    forms: Forms | None = None
    """Each seed draws real drives, a real IMU and a real link, from this family."""
    plant: str | None = None
    """MODULE:NAME of a user's own physics."""

    @property
    def step_s(self) -> float:
        return 0.001 if self.rough or self.forms or self.plant else 0.002


SCENARIOS = {
    "real": Scenario(forms="seen"),
    "real-unseen": Scenario(forms="unseen"),
    "rough": Scenario(rough=True),
    "ideal": Scenario(),
    "stiff": Scenario(rough=True, stiff=True),
    "payload": Scenario(payload_change_s=90.0),
}


def as_scenario(scenario: str | Scenario) -> Scenario:
    if isinstance(scenario, Scenario):
        return scenario
    if scenario.lower() not in SCENARIOS:
        raise InputError(f"there is no scenario {scenario!r}; choose from {', '.join(SCENARIOS)}")
    return SCENARIOS[scenario.lower()]


@dataclass(frozen=True)
class Machine:
    """One seed's copy of a mechanism."""

    joints: tuple[JointPhysics, ...]
    payload_kg: float
    ripple_cycles_per_turn: tuple[float, ...] = ()
    ripple_phase_rad: tuple[float, ...] = ()


def draw_machine(joints: Sequence[JointPhysics], payload_kg: float, scenario: Scenario, seed: int) -> Machine:
    # The second word keeps these draws apart from others that use the same seed.
    random = np.random.default_rng([seed, int.from_bytes(b"plant")])
    payload_kg *= random.uniform(1 - scenario.spread, 1 + scenario.spread)
    coulomb, viscous, ripple = random.uniform(1 - scenario.spread, 1 + scenario.spread, (3, len(joints)))
    drawn = []
    for index, joint in enumerate(joints):
        usual = joint.coulomb_nm, joint.viscous_nm_s_rad
        c, b = (joint.stiff_friction or usual) if scenario.stiff else usual
        drawn.append(replace(joint, coulomb_nm=c * coulomb[index], viscous_nm_s_rad=b * viscous[index]))
    phases_rad = random.uniform(-np.pi, np.pi, len(joints))
    return Machine(tuple(drawn), payload_kg, tuple(RIPPLE_CYCLES_PER_TURN * ripple), tuple(phases_rad))
