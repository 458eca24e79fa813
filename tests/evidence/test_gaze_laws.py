"""The gaze laws on the rigid scenarios, through the real drivers. GAZED_SEEDS sets how many seeds (10)."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest

from gazed.rt_loop.learning.covariance import full_covariance
from gazed.tools.evaluation.measures import rms
from gazed.tools.research.baselines.gaze_fixed_model import evaluate_fixed_model
from support.head import bare, evaluated, losing_frames, mrad

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(7200)]
SEEDS = range(int(os.environ.get("GAZED_SEEDS", "10")))
DELAYS_MS = (20, 50, 100, 250)


@functools.cache
def errors(name, scenario, law, delay_ms, **options):
    results = [evaluated(name, scenario, law, delay_ms, seed, **options) for seed in SEEDS]
    found = np.array([mrad(result) for result in results])
    label = f"{name} {scenario} {delay_ms} ms {getattr(options.get('evaluate'), '__name__', law)}"
    floor = 1e3 * np.median([result.get("sensor_floor", 0.0) for result in results])
    print(f"{label}: median {np.median(found):.2f}, worst {found.max():.2f}, sensor floor {floor:.2f} mrad")
    return found


def median(*arguments, **options):
    return np.median(errors(*arguments, **options))


@pytest.mark.parametrize("delay_ms", DELAYS_MS)
@pytest.mark.parametrize("scenario", ["rough", "stiff"])
def test_against_pid_and_the_fixed_model(scenario, delay_ms):
    ours, pid = errors("wam", scenario, "predictive", delay_ms), errors("wam", scenario, "pid", delay_ms)
    fixed = median("wam", scenario, "predictive", delay_ms, evaluate=evaluate_fixed_model)
    assert np.median(ours) < min(np.median(pid) / 10, fixed / 2)
    assert np.all(ours < pid / 4)


def test_ideal_plant_and_payload():
    results = [evaluated("wam", "payload", "predictive", 100, seed) for seed in SEEDS]
    before_rad, recovery_s = np.median(
        [[r["rms_error_before"], r["recovery_s"] or 30] for r in results], axis=0
    )
    print(f"ideal: {1e3 * before_rad:.2f} mrad; back within twice that {recovery_s:.1f} s after the payload")
    assert before_rad < 0.001
    assert recovery_s < 5


@pytest.mark.parametrize("delay_ms", DELAYS_MS)
def test_feedback_error_learning(delay_ms):
    median("wam", "ideal", "fel-momentum", delay_ms)
    assert median("wam", "ideal", "fel", delay_ms) < median("wam", "ideal", "pd", delay_ms)


@pytest.mark.parametrize(("name", "ratio"), [("pantilt", 5), ("pantilt-serial", 3)])
@pytest.mark.parametrize("recorded", [False, True])
def test_pan_tilts(name, ratio, recorded):
    if recorded and "GAZED_BODY_MOTION" not in os.environ:
        pytest.skip("GAZED_BODY_MOTION names no CSV file of recorded body rates")
    options = {"motion": Path(os.environ["GAZED_BODY_MOTION"])} if recorded else {}
    ours, pid = (median(name, "rough", law, 100, **options) for law in ("predictive", "pid"))
    assert ours < pid / ratio


@pytest.mark.parametrize("name", ["wam", "pantilt", "pantilt-serial"])
def test_lost_frames(name):
    lossy = median(name, "rough", "predictive", 100, evaluate=losing_frames(0.01))
    assert lossy < 2 * median(name, "rough", "predictive", 100)


@pytest.mark.parametrize("law", ["predictive", "fel", "fel-momentum"])
def test_soak(law):
    bench = bare(law, seed=0)
    tenths = [1e3 * rms(bench.run(10**6 * bench.rig.loop.period_s)) for _ in range(10)]
    learner = bench.tracker.laws.learners[law]
    P = full_covariance(learner.covariance, len(learner.weights))
    print(
        f"{law}, mrad in each million ticks: {np.round(tenths, 2)}; fallback {bench.ticks['fallback'][0, 0]}"
    )
    assert np.linalg.eigvalsh(P)[0] > -1e-15
    assert np.all(P.diagonal() <= learner.ceiling * (1 + 1e-9))
    assert tenths[-1] < 1.3 * tenths[0]
    assert not bench.ticks["fallback"][0, 0]
