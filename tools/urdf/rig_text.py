"""A rig file with the mechanism of a URDF."""

import textwrap
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from scipy.spatial.transform import Rotation

from ...config.devices.motors import MotorsSection
from ...config.errors import InputError
from ...config.load import validate
from ...config.mechanism import Mechanism
from ...config.rig import Rig
from .assume import assume, like_joints, target_ahead
from .chain import read_chain, tidy
from .frames import pose, rpy_deg
from .tree import Tree
from .write import UNSTATED


def with_urdf(rig_text: str, rig: Rig, path: Path, camera_link: str) -> tuple[str, list[str]]:
    """The new text, and what had to be assumed."""
    if not rig.mechanism:
        raise InputError(f"{rig.name} has no joints for a URDF to describe. Start from a rig that has.")
    try:
        tree = Tree(path)
        chain, notes = read_chain(tree, camera_link), tree.notes
        extras = _extras(tree, len(chain.joints))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    notes.insert(0, f"The joints are {', '.join(map(ascii, chain.joints))}, and the root link is the body.")
    stated = {key: value for key, value in chain.stated.items() if key not in _blank(chain.stated)}
    mechanism = _as_written(stated, extras) if extras else assume(stated, rig.mechanism, notes)

    document: Any = tomlkit.parse(rig_text)
    _fit_motors(document["devices"]["joints"], rig, len(chain.joints), notes)
    if rig.takes_speeds and not extras:
        _fit_stall_torques(document["devices"]["joints"], rig.mechanism, mechanism, notes)
    del document["mechanism"]
    document["mechanism"] = _table(mechanism)
    new = validate(tomllib.loads(tomlkit.dumps(document)), f"{path}, up to {camera_link!a}")
    assert new.mechanism
    if not extras and new.mechanism.head_axes and (target_m := target_ahead(new.mechanism)):
        document.setdefault("gaze", {})["target_m"] = target_m
    return _as_comment(notes) + tomlkit.dumps(document), notes


def _as_comment(notes: list[str]) -> str:
    lines = [
        line
        for note in notes
        for line in textwrap.wrap(note, 108, initial_indent="- ", subsequent_indent="  ")
    ]
    return "".join(
        f"# {line}\n" for line in ["The mechanism is from a URDF file, and this was assumed:", *lines]
    )


def _blank(stated: dict[str, Any]) -> list[str]:
    """Zeros that say nothing, or that stand for what the author left out."""
    blank = [key for key in ("dh_theta_deg", "link_inertia_kg_m2") if not np.any(stated[key])]
    return blank + ([] if all(stated["friction_nm"]) else ["friction_nm"])


def _extras(tree: Tree, joints: int) -> dict[str, Any]:
    """What `gazed urdf` wrote beside the chain, if it is still this chain."""
    try:
        extras = tomllib.loads(tree.extras or "")
        if extras and len(extras["ready_rad"]) == joints:
            Rotation.from_rotvec(extras["camera_trim_deg"])
            return extras | {UNSTATED: list(extras[UNSTATED])}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError("its <gazed> element is damaged. Remove it.") from None
    return {}


def _as_written(stated: dict[str, Any], extras: dict[str, Any]) -> dict[str, Any]:
    unstated, trim = extras.pop(UNSTATED), Rotation.from_rotvec(extras["camera_trim_deg"], degrees=True)
    untrimmed = pose(rpy_deg=stated["camera_rpy_deg"])[:3, :3] @ trim.as_matrix().T
    stated = stated | {"camera_rpy_deg": tidy(rpy_deg(untrimmed))}
    return {key: value for key, value in stated.items() if key not in unstated} | extras


def _fit_motors(table: Any, rig: Rig, joints: int, notes: list[str]) -> None:
    assert rig.mechanism
    section = rig.devices.joints
    if joints == rig.mechanism.joints:
        return
    if not isinstance(section, MotorsSection):
        raise InputError(
            f"{rig.name}'s driver moves {rig.mechanism.joints} joints, and the URDF has {joints} up to the "
            "camera. Start from another rig, such as pantilt."
        )
    for key, values in section:
        if isinstance(values, list) and len(values) == rig.mechanism.joints:
            table[key] = like_joints(values, joints)
    table["ids"] = list(range(min(section.ids), min(section.ids) + joints))
    notes.append(f"The motors have the ids {list(table['ids'])}.")


def _fit_stall_torques(table: Any, like: Mechanism, mechanism: dict[str, Any], notes: list[str]) -> None:
    """A load that needs more torque needs larger servos."""
    limits_nm = mechanism["torque_limit_nm"]
    sizes = np.maximum(np.divide(limits_nm, like_joints(like.torque_limit_nm, len(limits_nm))), 1.0)
    if "stall_torque_nm" in table and (sizes > 1).any():
        for key in table.keys() & {"stall_torque_nm", "torque_constant_nm_a"}:
            table[key] = (sizes * table[key]).round(2).tolist()
        notes.append(
            f"The load needs servos with a stall_torque_nm of {table['stall_torque_nm']}. State yours."
        )


def _table(mechanism: dict[str, Any]) -> Any:
    table = tomlkit.table()
    for key, value in sorted(mechanism.items(), key=lambda item: item[0] != "head_axes"):
        table[key] = value
        if isinstance(value, list) and any(isinstance(row, list) for row in value):
            table[key].multiline(True)
    return table
