import inspect
import math
import re
import sys
import tracemalloc

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import change, load_rig
from gazed.rt_loop.goals import Look
from gazed.rt_loop.learning.covariance import full_covariance
from gazed.tools.evaluation.gaze import stage
from gazed.tools.evaluation.measures import rms
from gazed.tools.evaluation.runner import Run
from support.head import HEAD, bare
from support.tuning import heavy_world

LAWS = ("predictive", "pid", "pd", "fel", "fel-momentum")
LEARNERS = ("predictive", "fel", "fel-momentum")
STILL = {"mechanism.carrier": "hold"}


def reconfigure(bench, changes):
    bench.rig = change(bench.rig, changes)
    bench.controller.configure(bench.rig)


def fallback(bench):
    return bench.ticks["fallback"][0, 0]


def trained(bench):
    return {name: array.copy() for name, array in bench.tracker.laws.learned().items()}


@pytest.fixture(scope="module")
def settled():
    bench = bare()
    bench.run(20)
    return rms(bench.run(10)), trained(bench)


@pytest.mark.parametrize("law", LAWS)
def test_tracking_starts_from_the_holding_torque(law):
    bench = bare(law)
    bench.run(0.5)
    before = bench.effort_nm[HEAD].copy()
    bench.tracker.start()
    bench.tracker.control()
    assert bench.command_nm[HEAD] == pytest.approx(before)


def test_a_live_change_of_law_or_gain_makes_no_step():
    bench = bare("pd", delay_ms=20)
    for changes in [*({"gaze.law": law} for law in LAWS), {"gaze.kp_scale": 0.5}, {"gaze.law": "predictive"}]:
        bench.run(1)
        before = bench.effort_nm[HEAD].copy()
        reconfigure(bench, changes)
        bench.tick()
        assert bench.effort_nm[HEAD] == pytest.approx(before)
    bench.run(7)  # The learner's first wiggle.
    assert rms(bench.run(1)) < 0.003
    assert bench.peak_speed_share < 0.5


HOSTILE_TARGETS = [
    Look((-2.0, 0.0, 0.5)),  # Behind, and below what the wrist can reach.
    Look((0.0, 3.0, 0.7)),
    Look((math.sin(0.6), 0.0, math.cos(0.6)), is_direction=True),  # Along the forearm: the keyhole.
    Look((-0.14, 0.0, 0.76)),  # On the wrist.
    Look((0.0, 0.0, 1e-300), is_direction=True),
    Look((1e6, -1e6, 0.0)),
]


@pytest.mark.parametrize(("law", "delay_ms"), [("predictive", 0), ("predictive", 100), ("pid", 20)])
def test_no_target_causes_a_jump_or_reaches_a_limit(law, delay_ms):
    bench = bare(law, delay_ms)
    mechanism, rows = bench.rig.mechanism, []
    bench.run(3)
    for goal in HOSTILE_TARGETS:
        bench.tracker.look(goal)
        for _ in range(2000):
            bench.tick()
            rows.append([*bench.ticks["reference"][0, HEAD], *bench.position_rad[HEAD]])
    reference, position = np.split(np.array(rows), 2, axis=1)
    step_rad = np.array(mechanism.speed_limit_rad_s[HEAD]) * bench.rig.loop.period_s
    for angles, share in ((reference, 0.55), (position, 0.9)):
        assert np.all(abs(np.diff(angles, axis=0)) < share * step_rad)
        assert np.all(
            (mechanism.position_min_rad[HEAD] < angles) & (angles < mechanism.position_max_rad[HEAD])
        )
    assert abs(np.diff(reference, 2, axis=0)).max() < 0.0012
    assert not fallback(bench)
    bench.tracker.look(Look((1.5, 0.5, 1.2)))
    bench.run(6)
    assert rms(bench.run(1)) < 0.03


@pytest.mark.parametrize("goal", [Look((math.nan, 0, 0)), Look((0, 1e7, 0)), Look((0, 0, 0), True)])
def test_a_meaningless_goal_is_refused_and_changes_nothing(goal):
    bench = bare()
    with pytest.raises(Refusal):
        bench.tracker.look(goal)
    assert bench.ticks["target_m"][0].tolist() == bench.rig.gaze.target_m


def test_freezing_the_weights_ends_the_excitation():
    bench = bare(settings=STILL)
    bench.run(0.8)
    reconfigure(bench, {"gaze.learning": False})
    weights = trained(bench)["predictive/weights"]
    bench.run(3)
    assert np.array_equal(weights, trained(bench)["predictive/weights"])
    errors_rad = bench.run(1)
    assert np.ptp(errors_rad) < 0.002
    # The frozen model has half the friction, so a joint sticks a little short.
    assert errors_rad.max() < 0.03


def test_another_setting_keeps_a_goal():
    bench = bare()
    bench.tracker.look(Look((1.0, 1.0, 1.0)))
    reconfigure(bench, {"gaze.kd_scale": 0.9})
    assert bench.ticks["target_m"][0].tolist() == [1.0, 1.0, 1.0]


@pytest.mark.parametrize("law", LEARNERS)
@pytest.mark.parametrize("poison", [math.nan, 1e3])
def test_a_broken_learner_hands_over_and_the_head_stays_up(law, poison):
    bench = bare(law)
    bench.run(4)
    bench.tracker.laws.learners[law].weights[:] = poison
    errors = bench.run(4)
    assert fallback(bench)
    assert errors.max() < 0.4
    assert bench.peak_speed_share < 0.5
    bench.tracker.laws.adopt(trained(bench))
    reconfigure(bench, {"gaze.law": "pid"})
    bench.tick()
    assert not fallback(bench)


@pytest.mark.parametrize("delay_ms", [0, 20, 50, 100, 250])
def test_pid_stays_stable_at_any_delay(delay_ms):
    bench = bare("pid", delay_ms, "ideal")
    assert bench.run(10).max() < 0.8
    assert bench.peak_speed_share < 0.5


def test_a_learner_may_ask_too_much_of_a_stiff_head_while_it_is_new():
    preset = change(load_rig("pantilt-serial"), {"loop.inject_delay_ms": 20.0})
    with Run(stage(preset, 1001), heavy_world(preset, 1001)) as run:
        assert run.start_tracking()
        run.run_for(2.0)
        efforts_nm = []
        run.run_for(2.0, lambda: efforts_nm.append(run.ticks["effort"][0, :2].copy()))
        assert not fallback(run)
        assert np.mean(np.abs(efforts_nm) >= 0.99 * np.array(preset.mechanism.torque_limit_nm)) < 0.05


def test_saved_weights_track_at_once(settled):
    """The slew from the ready pose to the target is no error of the law's, so it is left out."""
    error_rad, learned = settled
    bench = bare()
    bench.tracker.laws.adopt(learned)
    bench.tracker.start()
    bench.run(0.4)
    assert rms(bench.run(4.6)) < 2 * error_rad


@pytest.mark.parametrize(
    ("name", "value"),
    [("weights", 50.0), ("covariance", -1.0), ("covariance", 9.0), ("noise_nm2", -1.0), ("trained_s", -7.0)],
)
def test_implausible_weights_are_refused(settled, name, value):
    learned = {key: array.copy() for key, array in settled[1].items()}
    learned[f"predictive/{name}"].flat[0] = value
    with pytest.raises(ValueError, match="saved gaze"):
        bare().tracker.laws.adopt(learned)


def test_standing_still_keeps_the_head_quiet_and_the_model_sound(settled):
    bench = bare(settings=STILL)
    bench.tracker.laws.adopt(settled[1])
    bench.run(2)
    assert bench.run(15).max() < 0.006
    learner = bench.tracker.laws.learners["predictive"]
    assert np.all(full_covariance(learner.covariance, len(learner.weights)).diagonal() <= learner.ceiling)
    reconfigure(bench, {"mechanism.carrier": "sway"})
    assert bench.run(4).max() < 0.02


def test_missed_ticks_lost_samples_and_glitches_are_ridden_through(settled):
    bench, random = bare(), np.random.default_rng(0)
    bench.tracker.laws.adopt(settled[1])
    read, control = bench.read, bench.controller.control

    def faulty_read():
        if random.random() > 0.02:
            read()
            bench.position_rad[5] += 0.05 * (random.random() < 0.001)

    bench.read = faulty_read
    bench.controller.control = lambda: random.random() < 0.002 or control()
    bench.run(2)
    assert rms(bench.run(10)) < 2 * settled[0]


@pytest.mark.parametrize("law", ["predictive", "fel"])
def test_a_checkpoint_holds_all_state(law):
    first, second = bare(law), bare(law)
    first.run(3)
    for name, array in second.controller.arrays().items():
        array[...] = first.controller.arrays()[name]
    for _ in range(200):
        second.ticks[:] = first.ticks
        first.tick()
        for name in ("index", "time_s", "captured_s", "position_rad", "speed_rad_s"):
            second.ticks[name] = first.ticks[name]
        second.controller.control()
        assert second.command_nm.tolist() == first.command_nm.tolist()
        second.effort_nm[:] = first.effort_nm
        second.controller.learn()


@pytest.mark.parametrize("rate_hz", [20.0, 200.0, 1000.0])
@pytest.mark.parametrize("law", ["predictive", "pid"])
def test_other_rates_behave(law, rate_hz):
    slow = {"loop.rate_hz": rate_hz, "devices.joints.stale_after_ms": 500.0}
    bench = bare(law, settings=slow | (STILL if rate_hz < 100 else {}))
    assert bench.run(8).max() < 0.4
    assert bench.peak_speed_share < 0.5
    assert not fallback(bench)


@pytest.mark.parametrize("law", LAWS)
def test_a_tick_allocates_no_array(law):
    bench = bare(law)
    bench.run(1)
    control, peaks = bench.controller.control, []

    def measured():
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        control()
        bench.controller.learn()
        peaks.append(tracemalloc.get_traced_memory()[1] - before)

    bench.controller.control = measured
    tracemalloc.start()
    bench.run(0.2)
    tracemalloc.stop()
    # What remains is Numba's wrapper around each argument of one call.
    assert max(peaks) < 1000


def test_no_kernel_can_allocate():
    modules = [module for name, module in sys.modules.items() if re.search(r"rt_loop\.(laws\.)?gaze\.", name)]
    kernels = {value for module in modules for value in vars(module).values() if hasattr(value, "py_func")}
    assert len(kernels) > 40
    for kernel in kernels:
        assert set(re.findall(r"np\.(\w+)", inspect.getsource(kernel.py_func))) <= {"rint"}, kernel
