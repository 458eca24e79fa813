"""Unwinding and settling on simulated heads, by the true line of sight."""

import math

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.rt_loop.goals import Look
from gazed.rt_loop.tick import Aim
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.pantilt.world import PantiltWorld
from support.head import Turning

FAR = (50.0, 0.0, 0.5)


def true_misses(run, seconds, target_m):
    rows = []
    run.run_for(
        seconds, lambda: rows.append((run.world.plant.sight_error_rad(target_m), run.ticks["aim"][0]))
    )
    assert not run.faults()
    return np.transpose(rows)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "delay_ms"), [("pantilt", 0), ("gimbal", 100)])
def test_a_simulated_head_is_on_target_for_most_of_each_turn(name, delay_ms):
    rig = load_rig(name, [f"gaze.target_m={list(FAR)}", f"loop.inject_delay_ms={delay_ms}"])
    with Run(rig, PantiltWorld(rig, "rough", 0, Turning(1.5))) as run:
        assert run.start_tracking()
        run.run_for(7)
        shares = [np.mean(true_misses(run, math.tau / 1.5, FAR)[0] < 0.02) for _ in range(3)]
    print(f"{name}: within 20 mrad for {np.mean(shares):.0%} of three turns")
    assert min(shares) > 0.6


@pytest.mark.slow
@pytest.mark.parametrize(("delay_ms", "bound_rad"), [(0, 0.005), (50, 0.01)])
def test_a_simulated_head_is_never_called_settled_early_nor_late_without_delay(delay_ms, bound_rad):
    """It has truly settled when its error stays within the bound for good."""
    rig, random = load_rig("pantilt", [f"loop.inject_delay_ms={delay_ms}"]), np.random.default_rng(0)
    with Run(rig, PantiltWorld(rig, "rough", 0, Turning(0.0), imu_noise_scale=0.0)) as run:
        assert run.start_tracking()
        run.run_for(6)
        for _ in range(6):
            target_m = (3.0, random.uniform(-1.5, 1.5), random.uniform(0, 1.5))
            run.loop.pilot.pursue(Look(target_m))
            miss_rad, aim = true_misses(run, 2, target_m)
            late_ticks = np.argmax(aim == Aim.SETTLED) - np.flatnonzero(miss_rad > bound_rad)[-1]
            assert late_ticks > 0
            assert delay_ms or late_ticks * rig.loop.period_s <= 0.1
