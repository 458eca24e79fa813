"""Gravity moments, from slow passes through poses in both directions, so that friction cancels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import approx_fprime
from scipy.stats import qmc

from ....config.mechanism import Mechanism
from ....rt_loop.compiler import Floats
from ....rt_loop.kinematics.chain import (
    GRAVITY_M_S2,
    first_moments,
    gravity_torque,
    new_chain,
    place_links,
    rpy_rotation,
)
from ..station import Station
from .estimate import Reading, Result, Undetermined, fit, rounded
from .guide import Guide, inner_limits

POSES, SPREAD_RAD, BACK_ALONG_PATH = 12, 0.5, 0.6
# Neighbours differ, or one motor of a differential would stand still and its friction would not cancel.
PASS_REACH_RAD = (0.06, 0.1)
# Centrifugal torque does not cancel either, and at this speed it is below the noise.
PASS_SPEED_RAD_S = 0.17
POSES_AVERAGED = 8
# How wrong a rig file is expected to be: a link's mass and the payload by a share, a centre by a distance.
MASS_PRIOR, PAYLOAD_PRIOR, CENTRE_PRIOR_M = 0.2, 0.5, 0.015
# Shares of a joint's torque limit.
FIRST_NOISE, LEAST_NOISE, TOLERATED_NOISE = 0.002, 0.0002, 0.005
UNCANCELLED_SHARE = 0.04
"""Friction is not quite the same both ways, and no number of poses averages that out."""
REWEIGHTINGS, LEAST_POSES, DETERMINED_SHARE = 3, 6, 0.5
_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Visit:
    centre_rad: Floats
    passes: list[Floats]
    """There and back. For each tick, the angles and then the torques."""


class Gravity:
    def __init__(self, station: Station, guide: Guide) -> None:
        assert station.rig.mechanism
        self._station, self._guide, self._mechanism = station, guide, station.rig.mechanism
        self._poses_rad, self._visits = plan_poses(self._mechanism), []
        self.motion = (
            f"The joints unfold and visit {POSES} poses, within {SPREAD_RAD + max(PASS_REACH_RAD):g} rad "
            "of the last leg of their path. The body must stand level and still."
        )

    def measure(self) -> None:
        reach_rad = pass_reach_rad(self._mechanism)
        for pose_rad in self._poses_rad:
            self._guide.move_to(pose_rad - reach_rad)
            self._visits.append(
                Visit(pose_rad, [self._pass_to(pose_rad + way * reach_rad) for way in (1, -1)])
            )

    def _pass_to(self, pose_rad: Floats) -> Floats:
        ticks, joints, rows = self._station.ticks, self._station.rig.joint_axes, []
        signals = ticks["position_rad"][0, joints], ticks["effort"][0, joints]
        self._guide.move_to(pose_rad, PASS_SPEED_RAD_S, lambda: rows.append(np.array(signals)))
        return np.array(rows)

    def solve(self) -> list[Result]:
        return [solve_gravity(self._mechanism, self._visits)]


def pass_reach_rad(mechanism: Mechanism) -> Floats:
    low, high = inner_limits(mechanism)
    reach_rad = np.minimum(np.resize(PASS_REACH_RAD, mechanism.joints), (high - low) / 2)
    return np.where(feels_gravity(mechanism), reach_rad, 0.0)


def plan_poses(mechanism: Mechanism) -> Floats:
    """They spread less the further back along the path they lie, where the robot is nearer to itself."""
    ready, before = np.array([mechanism.ready_rad, [mechanism.rest_rad, *mechanism.path_rad][-1]])
    back = np.linspace(BACK_ALONG_PATH, -BACK_ALONG_PATH / 2, POSES).clip(0)[:, None]
    offsets = 2 * qmc.LatinHypercube(mechanism.joints, rng=np.random.default_rng(0)).random(POSES) - 1
    offsets[:, ~feels_gravity(mechanism)] = 0
    poses = ready + back * (before - ready) + (1 - back) * SPREAD_RAD * offsets
    return poses.clip(*inner_limits(mechanism, pass_reach_rad(mechanism)))


def feels_gravity(mechanism: Mechanism) -> NDArray[np.bool]:
    """False for the leading joints whose axes are vertical."""
    chain = new_chain(mechanism)[0]
    place_links(chain, np.array(mechanism.ready_rad), mechanism.joints)
    axes = chain["rotation"][: mechanism.joints, :, 2]
    return np.logical_or.accumulate(np.linalg.norm(np.cross(axes, _UP), axis=1) > 0.1)


def regressor(mechanism: Mechanism, angles_rad: Floats) -> Floats:
    """Times the flattened first moments, it gives the mean gravity torques over the rows of angles."""
    chain, joints = new_chain(mechanism)[0], mechanism.joints
    moments, columns = chain["moment_kg_m"].reshape(-1), np.zeros((len(angles_rad), 3 * joints, joints))
    for angles, torques in zip(np.ascontiguousarray(angles_rad), columns, strict=True):
        place_links(chain, angles, joints)
        for k, torque_nm in enumerate(torques):
            moments[:], moments[k] = 0.0, 1.0
            gravity_torque(chain, _UP, torque_nm)
    return columns.mean(axis=0).T


def joint_moments(mechanism: Mechanism) -> Floats:
    """All that gravity can tell: the two components across each joint of the moment that turns with it."""
    moments, beyond = np.zeros((mechanism.joints, 2)), 0.0
    for j, moment in reversed(list(enumerate(first_moments(mechanism)))):
        *moments[j], beyond = rpy_rotation([mechanism.dh_alpha_deg[j], 0, 0]) @ (moment + beyond * _UP)
    return moments


def solve_gravity(mechanism: Mechanism, visits: list[Visit]) -> Result:
    joints, limit_nm = mechanism.joints, np.array(mechanism.torque_limit_nm)
    loaded = feels_gravity(mechanism)
    Y, torque_nm, friction_nm, used = map(
        np.array, zip(*(_balance(mechanism, v) for v in visits), strict=True)
    )
    if (scarce := loaded & (used.sum(axis=0) < LEAST_POSES)).any():
        raise Undetermined(
            f"Joint {scarce.argmax() + 1} did not follow the slow passes. "
            "Free it, or raise its mechanism.servo_kp_nm_rad."
        )
    used &= loaded
    prior_sd = np.array([*[MASS_PRIOR] * joints, PAYLOAD_PRIOR, *[CENTRE_PRIOR_M] * 3 * (joints + 1)])

    def residuals(x: Floats) -> Floats:
        return used * (Y @ first_moments(_adjusted(mechanism, x)).ravel() - torque_nm) / noise_nm

    noise_nm = FIRST_NOISE * limit_nm
    found = fit(residuals, prior_sd)
    for _ in range(REWEIGHTINGS):
        # Each joint has two moments of its own to fit.
        scatter = np.sqrt(np.sum(found.residuals**2, axis=0) / np.maximum(used.sum(axis=0) - 2, 1))
        noise_nm = np.maximum(scatter * noise_nm, LEAST_NOISE * limit_nm)
        found = fit(residuals, prior_sd)
    friction_nm = np.median(friction_nm, axis=0)
    unexplained = noise_nm / np.maximum(friction_nm / 2, TOLERATED_NOISE * limit_nm)
    if unexplained.max() > 1:
        joint = unexplained.argmax()
        raise Undetermined(
            f"No masses explain the torque of joint {joint + 1}: {noise_nm[joint]:.2g} N·m are left. "
            "Check that the body is level and still, that no cable pulls, the joints' zero, and payload_kg."
        )

    def moments(x: Floats) -> Floats:
        return joint_moments(_adjusted(mechanism, x))[loaded].ravel()

    slope = np.array(approx_fprime(found.values, moments))
    sd, sd_before = np.sqrt(np.diag(slope @ found.covariance @ slope.T)), np.sqrt(slope**2 @ prior_sd**2)
    # A doubt that the joint's friction hides does no harm, however little the poses have lessened it.
    hidden_kg_m = np.repeat(friction_nm[loaded] / 2 / GRAVITY_M_S2, 2)
    known = sd <= np.maximum(DETERMINED_SHARE * sd_before, hidden_kg_m)
    sd = np.hypot(sd, np.repeat(UNCANCELLED_SHARE * friction_nm[loaded] / GRAVITY_M_S2, 2))
    names = [f"joint {j + 1} moment {axis}" for j in np.flatnonzero(loaded) for axis in "xy"]
    columns = moments(0 * prior_sd), moments(found.values), sd, known
    readings = [
        Reading(name, "kg m", *row) for name, *row in zip(names, *(c.tolist() for c in columns), strict=True)
    ]
    if not known.all():
        remedy = "Give the joints more room around mechanism.ready_rad, and check that no cable pulls."
        return Result("gravity", readings, shortfall=f"The poses leave a moment open. {remedy}")
    adjusted = _adjusted(mechanism, found.values)
    keys = ("mass_kg", "centre_of_mass_m", "payload_kg", "payload_centre_m")
    return Result(
        "gravity", readings, {f"mechanism.{key}": rounded(getattr(adjusted, key), 5) for key in keys}
    )


def _balance(mechanism: Mechanism, visit: Visit) -> tuple[Floats, Floats, Floats, NDArray[np.bool]]:
    """For each joint: the regressor and torque of both passes, its friction, and whether it came through."""
    joints, half_rad = mechanism.joints, pass_reach_rad(mechanism) / 2
    Y, torque_nm, used = np.zeros((2, joints, 3 * joints)), np.zeros((2, joints)), np.ones(joints, bool)
    for way, rows in enumerate(visit.passes):
        off_rad = rows[:, 0] - visit.centre_rad
        # Only the middle counts: there the joint slides, and gains as much speed as it loses.
        inside = abs(off_rad) < half_rad
        used &= inside.any(axis=0) & (off_rad.min(axis=0) < -half_rad) & (off_rad.max(axis=0) > half_rad)
        for j in np.flatnonzero(used):
            middle = rows[inside[:, j]]
            parts = np.array_split(middle[:, 0], min(POSES_AVERAGED, len(middle)))
            Y[way, j] = regressor(mechanism, np.array([part.mean(axis=0) for part in parts]))[j]
            torque_nm[way, j] = middle[:, 1, j].mean()
    return Y.mean(axis=0), torque_nm.mean(axis=0), (torque_nm[0] - torque_nm[1]) / 2, used


def _adjusted(mechanism: Mechanism, x: Floats) -> Mechanism:
    """`x` holds the logarithm of each mass's factor and then each centre's shift, the payload's last."""
    bodies = mechanism.joints + 1
    *mass_kg, payload_kg = np.exp(x[:bodies]) * [*mechanism.mass_kg, mechanism.payload_kg]
    *centres_m, payload_m = x[bodies:].reshape(-1, 3) + np.array(
        [*mechanism.centre_of_mass_m, mechanism.payload_centre_m]
    )
    links = {"mass_kg": mass_kg, "centre_of_mass_m": centres_m}
    return mechanism.model_copy(update=links | {"payload_kg": payload_kg, "payload_centre_m": payload_m})
