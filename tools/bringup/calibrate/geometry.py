"""Where a camera is, and how a turn of its mount goes into the rig file. A pose is 3 x 4: axes, origin."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from ....config.mechanism import Mechanism
from ....config.rig import Rig
from ....rt_loop.compiler import Floats
from ....rt_loop.dock.scene import fixed_mount
from ....rt_loop.kinematics.chain import new_chain, place_links, rpy_rotation
from .estimate import Reading, Result, rounded

TURN_PRIOR_RAD, SHIFT_PRIOR_M = np.radians(10.0), 0.003
MOUNT_PRIOR = np.repeat([TURN_PRIOR_RAD, SHIFT_PRIOR_M], 3)
"""A mount's error: a rotation vector in the camera's frame, then what a ruler leaves of its position."""
# About the camera's x, y and z: the sign that makes each read as named, and the largest sd that is offered.
_TURNS = (("pitch, down", -1, 0.3), ("yaw, left", -1, 0.3), ("roll, clockwise", 1, 0.5))
# Roll, pitch and yaw stay readable if none changes by more than this many times the turn.
READABLE_TURNS, LARGEST_TRIM_DEG = 3.0, 45.0


def last_links(mechanism: Mechanism, angles_rad: Floats) -> Floats:
    """The last link's pose on the body, for each row of angles."""
    chain, joints, poses = new_chain(mechanism)[0], mechanism.joints, []
    for angles in np.ascontiguousarray(angles_rad):
        place_links(chain, angles, joints)
        poses.append(np.column_stack([chain["rotation"][joints], chain["origin_m"][joints]]))
    return np.array(poses)


def stated_mount(rig: Rig) -> Floats:
    """The camera's pose on the last link or, with no joints, on the body."""
    if mechanism := rig.mechanism:
        return np.column_stack([rpy_rotation(mechanism.camera_mount_rpy_deg), mechanism.camera_position_m])
    assert rig.devices.camera
    return fixed_mount(rig.devices.camera)


def corrected(mount: Floats, error: Floats) -> Floats:
    return np.column_stack(
        [mount[:, :3] @ Rotation.from_rotvec(error[:3]).as_matrix(), mount[:, 3] + error[3:]]
    )


def into(poses: Floats, points_m: Floats) -> Floats:
    """Points in the frames of the poses."""
    return np.einsum("...i,...ij->...j", points_m - poses[..., 3], poses[..., :3])


def rpy_deg(rotation: Floats, near_deg: Sequence[float] = (0.0, 0.0, 0.0)) -> list[float]:
    """Of the angles that give this rotation, those nearest to `near_deg`."""
    with warnings.catch_warnings(action="ignore"):  # At a pitch of 90° any of the many answers will do.
        roll, pitch, yaw = Rotation.from_matrix(rotation).as_euler("xyz", degrees=True)
    ways = np.array([[roll, pitch, yaw], [roll + 180, 180 - pitch, yaw + 180]])
    changes = (ways - near_deg + 180) % 360 - 180
    return rounded(near_deg + changes[abs(changes).sum(axis=1).argmin()], 3)


def _readable_mount(mechanism: Mechanism, rotation: Floats) -> dict[str, object]:
    """Near a pitch of 90° no small change of roll, pitch and yaw gives every small turn. A trim does."""
    stated_deg = mechanism.camera_rpy_deg
    trim_deg = Rotation.from_matrix(rpy_rotation(stated_deg).T @ rotation).as_rotvec(degrees=True)
    angles_deg, turn_deg = rpy_deg(rotation, stated_deg), float(np.linalg.norm(trim_deg))
    if (
        abs(np.subtract(angles_deg, stated_deg)).max() > READABLE_TURNS * turn_deg
        and turn_deg < LARGEST_TRIM_DEG
    ):
        return {"mechanism.camera_trim_deg": rounded(trim_deg, 3)}
    untrimmed = {"mechanism.camera_trim_deg": [0.0] * 3} if any(mechanism.camera_trim_deg) else {}
    return {"mechanism.camera_rpy_deg": angles_deg, **untrimmed}


def mount_result(rig: Rig, turn_rad: Floats, sd_rad: Floats, remedy: str) -> Result:
    """A turn that the views leave open stays as the rig file has it."""
    readings = [
        Reading(f"camera {name}", "deg", None, sign * turn, sd, sd <= largest_sd)
        for (name, sign, largest_sd), turn, sd in zip(
            _TURNS, np.degrees(turn_rad).tolist(), np.degrees(sd_rad).tolist(), strict=True
        )
    ]
    known = np.array([reading.determined for reading in readings])
    rotation = corrected(stated_mount(rig), np.append(known * turn_rad, np.zeros(3)))[:, :3]
    changes: dict[str, object] = {}
    if not rig.mechanism:
        # A camera on the body has no key for roll.
        readings, known, (x, y, z) = readings[:2], known[:2], rotation[:, 2]
        angles_deg = rounded(np.degrees([-np.arcsin(z), np.arctan2(y, x)]), 2)
        keys = ("devices.camera.pitch_deg", "devices.camera.yaw_deg")
        changes = {key: angle for key, angle, ok in zip(keys, angles_deg, known, strict=True) if ok}
    elif known.any():
        changes = _readable_mount(rig.mechanism, rotation)
    shortfall = "" if known.all() else f"The views leave a turn of the camera open. {remedy}"
    return Result("camera", readings, changes, shortfall)
