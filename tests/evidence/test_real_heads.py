"""The figures for `real` machines in docs/gaze.md, through the real drivers, on seeds that no tuning used."""

import functools

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.tools.bringup.tune.search import SCALES
from gazed.tools.evaluation.gaze import begin_tracking, evaluate_gaze, figures, stage, trace
from gazed.tools.evaluation.runner import Run
from gazed.tools.research.search_gaze import search
from gazed.tools.sim.rigs import Setting, build_world
from support.head import calm, evaluated, on_a_link, with_law

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(7200)]
rigs = pytest.mark.parametrize("name", ["wam", "pantilt-serial", "pantilt"])
DURATION_S = 36.0
BOUNDS_MRAD = {
    0: {"wam": 1, "pantilt": 1, "pantilt-serial": 3},
    100: {"wam": 7, "pantilt": 10, "pantilt-serial": 10},
}


def report(label, runs):
    """Prints the figures, requires sound and quiet runs, and returns the median jitter and floor in mrad."""
    jitter, floor, buzz, effort = (
        np.array([r[k] for r in runs]) for k in ("jitter", "jitter_floor", "buzz", "rms_effort")
    )
    stopped = [(seed, run["faults"]) for seed, run in enumerate(runs) if run["faults"] or run["fallback"]]
    print(
        f"\n{label}, {len(runs)} runs: jitter {1e3 * np.median(jitter):.2f}, worst {1e3 * jitter.max():.2f}, "
        f"floor {1e3 * np.median(floor):.2f} mrad; buzz {np.median(buzz):.3f}, worst {buzz.max():.3f}; "
        f"effort {np.median(effort):.2f} N m; faults or fallbacks: {stopped or 'none'}"
    )
    assert not stopped
    assert np.median(buzz) <= 0.08
    assert buzz.max() <= 0.15
    return 1e3 * np.median(jitter), 1e3 * np.median(floor)


@functools.cache
def run(name, scenario, law, delay_ms, seed):
    return evaluated(name, scenario, law, delay_ms, seed, DURATION_S)


def table(name, scenario, law, delay_ms, count):
    runs = [run(name, scenario, law, delay_ms, seed) for seed in range(count)]
    return report(f"{name} {scenario} {law} {delay_ms} ms", runs)


@rigs
@pytest.mark.parametrize("delay_ms", [100, 0, 250, 20])
def test_predictive_is_steady_and_quiet(name, delay_ms):
    jitter, floor = table(name, "real", "predictive", delay_ms, 10 if delay_ms == 250 else 30)
    if delay_ms in BOUNDS_MRAD:
        assert jitter <= max(BOUNDS_MRAD[delay_ms][name], 1.5 * floor)


@pytest.mark.parametrize("name", ["wam", "pantilt-serial", "pantilt", "gimbal"])
@pytest.mark.parametrize("delay_ms", [100, 0, 250, 20])
def test_pid_is_stable_and_no_better(name, delay_ms):
    pid, ours = (table(name, "real", law, delay_ms, 10)[0] for law in ("pid", "predictive"))
    assert ours <= pid / (10 if delay_ms == 100 else 1)


def test_pid_with_gains_searched_for_this_rig_and_delay():
    scales = dict(zip(SCALES["pid"], search("wam", "pid", 100.0, 10)[0].tolist(), strict=True))
    rig = change(load_rig("wam"), with_law("pid", 100) | {f"gaze.{key}": x for key, x in scales.items()})
    runs = [evaluate_gaze(rig, Setting("real", seed), DURATION_S) for seed in range(10)]
    assert table("wam", "real", "predictive", 100, 10)[0] <= report(f"wam pid with {scales}", runs)[0] / 10


def test_the_rough_plant():
    assert table("wam", "rough", "predictive", 100, 10)[0] < table("wam", "rough", "pid", 100, 10)[0] / 20


@rigs
def test_forms_that_no_tuning_saw(name):
    assert table(name, "real-unseen", "predictive", 100, 10)[0] <= 1.5 * BOUNDS_MRAD[100][name]


@rigs
def test_a_real_delay_that_is_misstated_or_wanders(name):
    medians = []
    for error_ms, wander_ms in ((0, 0), (15, 0), (-15, 0), (0, 5)):
        runs = [on_a_link(name, seed, DURATION_S, error_ms, wander_ms) for seed in range(3)]
        medians.append(report(f"{name}, 100 ms stated, {error_ms:+} ± {wander_ms} ms", runs)[0])
        found_ms = [round(run["found_delay_ms"]) for run in runs]
        print(f"found {found_ms} ms")
        assert np.median(found_ms) == pytest.approx(103 + error_ms, abs=6 + wander_ms)
    assert max(medians) <= 2 * medians[0]


@rigs
@pytest.mark.parametrize("amplitude_rad", [0.0, 0.1])
def test_a_standstill_and_a_slow_weave(name, amplitude_rad):
    runs = [calm(name, delay_ms, seed, amplitude_rad, 30.0) for delay_ms in (0, 100) for seed in range(3)]
    report(f"{name} weaving by {amplitude_rad} rad", runs)


@rigs
def test_half_an_hour(name):
    rig = stage(change(load_rig(name), with_law("predictive", 100)), 0)
    with Run(rig, build_world(rig, Setting("real", 0))) as run:
        begin_tracking(run)
        scores = []
        for minute, waited_s in ((1, 30), (30, 1680)):
            run.run_for(waited_s)
            scored = figures(rig, trace(run, 60.0)) | {
                "faults": run.faults(),
                "fallback": run.ticks["fallback"].any(),
            }
            scores.append(report(f"{name}, minute {minute}", [scored]))
    (first, _), (last, floor) = scores
    # With no sightings to correct it, the IMU's heading drifts, and that raises the floor.
    assert last <= max(first, 1.5 * floor)
