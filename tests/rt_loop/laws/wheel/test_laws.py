import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.rt_loop.laws.wheel.inverse_optimal import InverseOptimalLaw
from gazed.rt_loop.laws.wheel.pi import FallbackLaw
from gazed.rt_loop.laws.wheel.situation import new_situation
from gazed.rt_loop.tick import Part
from gazed.tools.evaluation.rover import scenario_rig
from gazed.tools.evaluation.rover_scenarios import wheel_speeds
from gazed.tools.evaluation.wheel_bench import run_bare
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


@pytest.mark.parametrize("delay_s", [0.0, 0.02, 0.1, 0.25])
def test_the_fallback_has_a_gain_margin_of_two_on_every_rover_of_the_family(delay_s):
    rig = rover_rig()
    gains = FallbackLaw(new_situation(rig), delay_s).gains(rig.drive)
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
