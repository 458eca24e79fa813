"""The keys of `[mechanism]` that a URDF states: those of the chain from its root to the camera."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import inv

from ...config.base import MAX_AXES
from ...config.errors import InputError
from ...config.mechanism import PARALLEL_RAD
from ...rt_loop.compiler import Floats
from .frames import ROUNDED_RAD, Dh, dh_to, joined, pose, rpy_deg, six_of, with_z_along
from .tree import Tree, check_numbers, origin_of

TURNING = ("revolute", "continuous")
MOST_TURNS = 3
"""Limits beyond this are in degrees, unless they are so huge as to mean none."""
OPTICAL = pose(rpy_deg=(-90, 0, -90))
"""The frame with z ahead and y down, in the one with x ahead and z up."""


class Chain(NamedTuple):
    joints: list[str]
    stated: dict[str, Any]
    """By the keys of `[mechanism]`. An effort or velocity that the file lacks is 0."""


def read_chain(tree: Tree, camera_link: str) -> Chain:
    path = tree.path_to(camera_link)
    joints = _turning_joints(tree, path, camera_link)
    poses = tree.placed(path[0].parent, np.eye(4))
    axes = [poses[joint.child] @ with_z_along(_axis_of(joint)) for joint in joints]
    frames, links = _dh_frames(tree, joints, axes, poses[path[-1].parent] if tree.extras else axes[-1])
    to_last = inv(frames[-1])
    camera = to_last @ poses[camera_link] @ _to_optical(tree, path[-1], poses[camera_link], axes[-1])

    # The camera's link is the payload, unless it is the last joint's own.
    payload_link = None if camera_link == joints[-1].child else camera_link
    stops = [*(joint.child for joint in joints[1:]), payload_link]
    carried = [
        tree.masses(tree.placed(joint.child, inv(frame) @ poses[joint.child], stop))
        for joint, frame, stop in zip(joints, frames, stops, strict=True)
    ]
    payload = joined(
        tree.masses(tree.placed(camera_link, to_last @ poses[camera_link])) if payload_link else []
    )
    masses = [joined(parts) for parts in carried]
    inertias = [mass.inertia_kg_m2 for mass in masses]
    inertias[-1] = inertias[-1] + payload.inertia_kg_m2
    for joint, parts in zip(joints, carried, strict=True):
        if not parts:
            tree.notes.append(f"What joint {joint.name!a} turns has no mass in the file. Set its mass_kg.")
    riding = tree.placed(joints[0].child, np.eye(4)).keys() - {joint.child for joint in joints}
    if held := sorted(tree.joint_to[link].name for link in riding if tree.joint_to[link].type != "fixed"):
        tree.notes.append(f"These joints were taken as fixed at 0: {', '.join(map(ascii, held[:12]))}.")

    low, high, effort, velocity = zip(*map(_limits_of, joints), strict=True)
    friction_nm = [getattr(joint.dynamics, "friction", None) or 0.0 for joint in joints]
    stated = dict(
        zip(("dh_a_m", "dh_d_m", "dh_alpha_deg", "dh_theta_deg"), zip(*links, strict=True), strict=True)
    )
    stated |= {
        "base_position_m": axes[0][:3, 3],
        "base_rpy_deg": rpy_deg(axes[0]),
        "camera_position_m": camera[:3, 3],
        "camera_rpy_deg": rpy_deg(camera),
        "payload_kg": payload.kg,
        "payload_centre_m": payload.centre_m,
        "mass_kg": [mass.kg for mass in masses],
        "centre_of_mass_m": [mass.centre_m for mass in masses],
        "link_inertia_kg_m2": list(map(six_of, inertias)),
        "friction_nm": friction_nm,
        "position_min_rad": low,
        "position_max_rad": high,
        "speed_limit_rad_s": velocity,
        "torque_limit_nm": effort,
    }
    return Chain([joint.name for joint in joints], {key: tidy(value) for key, value in stated.items()})


def tidy(value: Any) -> Any:
    """Plain floats, without the dust of arithmetic."""
    return (np.round(np.array(value, float), 10) + 0.0).tolist()


def _turning_joints(tree: Tree, path: list[Any], camera_link: str) -> list[Any]:
    joints = [joint for joint in path if joint.type in TURNING]
    if not 0 < len(joints) <= MAX_AXES:
        raise InputError(
            f"{len(joints)} revolute joints lead to {camera_link!a}, and a mechanism has 1 to {MAX_AXES}. "
            "Name a link on the head with --camera-link."
        )
    for joint in path:
        if joint.mimic and joint.type != "fixed":
            raise InputError(
                f"joint {joint.name!a} mimics another, and each on the way to the camera needs its own motor."
            )
    for joint in itertools.takewhile(lambda joint: joint.type not in TURNING, path):
        if joint.type != "fixed":
            tree.notes.append(f"The {joint.type} joint {joint.name!a} was taken as fixed at 0.")
    return joints


def _axis_of(joint: Any) -> Floats:
    axis = joint.axis or [1.0, 0.0, 0.0]
    check_numbers(axis, joint.name)
    if np.linalg.norm(axis) < ROUNDED_RAD:
        raise InputError(f"joint {joint.name!a} has no direction for its axis. Give one such as 0 0 1.")
    return np.array(axis, float)


def _dh_frames(
    tree: Tree, joints: list[Any], axes: list[Floats], tool: Floats
) -> tuple[list[Floats], list[Dh]]:
    """Each link's frame and row. The last frame is `tool` if a row leads there, and else the last joint's."""
    frames, links = [axes[0]], []
    for joint, axis in zip(joints[1:], axes[1:], strict=True):
        link, bent_rad = dh_to(inv(frames[-1]) @ axis)
        if bent_rad > ROUNDED_RAD:
            tree.notes.append(
                f"Joint {joint.name!a} is {bent_rad:.1g} rad off parallel to the last, and was made so."
            )
        frames, links = [*frames, frames[-1] @ link.pose()], [*links, link]
    link, _ = dh_to(inv(frames[-1]) @ tool)
    if not np.allclose(frames[-1] @ link.pose(), tool, rtol=0, atol=1e-8):
        link, _ = dh_to(inv(frames[-1]) @ axes[-1])
    return [*frames[1:], frames[-1] @ link.pose()], [*links, link]


def _to_optical(tree: Tree, joint: Any, camera: Floats, last_axis: Floats) -> Floats:
    """From the camera link's frame to the camera's."""
    if "optical" in joint.child.lower():
        tree.notes.append(f"The camera looks along z of {joint.child!a}, with y down.")
        return np.eye(4)
    is_useless = abs(camera[:3, 0] @ last_axis[:3, 2]) > math.cos(PARALLEL_RAD)
    if is_useless and np.allclose(origin_of(joint, joint.name)[:3, :3], OPTICAL[:3, :3], atol=0.01):
        tree.notes.append(
            f"The camera looks along z of {joint.child!a}: it is turned like an optical frame, "
            "and its x lies along the last joint."
        )
        return np.eye(4)
    tree.notes.append(f"The camera looks along x of {joint.child!a}, with z up.")
    return OPTICAL


def _limits_of(joint: Any) -> tuple[float, float, float, float]:
    limit = joint.limit
    if joint.type == "continuous":
        low, high = -math.inf, math.inf
    elif limit and limit.lower < limit.upper:
        low, high = limit.lower, limit.upper
    else:
        raise InputError(f"joint {joint.name!a} has no range. Give it a <limit> with lower below upper.")
    if min(-low, high) > 360:
        low, high = -math.inf, math.inf
    elif max(-low, high) > MOST_TURNS * math.tau:
        raise InputError(
            f"joint {joint.name!a} has limits of {low:g} to {high:g}. Give radians, not degrees."
        )
    effort, velocity = (
        x if 0 < x < math.inf else 0.0 for x in ((limit.effort, limit.velocity) if limit else (0, 0))
    )
    return low, high, effort, velocity
