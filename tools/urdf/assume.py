"""The keys of `[mechanism]` that a URDF lacks: poses from its geometry, drives and gains from another rig."""

import math
from typing import Any

import numpy as np

from ...config.mechanism import MAX_HEAD_AXES, Mechanism, Sway
from ...rt_loop.compiler import Floats
from ...rt_loop.kinematics.chain import gravity_torque, new_chain, place_links
from ...rt_loop.laws.gaze.head import SPEED_LIMIT_SHARE
from .frames import Mass, pose, tensor

POSES = 64
GRAVITY_SHARE = 0.4
"""The most of the sustained torque that holding the load may take."""
BALANCED_NM = 1e-3
FALL_STEP_RAD, NUDGE_RAD = 0.01, 0.2
ON_THE_STOP_RAD = 1e-4
"""A rest pose beyond a limit is one on a stop."""
TARGET_RANGE_M = 2.0
UP = np.array([0.0, 0.0, 1.0])


class Placed:
    """A mechanism's links and loads at any pose, on a level body."""

    def __init__(self, mechanism: Mechanism) -> None:
        self._mechanism, self._chain = mechanism, new_chain(mechanism)[0]
        self.low_rad = np.maximum(mechanism.position_min_rad, -math.tau)
        self.high_rad = np.minimum(mechanism.position_max_rad, math.tau)
        self._poses = np.random.default_rng(0).uniform(self.low_rad, self.high_rad, (POSES, mechanism.joints))

    def frames(self, q: Floats) -> Floats:
        """The base's, then each link's."""
        place_links(self._chain, q, len(q))
        frames = np.tile(np.eye(4), (len(q) + 1, 1, 1))
        frames[:, :3, :3], frames[:, :3, 3] = (
            self._chain.rotation[: len(q) + 1],
            self._chain.origin_m[: len(q) + 1],
        )
        return frames

    def camera(self, q: Floats) -> Floats:
        return self.frames(q)[-1] @ pose(
            self._mechanism.camera_position_m, self._mechanism.camera_mount_rpy_deg
        )

    def gravity_nm(self, q: Floats) -> Floats:
        torque_nm = np.zeros(len(q))
        place_links(self._chain, q, len(q))
        gravity_torque(self._chain, UP, torque_nm)
        return torque_nm

    def most_gravity_nm(self) -> Floats:
        return np.abs(list(map(self.gravity_nm, self._poses))).max(axis=0)

    def least_inertia_kg_m2(self) -> Floats:
        return np.min(list(map(self.inertia_kg_m2, self._poses)), axis=0)

    def inertia_kg_m2(self, q: Floats) -> list[float]:
        m, frames = self._mechanism, self.frames(q)
        sixes = m.link_inertia_kg_m2 or [[0.0] * 6] * m.joints
        parts = zip(m.mass_kg, m.centre_of_mass_m, sixes, frames[1:], strict=True)
        masses = [Mass(kg, np.array(centre_m), tensor(six)).moved(T) for kg, centre_m, six, T in parts]
        masses.append(Mass(m.payload_kg, np.array(m.payload_centre_m), np.zeros((3, 3))).moved(frames[-1]))
        return [
            sum(T[:3, 2] @ mass.inertia_about(T[:3, 3]) @ T[:3, 2] for mass in masses[j:])
            for j, T in enumerate(frames[:-1])
        ]


def like_joints(values: list[Any], joints: int) -> list[Any]:
    """Another rig's values, matched from the camera's end."""
    return [values[max(j, 0)] for j in range(len(values) - joints, len(values))]


def assume(stated: dict[str, Any], like: Mechanism, notes: list[str]) -> dict[str, Any]:
    """A whole `[mechanism]`."""
    joints = len(stated["dh_a_m"])
    head_axes = like.head_axes if joints == like.joints else min(joints, MAX_HEAD_AXES)
    placed = Placed(Mechanism.model_construct(**stated))
    quarter_rad = (placed.high_rad - placed.low_rad) / 4
    ready_rad = np.clip(0.0, placed.low_rad + quarter_rad, placed.high_rad - quarter_rad).round(2)
    found: dict[str, Any] = stated | {"head_axes": head_axes} | _drives(stated, placed, like, notes)
    if like.servo_lag_ms:
        found["servo_lag_ms"] = like_joints(like.servo_lag_ms, joints)
    found |= {"rest_rad": _fallen(placed, ready_rad).tolist(), "ready_rad": (ready_rad + 0.0).tolist()}
    found["move_speed_rad_s"] = min(
        like.move_speed_rad_s, SPEED_LIMIT_SHARE**2 * min(found["speed_limit_rad_s"])
    )
    if joints > head_axes:
        found["sway"] = {"rms_rad": like_joints(Sway().rms_rad, joints - head_axes)}
    notes.append(
        f"The limits were taken for stops, and rest_rad, {found['rest_rad']}, is where it would fall from "
        "ready_rad. `gazed home` takes the zero from that pose: check it, and the way between the two."
    )
    if found["payload_kg"] < 0.01:
        notes.append("The camera's link weighs nothing. Unless another includes the camera, set payload_kg.")
    return found


def target_ahead(mechanism: Mechanism) -> list[float] | None:
    """A point that the camera sees from the ready pose, unless it then looks straight up or down."""
    camera = Placed(mechanism).camera(np.array(mechanism.ready_rad))
    target_m = (camera[:3, 3] + TARGET_RANGE_M * camera[:3, 2]).round(2) + 0.0
    return target_m.tolist() if abs(camera[2, 2]) < math.cos(math.pi / 8) else None


def _drives(stated: dict[str, Any], placed: Placed, like: Mechanism, notes: list[str]) -> dict[str, Any]:
    def theirs(values: Any) -> Floats:
        return np.array(like_joints(list(values), len(stated["dh_a_m"])))

    like_kg_m2 = theirs(like.inertia_kg_m2)
    rotor_kg_m2 = np.maximum(like_kg_m2 - theirs(Placed(like).least_inertia_kg_m2()), like_kg_m2 / 2)
    size = (rotor_kg_m2 + placed.least_inertia_kg_m2()) / like_kg_m2
    # Efforts in URDF files are often placeholders, so one raises the drives' limit only as far as needed.
    gravity_nm, sustained_nm = placed.most_gravity_nm(), theirs(like.sustained_torque_nm)
    needed = np.maximum(gravity_nm / (GRAVITY_SHARE * np.maximum(sustained_nm, BALANCED_NM)), 1.0)
    allowed = np.divide(stated["torque_limit_nm"], theirs(like.torque_limit_nm))
    strength = np.minimum(needed, np.where(allowed > 0, allowed, 1.0))
    speeds = np.divide(stated["speed_limit_rad_s"], SPEED_LIMIT_SHARE)
    drives = {
        "inertia_kg_m2": size * like_kg_m2,
        "servo_kp_nm_rad": size * theirs(like.servo_kp_nm_rad),
        "servo_kd_nm_s_rad": size * theirs(like.servo_kd_nm_s_rad),
        "speed_limit_rad_s": np.minimum(theirs(like.speed_limit_rad_s), np.where(speeds > 0, speeds, np.inf)),
    }
    for key in ("torque_limit_nm", "torque_rate_limit_nm_s", "sustained_torque_nm", "breakaway_nm"):
        if values := getattr(like, key):
            drives[key] = strength * theirs(values)
    drives = {key: [float(f"{value:.4g}") for value in values] for key, values in drives.items()}
    notes += [
        "The rotors' inertias, and the gains for each kg·m², are those of the rig that this started from.",
        f"torque_limit_nm, {drives['torque_limit_nm']}, is that rig's, raised if the load needs it, "
        "and never above the file's effort.",
        f"speed_limit_rad_s, {drives['speed_limit_rad_s']}, is that rig's or twice the file's velocity, "
        "whichever is less. The head is asked for half of it at most, and passing it is a fault.",
    ]
    for j in np.flatnonzero(gravity_nm > drives["sustained_torque_nm"]):
        notes.append(
            f"Joint {j + 1} needs {gravity_nm[j]:.3g} N·m to hold its load, more than it may sustain."
        )
    return drives


def _fallen(placed: Placed, ready_rad: Floats) -> Floats:
    """Downhill from the ready pose. A load that is poised above its joint tips the camera down."""
    axes, ahead = placed.frames(ready_rad)[:-1, :3, 2], placed.camera(ready_rad)[:3, 2]
    q = ready_rad - NUDGE_RAD * np.where(np.cross(axes, ahead)[:, 2] > 0.01, 1.0, -1.0)
    q = np.where(abs(placed.gravity_nm(ready_rad)) > BALANCED_NM, ready_rad, q)
    has_fallen = np.zeros(len(q), bool)
    for _ in range(round(math.tau / FALL_STEP_RAD)):
        torque_nm = placed.gravity_nm(q)
        has_fallen |= (falls := abs(torque_nm) > BALANCED_NM)
        q = np.clip(q - FALL_STEP_RAD * np.sign(torque_nm) * falls, placed.low_rad, placed.high_rad)
        q = np.where(has_fallen, q, ready_rad)
    beyond_rad = ON_THE_STOP_RAD * (1.0 * (q == placed.high_rad) - (q == placed.low_rad))
    return np.where(beyond_rad != 0, q + beyond_rad, q.round(2)).round(6) + 0.0
