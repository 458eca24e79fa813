"""Writes a mechanism as a MuJoCo model."""

import math
from collections.abc import Iterable

from ...config.mechanism import Mechanism
from .mechanism_physics import CAMERA_INERTIA_M2, GRAVITY_M_S2, JointPhysics, Machine, Scenario

BODY_MASS_KG = 1e6
"""Also its inertia: so large that the mechanism cannot disturb the motion prescribed for the body."""
# MuJoCo's default constraints are so soft that a stuck joint would creep and a stop would yield.
_HARD_REFERENCE = "0.004 1"
_HARD_IMPEDANCE = "0.999 0.999 0.001"
_TOLERANCE = 1e-8
_MIN_MASS_KG = 1e-6
_PLAY_INERTIA_KG_M2 = 1e-6


def hinges_per_joint(scenario: Scenario) -> int:
    """The motor's hinge comes first; backlash and cable share a second one on the same axis."""
    return 2 if scenario.backlash_rad > 0 or scenario.cable_hz > 0 else 1


def model_xml(
    mechanism: Mechanism, machine: Machine, scenario: Scenario, step_s: float, moving_base: bool
) -> str:
    links = "".join(
        _open_link(mechanism, index, joint, scenario, step_s) for index, joint in enumerate(machine.joints)
    )
    body = f"<freejoint/>{_sphere(BODY_MASS_KG, 1.0)}" if moving_base else ""
    # MuJoCo scales its tolerance by the mean inertia, which the body would swamp.
    tolerance = _TOLERANCE / (BODY_MASS_KG if moving_base else 1)
    cables = "".join(_cable(mechanism, index, scenario) for index in range(mechanism.joints))
    payload = _sphere(max(machine.payload_kg, _MIN_MASS_KG), CAMERA_INERTIA_M2)
    return f"""
    <mujoco>
      <compiler angle="radian" eulerseq="XYZ"/>
      <option timestep="{step_s}" integrator="Euler" gravity="0 0 {-GRAVITY_M_S2}" tolerance="{tolerance}">
        <flag contact="disable"/>
      </option>
      <default>
        <joint solreffriction="{_HARD_REFERENCE}" solimpfriction="{_HARD_IMPEDANCE}"
               solreflimit="{_HARD_REFERENCE}" solimplimit="{_HARD_IMPEDANCE}"/>
      </default>
      <worldbody>
        <body name="body">{body}
          <body name="base" {_placed(mechanism.base_position_m, mechanism.base_rpy_deg)}>
            {links}
            <site name="camera" {_placed(mechanism.camera_position_m, mechanism.camera_mount_rpy_deg)}/>
            <body name="payload" pos="{_numbers(mechanism.payload_centre_m)}">{payload}</body>
            {"</body>" * mechanism.joints}
          </body>
        </body>
      </worldbody>
      <tendon>{cables if scenario.cable_hz > 0 else ""}</tendon>
    </mujoco>"""


def _open_link(
    mechanism: Mechanism, index: int, joint: JointPhysics, scenario: Scenario, step_s: float
) -> str:
    """The body's frame is the link's Denavit-Hartenberg frame, so its hinge is the previous frame's z."""
    a, d, alpha_deg = mechanism.dh_a_m[index], mechanism.dh_d_m[index], mechanism.dh_alpha_deg[index]
    sin, cos = math.sin(math.radians(alpha_deg)), math.cos(math.radians(alpha_deg))
    hinge = f'joint pos="{_numbers((-a, -d * sin, -d * cos))}" axis="{_numbers((0, sin, cos))}"'
    stops_rad = (*joint.stops_rad, mechanism.rest_rad[index])
    hinges = f"""<{hinge} range="{min(stops_rad)} {max(stops_rad)}" armature="{joint.rotor_inertia_kg_m2}"
        frictionloss="{joint.coulomb_nm}" damping="{joint.viscous_nm_s_rad}"/>"""
    play = f'{hinge} name="play{index}" armature="{_PLAY_INERTIA_KG_M2}"'
    if scenario.cable_hz > 0:
        # The least damping that keeps an explicit spring stable on any inertia.
        hinges += f'<{play} damping="{_cable_nm_rad(mechanism, index, scenario) * step_s / 2}"/>'
    elif scenario.backlash_rad > 0:
        hinges += f'<{play} range="{_slack(scenario)}"/>'
    zero_rad = mechanism.zeros_rad[index]
    origin_m = a * math.cos(zero_rad), a * math.sin(zero_rad), d
    placed = _placed(origin_m, (alpha_deg, 0, math.degrees(zero_rad)))
    return f"""<body name="link{index + 1}" {placed}>{hinges}
        <inertial mass="{max(mechanism.mass_kg[index], _MIN_MASS_KG)}"
            pos="{_numbers(mechanism.centre_of_mass_m[index])}"
            fullinertia="{_numbers(joint.link_inertia_kg_m2)}"/>"""


def _cable(mechanism: Mechanism, index: int, scenario: Scenario) -> str:
    stiffness = _cable_nm_rad(mechanism, index, scenario)
    return f"""<fixed stiffness="{stiffness}" springlength="{_slack(scenario)}">
        <joint joint="play{index}" coef="1"/></fixed>"""


def _cable_nm_rad(mechanism: Mechanism, index: int, scenario: Scenario) -> float:
    return mechanism.inertia_kg_m2[index] * (math.tau * scenario.cable_hz) ** 2


def _slack(scenario: Scenario) -> str:
    return _numbers((-scenario.backlash_rad / 2, scenario.backlash_rad / 2))


def _sphere(mass_kg: float, inertia_m2: float) -> str:
    return f'<inertial pos="0 0 0" mass="{mass_kg}" diaginertia="{_numbers([mass_kg * inertia_m2] * 3)}"/>'


def _placed(position_m: Iterable[float], rpy_deg: Iterable[float]) -> str:
    return f'pos="{_numbers(position_m)}" euler="{_numbers(map(math.radians, rpy_deg))}"'


def _numbers(values: Iterable[float]) -> str:
    return " ".join(str(float(value)) for value in values)
