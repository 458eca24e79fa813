import math

import numpy as np
import pytest

from gazed.tools.sim.rover.plant import Faults, RoverPlant, RoverSetup
from support.rover import rover_rig


def driven(duty, steps=4000, seed=0, **setup):
    plant = RoverPlant(rover_rig().chassis, RoverSetup(odometry_errors=False, **setup), seed)
    plant.duty[:] = duty
    plant.step(steps)
    return plant


@pytest.mark.parametrize("build", ["small", "family", "paper"])
def test_the_steady_speed_balances_voltage_and_friction(build):
    p = driven(0.5, 8000, build=build)
    per_volt = p["kt_nm_a"] / p["resistance_ohm"]
    speed = (per_volt * p["voltage_v"] - p["coulomb_nm"]) / (per_volt * p["ke_v_s"] + p["viscous_nm_s"])
    assert p.wheel_rad_s == pytest.approx(speed, rel=1e-3)
    assert p["speed_m_s"] == pytest.approx(0.075 * speed[0], rel=1e-3)


def test_gears_stick_below_their_breakaway_voltage():
    assert not driven(0.02).pose.any()


def test_an_undriven_rover_rolls_down_a_steep_slope():
    assert driven(0.0, faults=Faults(slope_deg=8.0)).pose[0] < -0.05


def test_a_faster_right_wheel_turns_left_from_the_start_pose():
    x, y, heading = driven([0.3, 0.2], 2000, start_pose=(1.0, 2.0, math.pi / 2)).pose
    assert x < 1.0 < 2.0 < y
    assert heading > math.pi / 2


def test_backlash_is_taken_up_and_never_exceeded():
    for duty in (0.3, -0.3):
        plant = driven(duty, 200, backlash_deg=0.5)
        assert np.degrees(plant["motor_rad"] - plant["wheel_rad"]) == pytest.approx(math.copysign(0.5, duty))


def test_faults_come_at_their_time_and_seeds_draw_the_rover():
    setup = {"faults": Faults(payload=True), "faults_at_s": 1.0}
    mass_kg = driven(0, 2000, **setup)["mass_kg"]
    assert driven(0, 2001, **setup)["mass_kg"] == 2 * mass_kg
    assert driven(0, 1, seed=1)["mass_kg"] != mass_kg
