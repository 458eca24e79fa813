import math

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.tools.sim.rover.plant import Faults, RoverPlant, RoverSetup
from gazed.tools.sim.scout import ScoutWorld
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


def test_the_unseen_forms_are_never_drawn_for_tuning():
    real, unseen = (
        {int(driven(0, 1, seed, flaws=flaws).record["gearmotors"]["friction"][0, 0]) for seed in range(12)}
        for flaws in ("real", "unseen")
    )
    assert len(real) == 2
    assert not real & unseen


@pytest.mark.parametrize("flaws", ["real", "unseen"])
@pytest.mark.parametrize("seed", range(4))
def test_real_gears_give_a_little_without_sliding_and_only_take_energy(seed, flaws):
    plant = driven(0.006, seed=seed, flaws=flaws)
    assert 0 < np.abs(plant["motor_rad"]).max() < 0.02
    assert np.abs(plant["motor_rad_s"]).max() < 0.01
    plant.duty[:] = 0.3
    plant.step(2000)
    assert plant.wheel_rad_s == pytest.approx(0.3 * 24 / plant["ke_v_s"], rel=0.2)
    plant.duty[:] = 0.0
    plant.step(4000)
    assert np.abs(plant.wheel_rad_s).max() < 0.05


@pytest.mark.parametrize("stated_s", [0.0, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_a_real_link_is_as_late_as_it_says_and_near_what_was_stated(seed, stated_s):
    plant = RoverPlant(rover_rig().chassis, RoverSetup(flaws="real"), seed, [stated_s] * 2)
    plant.duty[:] = 0.5
    plant.step(4000)
    late_s = (plant["wheel_rad"][0] - plant.sensed(0)[0]) / plant.wheel_rad_s[0]
    assert late_s == pytest.approx(plant.link_delay_s(), abs=0.002)
    assert 0 <= plant.link_delay_s() == pytest.approx(stated_s, abs=0.02)


def test_a_scout_delays_its_wheels_once():
    world = ScoutWorld(load_rig("scout", ["devices.wheels.link_delay_ms=100"]), 0, None, False, "nominal")
    world.plant.duty[:] = 0.3
    world.advance_to(0.6)
    late_s = (world.plant["motor_rad"][0] - world.plant.sensed(0)[0]) / world.plant.wheel_rad_s[0]
    assert late_s == pytest.approx(0.1, abs=0.005)
