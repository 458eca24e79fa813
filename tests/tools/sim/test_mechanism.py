"""The MuJoCo plant, as a WAM."""

import math
from dataclasses import replace

import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.config.load import load_rig
from gazed.tools.sim.mechanism import MechanismPlant
from gazed.tools.sim.mechanism_model import GRAVITY_M_S2
from gazed.tools.sim.mechanism_physics import Scenario
from gazed.tools.sim.wam.physics import WAM_PHYSICS
from gazed.tools.sim.wam.world import WamWorld
from support.wam import VECTORS

RIG = load_rig("wam")
NOMINAL = Scenario(spread=0)
SMOOTH = [replace(joint, coulomb_nm=0, viscous_nm_s_rad=0) for joint in WAM_PHYSICS]


def plant_at_ready(scenario=NOMINAL, physics=WAM_PHYSICS, **options):
    plant = MechanismPlant(RIG.mechanism, physics, scenario, 1000, **options)
    plant.place(RIG.mechanism.ready_rad)
    return plant


def holding_torque_nm(plant):
    """MuJoCo's bias force, which a step leaves as it was at the step's start."""
    position_rad = plant.position_rad.copy()
    plant.step()
    plant.place(position_rad)
    return plant.data.qfrc_bias[-7:].copy()


def run(plant, duration_s):
    for _ in range(round(duration_s / plant.step_s)):
        plant.step()


def test_kinematics_gravity_and_inertias_are_libbarretts():
    links = VECTORS["model"]["links"]
    bare = {"payload_kg": 0.0, "camera_position_m": [0, 0, 0], "camera_rpy_deg": [0, 0, 0]}
    exact = {"mass_kg": [link["mass"] for link in links], "centre_of_mass_m": [link["com"] for link in links]}
    for masses, tolerance_nm in ((exact, 2e-5), ({}, 2e-3)):
        plant = MechanismPlant(RIG.mechanism.model_copy(update=bare | masses), WAM_PHYSICS, NOMINAL, 0)
        for pose in VECTORS["poses"]:
            plant.place(pose["q"])
            position_m, rotation = plant.camera_pose()
            assert position_m == pytest.approx(pose["tool_position"], abs=1e-9)
            assert rotation == pytest.approx(np.array(pose["tool_rotation"]), abs=1e-9)
            torque_nm = holding_torque_nm(plant) * VECTORS["model"]["g"] / GRAVITY_M_S2
            assert torque_nm == pytest.approx(pose["gravity_from_links"], abs=tolerance_nm)
    for link, joint in zip(links, WAM_PHYSICS, strict=True):
        tensor = np.array(link["inertia_at_com"])
        assert joint.link_inertia_kg_m2 == (*np.diag(tensor), *tensor[np.triu_indices(3, 1)])


def test_the_target_is_seen_where_it_is():
    plant = plant_at_ready()
    position_m, rotation = plant.camera_pose()
    target_m = position_m + rotation @ [0.6, -0.8, 2.0]
    assert plant.image_point(target_m) == pytest.approx((0.3, -0.4))
    assert plant.sight_error_rad(target_m) == pytest.approx(math.atan(0.5))
    assert math.isnan(plant.image_point(2 * position_m - target_m)[0])


def test_seeds_draw_different_machines_within_a_fifth():
    machines = [
        MechanismPlant(RIG.mechanism, WAM_PHYSICS, "stiff", seed).machine for seed in range(1000, 1010)
    ]
    shares = np.array(
        [
            [m.payload_kg / 0.5, m.joints[4].coulomb_nm / 0.4, m.ripple_cycles_per_turn[5] / 60]
            for m in machines
        ]
    )
    assert abs(shares - 1).max() <= 0.2 and np.ptp(shares, axis=0).min() > 0.15
    assert MechanismPlant(RIG.mechanism, WAM_PHYSICS, "STIFF", 1000).machine == machines[0]
    with pytest.raises(InputError, match="choose from real"):
        MechanismPlant(RIG.mechanism, WAM_PHYSICS, "bumpy", 0)


@pytest.mark.parametrize(
    ("scenario", "sticks_nm", "slips_nm"),
    [
        (NOMINAL, 0.037, 0.043),
        (Scenario(rough=True, spread=0), 0.05, 0.07),
        (Scenario(True, True, spread=0), 0.13, 0.17),
    ],
)
def test_breakaway_torque_of_the_last_joint(scenario, sticks_nm, slips_nm):
    for extra_nm, moves in ((sticks_nm, False), (slips_nm, True)):
        plant = plant_at_ready(scenario)
        plant.push_nm[:] = holding_torque_nm(plant)
        plant.torque_nm[6] = extra_nm
        run(plant, 0.2)
        assert (plant.position_rad[6] > 0.005) == moves


def test_the_rough_head_lags_by_two_milliseconds():
    plant = plant_at_ready("rough")
    plant.torque_nm[:] = 1
    run(plant, 0.002)
    assert plant.applied_nm == pytest.approx([1] * 4 + [1 - 1 / math.e] * 3)


def test_the_payload_doubles_once_at_its_time():
    plant = plant_at_ready(Scenario(payload_change_s=0.01))
    before_nm = holding_torque_nm(plant)[6]
    run(plant, 0.02)
    plant.place(RIG.mechanism.ready_rad)
    assert holding_torque_nm(plant)[6] == pytest.approx(2 * before_nm, rel=0.01)


def test_a_base_in_free_fall_makes_the_arm_weightless():
    plant = plant_at_ready(physics=SMOOTH, moving_base=True)
    turned = [0, 0, math.sin(0.5), math.cos(0.5)]
    for k in range(100):
        drop_m = GRAVITY_M_S2 * plant.step_s**2 * (k + 1) * (k + 2) / 2
        if k == 0:
            plant.move_body([0, 0, 0], turned)
            start_m = plant.camera_pose()[0]
            plant.step()
            plant.place(RIG.mechanism.ready_rad)
        plant.move_body([0, 0, -drop_m], turned)
        plant.step()
    assert plant.position_rad == pytest.approx(RIG.mechanism.ready_rad, abs=1e-4)
    assert plant.camera_pose()[0] == pytest.approx(start_m - [0, 0, drop_m], abs=1e-4)


@pytest.mark.parametrize(("backlash_rad", "cable_hz"), [(0.004, 0), (0, 40), (0.004, 40)])
def test_backlash_and_cable_part_the_link_from_its_encoder(backlash_rad, cable_hz):
    load_nm = holding_torque_nm(plant_at_ready())[5]
    jammed = [replace(joint, coulomb_nm=100) for joint in WAM_PHYSICS]
    plant = plant_at_ready(Scenario(backlash_rad=backlash_rad, cable_hz=cable_hz, spread=0), jammed)
    run(plant, 2.0)
    stretch_rad = (
        abs(load_nm) / (RIG.mechanism.inertia_kg_m2[5] * (math.tau * cable_hz) ** 2) if cable_hz else 0
    )
    sag_rad = abs(plant.link_position_rad() - plant.position_rad)[5]
    assert sag_rad == pytest.approx(backlash_rad / 2 + stretch_rad, rel=0.05)


@pytest.mark.parametrize("preset", ["wam", "wam4"])
def test_an_idle_wam_rests_at_home_and_elsewhere_sinks_on_its_brakes(preset):
    rig = load_rig(preset)
    world = WamWorld(rig, "rough", 1000)
    world.advance_to(3.0)
    assert world.position_rad() == pytest.approx(rig.mechanism.rest_rad, abs=1e-4)
    world.place([0, 1.2, 0, 0.3, 0, 0, 0][: rig.axes])
    world.advance_to(3.5)
    assert 0.05 < world.plant.speed_rad_s[1] < 0.5 and not any(world.effort())
