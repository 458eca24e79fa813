"""A rig's mechanism as URDF. What URDF has no place for goes into one element that other readers skip."""

import math
from typing import Any

import numpy as np
import tomli_w
from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

from ...config.errors import InputError
from ...config.mechanism import Mechanism
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from .frames import Dh, Mass, pose, rpy_deg, six_of, tensor
from .tree import EXTRAS_TAG, TYPICAL_GYRATION_M

CAMERA_LINK = "camera_optical_frame"
UNSTATED = "unstated"
"""Lists the keys that the rig file left unset, for which the URDF has stand-ins."""
_IN_URDF = ("dh_", "base_", "camera_position", "camera_rpy", "payload_", "mass_", "centre_", "link_inertia")
_IN_URDF += ("position_", "speed_limit", "torque_limit")


def to_urdf(rig: Rig) -> str:
    if not (m := rig.mechanism):
        raise InputError(f"{rig.name} has no [mechanism] to write. Choose a rig that has joints.")
    robot = etree.Element("robot", name=rig.name)
    etree.SubElement(robot, "link", name="base_link")
    parent, origin = "base_link", pose(m.base_position_m, m.base_rpy_deg)
    for j, zero_rad in enumerate(m.zeros_rad):
        kind = "continuous" if m.endless[j] else "revolute"
        _add_motion(_add_joint(robot, f"joint_{j + 1}", kind, parent, f"link_{j + 1}", origin), m, j)
        parent, origin = (
            f"link_{j + 1}",
            Dh(m.dh_a_m[j], m.dh_d_m[j], m.dh_alpha_deg[j], math.degrees(zero_rad)).pose(),
        )
        ball = m.mass_kg[j] * TYPICAL_GYRATION_M**2 * np.eye(3)
        inertia = tensor(m.link_inertia_kg_m2[j]) if m.link_inertia_kg_m2 else ball
        _add_link(robot, parent, Mass(m.mass_kg[j], np.array(m.centre_of_mass_m[j]), inertia).moved(origin))
    _add_fixed(robot, parent, "tool_frame", origin)
    camera = pose(m.camera_position_m, m.camera_mount_rpy_deg)
    payload = Mass(m.payload_kg, np.array(m.payload_centre_m), np.zeros((3, 3)))
    _add_fixed(robot, "tool_frame", CAMERA_LINK, camera, payload.moved(np.linalg.inv(camera).astype(float)))
    if imu := rig.devices.imu:
        _add_fixed(robot, "base_link", "imu_link", pose(imu.position_m, imu.rpy_deg))

    extras = {
        key: value for key, value in m.model_dump(exclude_none=True).items() if not key.startswith(_IN_URDF)
    }
    unstated = [] if m.link_inertia_kg_m2 else ["link_inertia_kg_m2"]
    if all(m.friction_nm or [0]):
        del extras["friction_nm"]
    etree.SubElement(robot, EXTRAS_TAG).text = "\n" + tomli_w.dumps({UNSTATED: unstated} | extras)
    return '<?xml version="1.0"?>\n' + etree.tostring(robot, encoding="unicode", pretty_print=True)


def _numbers(values: Any) -> str:
    return " ".join(repr(round(float(value), 14) + 0.0) for value in np.ravel(values))


def _add_origin(element: Any, T: Floats) -> None:
    etree.SubElement(element, "origin", xyz=_numbers(T[:3, 3]), rpy=_numbers(np.radians(rpy_deg(T))))


def _add_joint(robot: Any, name: str, kind: str, parent: str, child: str, origin: Floats) -> Any:
    joint = etree.SubElement(robot, "joint", name=name, type=kind)
    etree.SubElement(joint, "parent", link=parent)
    etree.SubElement(joint, "child", link=child)
    _add_origin(joint, origin)
    return joint


def _add_motion(joint: Any, m: Mechanism, j: int) -> None:
    etree.SubElement(joint, "axis", xyz="0 0 1")
    limits = {"effort": m.torque_limit_nm[j], "velocity": m.speed_limit_rad_s[j]}
    if not m.endless[j]:
        limits |= {"lower": m.position_min_rad[j], "upper": m.position_max_rad[j]}
    etree.SubElement(joint, "limit", {key: _numbers(value) for key, value in limits.items()})
    if m.friction_nm:
        etree.SubElement(joint, "dynamics", friction=_numbers(m.friction_nm[j]))


def _add_link(robot: Any, name: str, mass: Mass | None) -> None:
    link = etree.SubElement(robot, "link", name=name)
    if mass:
        inertial = etree.SubElement(link, "inertial")
        _add_origin(inertial, pose(mass.centre_m))
        etree.SubElement(inertial, "mass", value=_numbers(mass.kg))
        keys = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
        etree.SubElement(
            inertial, "inertia", dict(zip(keys, map(_numbers, six_of(mass.inertia_kg_m2)), strict=True))
        )


def _add_fixed(robot: Any, parent: str, child: str, origin: Floats, mass: Mass | None = None) -> None:
    _add_joint(robot, f"{child}_joint", "fixed", parent, child, origin)
    _add_link(robot, child, mass)
