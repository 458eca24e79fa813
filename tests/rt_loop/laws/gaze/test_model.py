import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazed.config.load import load_rig
from gazed.rt_loop.body.mount import FORCE, RATE, SPIN_UP, locate_mount, new_mount
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.laws.gaze.dynamics import Estimate, advance
from gazed.rt_loop.laws.gaze.head import new_head
from gazed.rt_loop.laws.gaze.model import COGGING, COULOMB, DELAY, PER_JOINT, SHAPE, STRIBECK, level_nm, own
from gazed.rt_loop.laws.gaze.rigid import RIGID, Rigid, configured_parameters, newton_euler
from gazed.rt_loop.tick import TICK
from gazed.tools.evaluation.measures import rms
from gazed.tools.research.baselines.gaze_fixed_model import set_nominal
from gazed.tools.sim.mechanism import MechanismPlant
from gazed.tools.sim.mechanism_physics import Scenario
from gazed.tools.sim.wam.physics import WAM_PHYSICS
from support.head import HEAD, bare


@pytest.mark.parametrize("seed", range(3))
def test_mount_and_links_give_mujocos_torque_and_mass_matrix(seed):
    rig = load_rig("wam")
    plant = MechanismPlant(rig.mechanism, WAM_PHYSICS, Scenario(spread=0.0), 0)
    q, v, a = np.random.default_rng(seed).uniform(-1, 1, (3, 7)) * [[1], [2], [10]]

    def true_torque(a):
        plant.data.qpos[:], plant.data.qvel[:] = q, v
        mujoco.mj_forward(plant.model, plant.data)
        plant.data.qacc[:], torque = a, np.zeros(7)
        mujoco.mj_rne(plant.model, plant.data, 1, torque)
        return torque[HEAD]

    mount, ticks = new_mount(rig), new_record(TICK)
    for time_s in np.arange(-100, 1) * 0.002:
        ticks["captured_s"], ticks["position_rad"][0, :7] = time_s, q + v * time_s + a * time_s**2 / 2
        locate_mount(mount, ticks, time_s)
    weights, work = np.zeros(SHAPE.size), Rigid.new()[0]
    weights[:RIGID] = configured_parameters(rig.mechanism)
    set_nominal(weights, rig, stiff=False)
    motion = tuple(tuple(mount["motion"][0, row].tolist()) for row in (RATE, SPIN_UP, FORCE))
    head = new_head(rig)[0][0]
    newton_euler(work, head, weights, motion, *(tuple(x[HEAD].tolist()) for x in (q, v, a)))
    assert work["features"] @ weights[:RIGID] == pytest.approx(true_torque(a), abs=5e-4)
    columns = [true_torque(a + step) - true_torque(a) for step in np.eye(7)[HEAD]]
    assert np.tril(work["mass_matrix"]) == pytest.approx(np.tril(columns), abs=1e-8)


@given(st.floats(-1, 1), st.floats(-0.99, 0.99))
def test_a_joint_at_rest_stays_there_under_any_step_of_torque_below_its_stiction(loaded_share, share):
    (head,), slots = new_head(load_rig("wam"))
    x, slot, weights = Estimate.new()[0], slots[0], np.zeros(SHAPE.size)
    weights[[own(0) + COULOMB, own(0) + STRIBECK]], slot.mobility[:] = (0.4, 0.2), 100 * np.eye(3)
    x.friction_nm[0], slot.effort_nm[0] = 0.6 * loaded_share, 0.6 * share
    advance(x, head, weights, slot)
    assert x.v[0] == pytest.approx(0, abs=1e-12)


def test_friction_ripple_and_lag_are_learned_from_nothing():
    bench = bare()
    weights, delays_s = bench.tracker.laws.learners["predictive"].weights, []
    for _ in range(25):
        bench.run(1)
        delays_s.append(weights[DELAY])
    for j in range(2):
        waves = weights[own(j) + COGGING : own(j) + PER_JOINT].reshape(-1, 3)
        cycles = waves[np.hypot(*waves.T[:2]).argmax(), 2]
        assert cycles == pytest.approx(bench.plant.machine.ripple_cycles_per_turn[4 + j], rel=0.03)
        assert level_nm(weights, j, 0.4, 0.0, 0.0) == pytest.approx(bench.plant.coulomb_nm[4 + j], rel=0.25)
    # The estimate wanders by about a millisecond, along a path that rounding alone changes.
    assert 0.001 < np.mean(delays_s[10:]) < 0.004
    assert rms(bench.run(15)) < 0.004
    assert bench.ticks["learner_r2"][0, 0] > 0.99
