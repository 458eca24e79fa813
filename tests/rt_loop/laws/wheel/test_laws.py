import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.rt_loop.laws.wheel.inverse_optimal import InverseOptimalLaw
from gazed.rt_loop.laws.wheel.pi import FallbackLaw, PiFfLaw, PiLaw
from gazed.rt_loop.laws.wheel.situation import new_situation
from gazed.rt_loop.laws.wheel.weights import BUILD, DRAG, FRICTION, LOG_STRAIGHT, from_format_1
from gazed.rt_loop.tick import Part
from gazed.tools.evaluation.rover import scenario_rig
from gazed.tools.evaluation.rover_scenarios import wheel_speeds
from gazed.tools.evaluation.wheel_bench import CHATTER_ALLOWED_V, error_and_chatter, run_bare
from gazed.tools.sim.rover.plant import RoverPlant, RoverSetup
from support.rover import cruising, rover_rig


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1000, 10**6), st.sampled_from(["family", "paper"]))
def test_the_default_law_starts_gently_and_learns_any_rover(seed, build):
    wanted = wheel_speeds(seed, np.arange(1001) / 100)
    trace = run_bare(scenario_rig(rover_rig(), build), InverseOptimalLaw, RoverSetup(build), seed, wanted)
    assert np.abs(trace[:, :2]).max() < 1.0
    assert np.std(trace[500:, :2]) < 0.035
    assert np.std(np.diff(trace[500:, 2:], axis=0)) < 0.5


def on_a_real_rover(seed, weights=None, duration_s=15, settings=None):
    """The law, and the error over the last 5 s."""
    laws = []

    def make(situation):
        laws.append(InverseOptimalLaw(situation))
        if weights is not None:
            laws[0].adopt(weights)
        return laws[0]

    wanted = wheel_speeds(seed, np.arange(100 * duration_s + 1) / 100)
    trace = run_bare(rover_rig(settings), make, RoverSetup(flaws="real"), seed, wanted)
    return laws[0], error_and_chatter(trace[-500:])[0]


@pytest.mark.parametrize("stated_ms", [0.0, 60.0])
@pytest.mark.parametrize("seed", range(1000, 1003))
def test_the_default_law_finds_a_delay_that_is_stated_wrong(seed, stated_ms):
    law, error = on_a_real_rover(seed, settings={"devices.wheels.link_delay_ms": stated_ms})
    plant = RoverPlant(rover_rig().chassis, RoverSetup(flaws="real"), seed, [stated_ms / 1e3] * 2)
    plant.step(30000)
    assert law.situation[0].found_delay_s == pytest.approx(plant.link_delay_s(), abs=0.004)
    assert error < 0.06


@pytest.mark.parametrize(
    ("entry", "change"), [(LOG_STRAIGHT, 1.5), (LOG_STRAIGHT, -1.5), (DRAG, 1.5), (FRICTION, 3)]
)
def test_saved_weights_that_no_longer_fit_do_no_lasting_harm(entry, change):
    weights = on_a_real_rover(1000)[0].weights.copy()
    weights[entry - BUILD : entry - BUILD + 2] += change
    assert on_a_real_rover(1000, weights, 25)[1] < 0.07


@pytest.mark.parametrize("delay_ms", [20.0, 80.0, 250.0])
@pytest.mark.parametrize("law", [PiLaw, PiFfLaw])
def test_untuned_pi_settles_on_a_late_link(law, delay_ms):
    rig = rover_rig({"devices.wheels.link_delay_ms": delay_ms})
    ramp = np.minimum(0.1 * np.arange(1501), 5.0)[:, None] * [1, 1]
    trace = run_bare(rig, law, RoverSetup(flaws="real"), 1000, ramp)
    assert error_and_chatter(trace[-300:])[0] < 0.3


def test_a_gain_that_is_set_stands_on_a_late_link_and_the_other_follows_the_later_wheel():
    rig = rover_rig({"devices.wheels.link_delay_ms": [0.0, 20.0], "drive.pi.kp_v_s_rad": 2.13})
    law = PiLaw(new_situation(rig))
    law.configure(rig.drive)
    state, fallback = law.arrays()["state"][0], FallbackLaw(law.situation).gains(rig.drive)
    assert (state.kp_v_s_rad, state.ki_v_rad) == (2.13, fallback.ki_v_rad)


def test_weights_of_format_1_give_a_head_start():
    # About what the small rover's build comes to in that format's model.
    old = np.array([[0.1, 0.1, 2.35, 1.22, 0.8, -0.14, 0.3]] * 2)
    errors = []
    for weights in (None, from_format_1(old)):
        make = lambda situation, weights=weights: adopted(InverseOptimalLaw(situation), weights)  # noqa: E731
        ramp = np.minimum(0.2 * np.arange(101), 8.0)[:, None] * [1, 1]
        errors.append(error_and_chatter(run_bare(rover_rig(), make, RoverSetup(), 1000, ramp))[0])
    assert errors[1] < 0.8 * errors[0]


def adopted(law, weights):
    if weights is not None:
        law.adopt(weights)
    return law


@pytest.mark.parametrize("old", [np.zeros(3), np.full((2, 7), np.nan), np.full((2, 7), 1e300)])
def test_what_format_1_never_held_is_refused(old):
    with pytest.raises(ValueError, match=r"another model|range"):
        from_format_1(old)


@pytest.mark.parametrize("speed_m_s", [0.0, 0.02, 0.5])
def test_steady_running_is_quiet_and_teaches_the_weights_nothing(speed_m_s):
    run, efforts = cruising(speed_m_s=speed_m_s, for_s=2.0, scenario="real"), []
    variance = run.ticks["learner_variance"][0, Part.DRIVE]
    run.run_for(3.0, lambda: efforts.append(run.ticks["effort"][0, :2].copy()))
    assert np.diff(efforts, axis=0).std() < CHATTER_ALLOWED_V
    assert run.ticks["learner_variance"][0, Part.DRIVE] == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize("delay_s", [0.0, 0.02, 0.1, 0.25])
def test_the_fallback_has_a_gain_margin_of_two_on_every_rover_of_the_family(delay_s):
    rig = rover_rig({"devices.wheels.link_delay_ms": [0.0, 1e3 * delay_s]})
    gains = FallbackLaw(new_situation(rig)).gains(rig.drive)
    s = 1j * np.geomspace(0.1, 300, 500)
    for seed in range(1000, 1100):
        p = RoverPlant(rig.chassis, RoverSetup("family"), seed)
        for body_kg in (p["mass_kg"][0], p["yaw_inertia_kg_m2"][0] / 0.2**2):
            inertia = p["wheel_inertia_kg_m2"][0] + body_kg * 0.075**2 / 2
            plant = 1 / (inertia * p["resistance_ohm"][0] / p["kt_nm_a"][0] * s + p["ke_v_s"][0])
            loop = (gains.kp_v_s_rad + gains.ki_v_rad / s) * plant * np.exp(-s * (delay_s + 0.02))
            assert np.abs(loop[np.unwrap(np.angle(loop)) < -np.pi]).max() < 0.5


def test_samples_that_are_now_and_then_late_cause_no_kick():
    run, worst_rad_s = cruising(for_s=2.0), 0.0
    for k in range(600):
        run.world.roboclaw.read_jitter_s = 0.005 * (k % 37 == 0)
        run.loop.step()
        worst_rad_s = max(worst_rad_s, np.abs(run.world.plant.wheel_rad_s - 0.5 / 0.075).max())
    assert worst_rad_s < 0.3
    assert not run.ticks["fallback"][0, Part.DRIVE]


@pytest.mark.parametrize("delay_ms", [10.0, 20.0])
def test_a_delay_that_the_rig_file_leaves_out_is_survived(delay_ms):
    run = cruising(for_s=4.0, truth={"devices.wheels.link_delay_ms": delay_ms})
    speeds = []
    run.run_for(1.0, lambda: speeds.extend(run.world.plant.wheel_rad_s))
    assert speeds == pytest.approx([0.5 / 0.075] * len(speeds), abs=0.2)


SCRIPT = """
from support.rover import cruising
laws = ("inverse-optimal", "rhonn", "pi-ff")
print([cruising({"drive.law": law}, 0.3, 0.5, 0.4).world.plant.pose.tolist() for law in laws])
"""


@pytest.mark.slow
def test_the_kernels_give_the_same_with_the_compiler_off():
    def poses(disabled):
        environment = os.environ | {"NUMBA_DISABLE_JIT": disabled, "PYTHONPATH": os.pathsep.join(sys.path)}
        return np.array(json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment)))

    assert poses("1") == pytest.approx(poses("0"), abs=1e-6)
