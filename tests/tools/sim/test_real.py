"""The `real` plant against MuJoCo, and each drawn effect against what it claims to be."""

import math

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gazed.config.load import change, load_rig
from gazed.tools.sim.mechanism import MechanismPlant
from gazed.tools.sim.mechanism_physics import SCENARIOS
from gazed.tools.sim.pantilt.physics import head_physics
from gazed.tools.sim.real.drive import Presliding
from gazed.tools.sim.real.link import DelayError
from gazed.tools.sim.real.plant import RealPlant
from gazed.tools.sim.wam.physics import WAM_PHYSICS


def head(seed, scenario="real", name="pantilt"):
    mechanism = load_rig(name).mechanism
    physics = head_physics(mechanism, name == "pantilt-serial", [1, 1])
    plant = RealPlant(mechanism, physics, SCENARIOS[scenario], seed, 0.001)
    plant.place([0, 0])
    return plant


@pytest.mark.parametrize("seed", range(3))
def test_the_links_agree_with_mujoco_on_a_moving_body(seed):
    random = np.random.default_rng(seed)
    zeros = {"mechanism.dh_theta_deg": [*random.uniform(-90, 90, 4), 0.0, 0.0, 0.0]}
    mechanism = change(load_rig("wam"), zeros).mechanism
    ours = RealPlant(mechanism, WAM_PHYSICS, SCENARIOS["real"], seed, 0.001)
    theirs = MechanismPlant(mechanism, WAM_PHYSICS, "ideal", seed, moving_base=True)
    q, v = random.uniform(-1, 1, (2, 7))
    body, (rate, spin_up, acceleration) = Rotation.random(rng=random), random.normal(size=(3, 3))
    links = ours.links[0]
    ours.move_body([1, 2, 3], body.as_quat())
    ours.place(q)
    links.link["speed_rad_s"][:7], links.acceleration_m_s2[:] = v, acceleration
    links.rate_rad_s[:], links.spin_up_rad_s2[:] = body.apply(rate), body.apply(spin_up)
    inertia = ours.mass_matrix(q, v)

    model, data, torque = theirs.model, theirs.data, np.zeros(13)
    data.qpos[:], data.qvel[:] = [1, 2, 3, *body.as_quat(scalar_first=True), *q], [0, 0, 0, *rate, *v]
    mujoco.mj_forward(model, data)
    a = random.normal(size=7)
    data.qacc[:] = [*acceleration, *spin_up, *a]
    mujoco.mj_rne(model, data, 1, torque)
    # The lightest link is given a little more inertia.
    assert inertia @ a + links.link["bias_nm"][:7] == pytest.approx(torque[6:], abs=1e-3)
    for mine, other in zip(ours.camera_pose(), theirs.camera_pose(), strict=True):
        assert mine == pytest.approx(other, abs=1e-9)


@pytest.mark.parametrize("scenario", ["real", "real-unseen"])
@pytest.mark.parametrize("seed", range(6))
def test_friction_is_a_spring_at_first_and_then_slides(scenario, seed):
    plant = head(seed, scenario)
    drive = plant.drives[0]
    drive.cogging_nm[:] = drive.cable_nm_rad = 0.0
    for step in range(400):
        plant.torque_nm[0] = 0.5 * drive.coulomb_nm * min(step / 200, 1)
        plant.step()
    assert 2e-5 < drive.motor_rad < 0.003
    assert abs(plant.speed_rad_s[0]) < 0.01
    plant.torque_nm[0] = 3 * drive.coulomb_nm
    for _ in range(200):
        plant.step()
    assert plant.speed_rad_s[0] > 1


@pytest.mark.parametrize("seed", range(3))
def test_a_link_rings_on_its_jammed_motor_between_30_and_60_hz(seed):
    plant, angles = head(seed), []
    plant.coulomb_nm[:] = 1e4
    for step in range(300):
        plant.push_nm[0] = 0.5 * (step < 5)
        plant.step()
        angles.append(plant.link_position_rad()[0])
    assert 29 <= np.fft.rfftfreq(2000, 0.001)[abs(np.fft.rfft(angles, 2000)).argmax()] <= 61
    assert abs(plant.position_rad[0]) < 1e-9


def test_a_geared_servo_reads_its_link_through_the_play():
    plant, read_rad = head(0, name="pantilt-serial"), []
    plant.coulomb_nm[:], plant.drives["cable_nm_rad"] = 1e4, 0.0
    for push_nm in (0.04, -0.04):
        plant.push_nm[0] = push_nm
        for _ in range(500):
            plant.step()
        read_rad.append(plant.position_rad[0])
    assert read_rad[0] - read_rad[1] == pytest.approx(math.radians(0.25), rel=0.3)


def test_the_unseen_family_shares_no_friction_form_with_the_seen():
    seen, unseen = (
        {head(seed, name).drives[0].presliding for seed in range(12)} for name in ("real", "real-unseen")
    )
    assert seen | unseen == set(Presliding)
    assert not seen & unseen


@pytest.mark.parametrize(("link_s", "injected_s"), [(0.1, 0), (0, 0.1), (0.02, 0)])
def test_a_link_errs_within_its_bounds_and_is_never_early_beyond_its_delay(link_s, injected_s):
    errors = [DelayError.drawn(link_s, injected_s, seed) for seed in range(50)]
    for error in errors:
        error.since_s = 0.0
    errors_s = np.array([[error.at(t) for t in range(1, 60)] for error in errors])
    assert max(-link_s, -0.02) <= errors_s.min() < errors_s.max() <= 0.02
    assert errors_s.max() > 0.004
