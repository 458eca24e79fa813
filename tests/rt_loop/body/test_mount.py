import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gazed.config.load import change, load_rig
from gazed.rt_loop.body.mount import RATE, TARGET, locate_mount, new_mount
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.tick import TICK

MOUNTING_DEG = [170.0, -20.0, 90.0]
TARGET_M = np.array([3.0, 1.0, 0.5])
AXIS = np.array([0.6, 0.0, 0.8])


def worst_errors(imu_heading_rad, silent=lambda time_s: False):
    """The body rocks about a slanted axis; a turned IMU reports at 250 Hz, 2 ms late, to a 1 kHz loop."""
    rig = change(load_rig("pantilt"), {"devices.imu.rpy_deg": MOUNTING_DEG})
    mount, ticks = new_mount(rig), new_record(TICK)
    mounting = Rotation.from_euler("xyz", MOUNTING_DEG, degrees=True)
    ticks["target_m"], mount["target_is_point"] = TARGET_M, 1.0

    def body(time_s):
        return Rotation.from_rotvec(AXIS * 0.1 * (1 - np.cos(5 * time_s))), AXIS * 0.5 * np.sin(5 * time_s)

    errors = []
    for k in range(600):
        time_s = k / 1e3
        if k % 4 == 0 and not silent(time_s):
            attitude, rate = body(time_s - 0.002)
            heading = Rotation.from_rotvec([0, 0, imu_heading_rad(time_s)])
            ticks["imu_captured_s"] = time_s - 0.002
            ticks["imu_attitude"] = (heading * attitude * mounting).as_quat()
            ticks["imu_rate_rad_s"] = mounting.inv().apply(rate)
        locate_mount(mount, ticks, time_s)
        if k > 450:
            attitude, rate = body(time_s)
            seen_m, motion = (
                attitude.inv().apply(TARGET_M) - rig.mechanism.base_position_m,
                mount["motion"][0],
            )
            errors.append([np.linalg.norm(motion[TARGET] - seen_m), np.linalg.norm(motion[RATE] - rate)])
    return np.max(errors, axis=0)


@pytest.mark.parametrize(
    "heading_rad",
    [lambda t: 0.0, lambda t: 2.5, lambda t: 1.0 if t < 0.3 else -2.0],
    ids=["0", "any", "restart"],
)
def test_the_target_is_placed_whatever_the_imu_calls_north(heading_rad):
    target_m, rate_rad_s = worst_errors(heading_rad)
    assert target_m < 5e-4
    assert rate_rad_s < 5e-3


def test_slow_odometry_moves_the_target_smoothly():
    rig = load_rig("scout")
    mount, ticks, ranges_m = new_mount(rig), new_record(TICK), []
    ticks["target_m"], mount["target_is_point"] = TARGET_M, 1.0
    for k in range(500):
        if k % 5 == 0:
            ticks["captured_s"], ticks["odometry"][0, 0] = k * 0.002, 0.3 * k * 0.002
        locate_mount(mount, ticks, k * 0.002)
        ranges_m.append(mount["motion"][0, TARGET, 0])
    assert np.diff(ranges_m[-100:]) == pytest.approx(-0.3 * 0.002, rel=0.01)


def test_lost_samples_are_bridged():
    assert worst_errors(lambda t: 0.0, silent=lambda t: 0.5 < t < 0.515)[0] < 5e-4
