"""A head as its recording shows it: the rig file's links, plus each joint's drive and the real delay."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from ....config.devices.dynamixel import DynamixelSection
from ....config.mechanism import Mechanism
from ....config.rig import Rig
from ....daemon.recording.layout import Ticks
from ....rt_loop.compiler import Floats
from ....rt_loop.kinematics.chain import rpy_rotation
from ....rt_loop.laws.gaze.constants import DRIVE_LAG_S
from ....rt_loop.laws.gaze.feedback import POSES_PER_TURN
from ...sim.mechanism import FREE_POSITIONS, FREE_SPEEDS, MechanismPlant, mj
from ...sim.mechanism_physics import GRAVITY_M_S2, JointPhysics, Scenario, as_stated
from ...sim.rigs import typical_physics
from ..calibrate.estimate import Reading, Undetermined
from .identify import REMEDY, Equations, Signals, solve

SLIDING_RAD_S = 0.08
LARGEST_INERTIA_SD_SHARE, LARGEST_DELAY_SD_S, LEAST_ROTOR_SHARE = 0.2, 0.003, 0.05
_POINT_KG_M2 = (1e-7, 1e-7, 1e-7, 0.0, 0.0, 0.0)
_BEYOND_LIMITS_RAD = 0.05
# No gain mends an encoder's eccentricity, so the model has next to none.
_TRUE_ENCODER_TURNS = 100.0


@dataclass(frozen=True)
class HeadModel:
    """An entry for each joint of the head."""

    rotor_kg_m2: Floats
    """Whatever the rig file's masses do not account for."""
    least_link_kg_m2: Floats
    viscous_nm_s_rad: Floats
    coulomb_nm: Floats
    delay_s: Floats
    sampling_s: Floats
    resolution_rad: Floats
    """For every joint."""
    carriers: list[JointPhysics]
    """The joints that carry the head, which are not measured."""

    @property
    def inertia_kg_m2(self) -> Floats:
        return self.rotor_kg_m2 + self.least_link_kg_m2

    def perturbed(self, inertia: float, friction: float, delay: float) -> Self:
        """By these factors. The delay's is on the drive's lag too."""
        return replace(
            self,
            rotor_kg_m2=np.maximum(
                self.rotor_kg_m2 + (inertia - 1) * self.inertia_kg_m2, self.rotor_kg_m2 / 2
            ),
            viscous_nm_s_rad=friction * self.viscous_nm_s_rad,
            coulomb_nm=friction * self.coulomb_nm,
            delay_s=delay * (self.delay_s + DRIVE_LAG_S) - DRIVE_LAG_S,
        )

    def physics(self, mechanism: Mechanism) -> list[JointPhysics]:
        drives = zip(self.rotor_kg_m2, self.coulomb_nm, self.viscous_nm_s_rad, strict=True)
        first = len(self.carriers)
        return self.carriers + _physics(mechanism, [(0.0, 0.0, 0.0)] * first + list(drives))[first:]


def _carriers(rig: Rig) -> list[JointPhysics]:
    """As the simulator has them."""
    assert rig.mechanism
    return as_stated(typical_physics(rig), rig.mechanism)[rig.mechanism.carrier_axes]


def _physics(mechanism: Mechanism, drives: list[tuple[float, float, float]]) -> list[JointPhysics]:
    return [
        JointPhysics(
            _POINT_KG_M2,
            *drive,
            stops_rad=(low - _BEYOND_LIMITS_RAD, high + _BEYOND_LIMITS_RAD),
            encoder_turns=_TRUE_ENCODER_TURNS,
        )
        for drive, low, high in zip(
            drives, mechanism.position_min_rad, mechanism.position_max_rad, strict=True
        )
    ]


class Links:
    """The torque that the rig file's masses need."""

    def __init__(self, mechanism: Mechanism) -> None:
        physics = _physics(mechanism, [(0.0, 0.0, 0.0)] * mechanism.joints)
        self._plant = MechanismPlant(mechanism, physics, Scenario(spread=0.0), 0, moving_base=True)
        self._mechanism = mechanism

    def torque_nm(self, angles_rad: Floats, speeds: Floats, accelerations: Floats) -> Floats:
        """Speeds and accelerations start with the level body's, linear and then angular."""
        model, data, force = self._plant.model, self._plant.data, np.zeros(len(speeds))
        data.qpos[FREE_POSITIONS:], data.qvel[:], data.qacc[:] = angles_rad, speeds, accelerations
        for stage in (mj.mj_kinematics, mj.mj_comPos, mj.mj_comVel):
            stage(model, data)
        mj.mj_rne(model, data, 1, force)
        return force[FREE_SPEEDS:]

    def least_inertia_kg_m2(self) -> Floats:
        head, pose_rad = self._mechanism.head, np.array(self._mechanism.ready_rad)
        units, found = np.eye(FREE_SPEEDS + len(pose_rad))[FREE_SPEEDS:][head], []
        still, turn_rad = 0 * units[0], np.linspace(0, 2 * np.pi, POSES_PER_TURN, endpoint=False)
        for angles_rad in product(turn_rad, repeat=len(units) - 1):
            pose_rad[head][1:] = angles_rad
            pushed = np.array([self.torque_nm(pose_rad, still, unit) for unit in units])
            found.append((pushed - self.torque_nm(pose_rad, still, still))[:, head].diagonal())
        return np.min(found, axis=0)


def identify_head(rig: Rig, recorded: Rig, ticks: Ticks) -> tuple[HeadModel, list[Reading]]:
    """`recorded` is the rig file as it was when the ticks were taken."""
    assert rig.mechanism
    mechanism, head = rig.mechanism, range(rig.mechanism.joints)[rig.mechanism.head]
    signals, links = Signals(recorded, ticks, mechanism.head), Links(mechanism)
    q, v, a = np.stack([signals.motion(joint) for joint in range(mechanism.joints)], axis=-1)
    speeds, accelerations = map(np.hstack, zip(_body_motion(rig, signals), (v, a), strict=True))
    # A Dynamixel's encoder lies beyond the play of its gears.
    systems, rattles = [], isinstance(rig.devices.joints, DynamixelSection)
    for j in head:
        rows = signals.sliding(v[:, j], SLIDING_RAD_S)
        # The last two take up an error in gravity, and the pull of a cable.
        features = np.column_stack(
            [a[:, j], v[:, j], np.sign(v[:, j]), q[:, j] - q[:, j].mean(), np.ones(len(q))]
        )
        known_nm = np.array([links.torque_nm(q[k], speeds[k], accelerations[k])[j] for k in rows])
        # A shaken joint leaves a reference that stands still. A tracking one follows its reference.
        is_pushed = bool(ticks["reference"][:, j].std() < q[:, j].std() / 2)
        efforts_nm = signals.efforts(j, rows)
        systems.append(
            Equations(rig.axis_name(j), rows, features[rows], efforts_nm, known_nm, rattles and is_pushed)
        )
    found, least_kg_m2 = solve(systems, signals.lags_s), links.least_inertia_kg_m2()
    (rotor, viscous, coulomb), (rotor_sd, viscous_sd, coulomb_sd) = found.parameters.T[:3], found.sd.T[:3]
    inertia = rotor + least_kg_m2
    if found.lag_sd_s > LARGEST_DELAY_SD_S or (rotor_sd > LARGEST_INERTIA_SD_SHARE * abs(inertia)).any():
        raise Undetermined(f"The recording leaves the delay or an inertia open. {REMEDY}")
    if (light := rotor < -LARGEST_INERTIA_SD_SHARE * least_kg_m2).any():
        raise Undetermined(
            f"{systems[light.argmax()].name} is lighter than the rig file's masses. Run `gazed calibrate`."
        )
    model = HeadModel(
        np.maximum(rotor, LEAST_ROTOR_SHARE * inertia),
        least_kg_m2,
        viscous.clip(0),
        coulomb.clip(0),
        signals.delays_s(found.lag_s - DRIVE_LAG_S),
        signals.sampling_s,
        ticks["resolution_rad"][-1, rig.joint_axes],
        _carriers(rig),
    )
    readings = []
    for k, j in enumerate(head):
        rows = (
            ("inertia", "kg m2", mechanism.inertia_kg_m2[j], inertia[k], rotor_sd[k]),
            (
                "dry friction",
                "N m",
                mechanism.friction_nm[j] if mechanism.friction_nm else None,
                coulomb[k],
                coulomb_sd[k],
            ),
            ("viscous friction", "N m s", None, viscous[k], viscous_sd[k]),
            ("delay", "ms", 1e3 * rig.link_delays_s()[j], 1e3 * model.delay_s[k], 1e3 * found.lag_sd_s),
        )
        readings += [Reading(f"joint {j + 1} {row[0]}", *row[1:]) for row in rows]
    return model, readings


def _body_motion(rig: Rig, signals: Signals) -> tuple[Floats, Floats]:
    """The speeds and accelerations with which a level body would feel what the IMU felt."""
    still, ticks = np.zeros((len(signals.times_s), 3)), signals.ticks
    if not (imu := rig.devices.imu):
        return np.hstack([still, still]), np.hstack([still, still])
    (rate, spin_up, _), (force, _, _) = (
        np.stack([signals.smoothed(ticks["imu_captured_s"], column) for column in ticks[name].T], axis=-1)
        @ rpy_rotation(imu.rpy_deg).T
        for name in ("imu_rate_rad_s", "imu_acceleration_m_s2")
    )
    lever = np.cross(spin_up, imu.position_m) + np.cross(rate, np.cross(rate, imu.position_m))
    return np.hstack([still, rate]), np.hstack([force - lever - (0, 0, GRAVITY_M_S2), spin_up])
