"""Rig files that are wrong on purpose, and their calibration against the true robot."""

import numpy as np
from scipy.spatial.transform import Rotation

from gazed.config.load import change
from gazed.rt_loop.kinematics.chain import rpy_rotation
from gazed.tools.bringup.calibrate.geometry import rpy_deg, stated_mount
from gazed.tools.bringup.calibrate.procedure import Calibration, parts_of
from gazed.tools.bringup.calibrate.stand_in import StandIn
from gazed.tools.bringup.station import lockstep_station
from gazed.tools.cli.measuring import changes_of


def turned(rpy, turn_deg):
    return rpy_deg(rpy_rotation(rpy) @ Rotation.from_rotvec(turn_deg, degrees=True).as_matrix())


def spoiled(rig, seed):
    """Every mass off by 15%, every mount by 2° about each axis, radius and track by 2%."""
    random, changes = np.random.default_rng([seed, *b"spoil"]), {}

    def signs(*shape):
        return random.choice([-1.0, 1.0], shape or None)

    if mechanism := rig.mechanism:
        changes["mechanism.mass_kg"] = ((1 + 0.15 * signs(mechanism.joints)) * mechanism.mass_kg).tolist()
        changes["mechanism.payload_kg"] = float((1 + 0.15 * signs()) * mechanism.payload_kg)
        changes["mechanism.camera_rpy_deg"] = turned(mechanism.camera_rpy_deg, 2 * signs(3))
    elif rig.devices.camera:
        changes |= {f"devices.camera.{key}": float(2 * signs()) for key in ("pitch_deg", "yaw_deg")}
    if rig.devices.imu:
        changes["devices.imu.rpy_deg"] = turned(rig.devices.imu.rpy_deg, 2 * signs(3))
    if rig.chassis:
        for key in ("wheel_radius_m", "half_track_m"):
            changes[f"chassis.{key}"] = float((1 + 0.02 * signs()) * getattr(rig.chassis, key))
    return change(rig, changes)


def calibrated(rig, truth, seed, only=(), scenario="real"):
    """The new rig, the results, and the world that was measured."""
    operator = StandIn(truth, seed, with_camera=not only or "wheels" in only, scenario=scenario)
    with lockstep_station(rig, operator.world, operator) as station:
        calibration = Calibration(station, parts_of(rig, only))
        calibration.measure()
    results = calibration.solve()
    return change(rig, changes_of(results)), results, operator.world


def angle_deg(rotation, other):
    return np.degrees(Rotation.from_matrix(rotation.T @ other).magnitude())


def camera_miss_deg(rig, truth):
    return angle_deg(stated_mount(rig)[:, :3], stated_mount(truth)[:, :3])


def imu_miss_deg(rig, truth):
    return angle_deg(rpy_rotation(rig.devices.imu.rpy_deg), rpy_rotation(truth.devices.imu.rpy_deg))
