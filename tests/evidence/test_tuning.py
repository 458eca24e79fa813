"""The figures of docs/calibration.md for `gazed tune`, on robots with 3 times the inertia and friction."""

import functools
import time

import numpy as np
import pytest
from scipy.optimize import differential_evolution

from gazed.config.load import change, load_rig
from gazed.config.wheel_laws import load_wheel_law
from gazed.tools.bringup.tune.procedure import tune
from gazed.tools.bringup.tune.search import SCALES, best_scales
from gazed.tools.bringup.tune.wheels import LAWS
from gazed.tools.evaluation.rover import scenario_rig, score_wheels
from gazed.tools.evaluation.rover_scenarios import wheel_speeds
from gazed.tools.evaluation.runner import Run
from gazed.tools.evaluation.wheel_bench import error_and_chatter, run_bare
from gazed.tools.research.baselines.wheel_search import BOUNDS, CHATTER_ALLOWED_V
from gazed.tools.sim.rover.plant import RoverSetup
from support.tuning import FACTOR, ROVER_FIELDS, heavy_world, shaken, true_error

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(3600)]
SEEDS, SEARCH_SEED = range(3), 1000
HEADS = {"wam": 100.0, "pantilt": 20.0, "pantilt-serial": 20.0}


@functools.cache
def tuned(name):
    rig = change(load_rig(name), {"loop.inject_delay_ms": HEADS.get(name, 0.0)})
    ticks, started_s = shaken(rig, heavy_world(rig, 0, swaying=False, scenario="real")), time.process_time()
    (result,) = tune(rig, rig, ticks, lambda text: None)
    print(
        f"\n{name}: {time.process_time() - started_s:.0f} CPU-s, {result.changes} {result.shortfall}",
        flush=True,
    )
    return rig, change(rig, result.changes)


def report(name, law, rigs, error):
    before, after, best = (1e3 * np.median([error(rig, seed) for seed in SEEDS]) for rig in rigs)
    print(
        f"\n{name} {law}: preset {before:.3g}, tuned {after:.3g}, searched on the truth {best:.3g}",
        flush=True,
    )
    assert best < 1000, "the reference ended in a fault"
    assert after < 1.5 * best


@pytest.mark.parametrize("name", HEADS)
def test_a_head_is_tuned_nearly_as_well_as_by_search_on_the_truth(name, law="pid"):
    preset, new = (change(rig, {"gaze.law": law}) for rig in tuned(name))
    inertia, keys = np.array(preset.mechanism.inertia_kg_m2), SCALES[law]
    inertia[preset.mechanism.head] *= FACTOR

    def with_scales(scales):
        changes = {
            f"gaze.{key}": scale for key, scale in zip(keys, scales.clip(0.05, 20).tolist(), strict=True)
        }
        return change(preset, changes | {"mechanism.inertia_kg_m2": inertia.tolist()})

    best, _ = best_scales(
        lambda x: true_error(with_scales(x), preset, SEARCH_SEED, 14.0, is_knocked=True), len(keys)
    )
    print(f"\n{name} {law}: the search on the truth found {best.round(2)}")
    report(name, law, (preset, new, with_scales(best)), lambda rig, seed: true_error(rig, preset, seed, 24.0))


@pytest.mark.parametrize("law", LAWS)
def test_a_rover_is_tuned_nearly_as_well_as_by_search_on_the_truth(law):
    preset, new = (change(scenario_rig(rig, "nominal"), {"drive.law": law}) for rig in tuned("rover"))
    table, plant = law.replace("-", "_"), heavy_world(preset, 0).plant
    build, wanted = (
        {name: plant[name][0] for name in ROVER_FIELDS},
        wheel_speeds(SEARCH_SEED, np.arange(0, 8, 0.01)),
    )
    # The preset's bounds, with room for a heavier rover.
    low, high = np.log(np.array(list(BOUNDS[law].values())) * [1, FACTOR]).T
    high = np.where(np.array(list(BOUNDS[law])) == "alignment", np.log(2) - 1e-9, high)

    def with_gains(point):
        return change(preset, {f"drive.{table}": dict(zip(BOUNDS[law], np.exp(point).tolist(), strict=True))})

    def cost(point):
        error, chatter_v = error_and_chatter(
            run_bare(with_gains(point), load_wheel_law(law), RoverSetup(), SEARCH_SEED, wanted, build)
        )
        return np.log(error * max(1, chatter_v / CHATTER_ALLOWED_V) ** 2)

    def error(rig, seed):
        with Run(rig, heavy_world(rig, seed)) as run:
            return score_wheels(run, seed)["rms_error"]

    first = np.random.default_rng(SEARCH_SEED).uniform(low, high, (20, len(low)))
    best = differential_evolution(
        cost, np.transpose([low, high]), init=first, maxiter=30, polish=False, rng=0
    ).x
    report("rover", law, (preset, new, with_gains(best)), error)
