"""The table of docs/pantilt.md for joints that take speeds."""

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.tools.bringup.tune.search import best_scales
from gazed.tools.evaluation.gaze import evaluate_gaze
from gazed.tools.sim.rigs import Setting

SEARCH_SEEDS, SEEDS, TRIALS = (1000, 1001), range(5), 24
# Where a coarser search ended.
FIRST_SCALES = {0: (3.0, 12.0, 2.0), 100: (1.5, 2.0, 2.0)}


def angle_pid(rig, scales):
    keys = ("gaze.kp_scale", "gaze.ki_scale", "gaze.kd_scale")
    gains = dict(zip(keys, np.clip(scales, 0.05, 20).tolist(), strict=True))
    return change(rig, gains | {"gaze.law": "pid", "gaze.feedforward_scale": 0.0})


def scores(rig, seeds, duration_s):
    return [evaluate_gaze(rig, Setting("real", seed), duration_s) for seed in seeds]


@pytest.mark.evidence
@pytest.mark.timeout(0)
@pytest.mark.parametrize(("delay_ms", "most_share"), [(0, 0.8), (100, 0.2)])
def test_the_learner_beats_a_searched_pid_on_the_angle_error(delay_ms, most_share):
    rig, first = load_rig("pantilt-speed", [f"loop.inject_delay_ms={delay_ms}"]), FIRST_SCALES[delay_ms]

    def cost(factors):
        runs = scores(angle_pid(rig, factors * first), SEARCH_SEEDS, 9)
        return np.mean([1.0 if run["faults"] else run["jitter"] for run in runs])

    scales, medians = best_scales(cost, 3, TRIALS)[0] * first, {}
    for name, tried in (("predictive", rig), (f"pid {scales.round(1)}", angle_pid(rig, scales))):
        runs = scores(tried, SEEDS, 24)
        keys = ("jitter", "jitter_floor", "buzz", "rms_effort")
        medians[name] = {key: round(float(np.median([run[key] for run in runs])), 4) for key in keys}
        each = [round(1e3 * run["jitter"], 1) for run in runs]
        print(f"\n{delay_ms} ms, {name}: {medians[name]}, each {each}, {[run['faults'] for run in runs]}")
        assert name != "predictive" or not any(run["faults"] or run["fallback"] for run in runs)
    learner, pid = medians.values()
    assert learner["jitter"] < most_share * pid["jitter"]
