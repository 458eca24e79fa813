"""Scores a gaze law by the true line-of-sight error."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...config.errors import InputError, Refusal
from ...config.load import change
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ..sim.rigs import Setting, build_world, scenario_of
from .rms import rms
from .runner import Run

DURATION_S = 90.0
SCORED_SHARE = 1 / 3
AFTER_PAYLOAD_S, PAYLOAD_GRACE_S = 30.0, 5.0
RECOVERY_WINDOW_S = 1.0
TARGET_SPREAD_M = 0.1
FLOOR_SAMPLES, FLOOR_PERIOD_S = 200, 0.05


def stage(rig: Rig, seed: int) -> Rig:
    """The rig in its gaze scenario: the seed draws the target, and the sway of any carrier joints."""
    if not (rig.mechanism and rig.mechanism.head_axes):
        raise InputError(f"{rig.name} has no head to aim, so it has no gaze to score. Choose another rig.")
    offset_m = np.random.default_rng([seed, 1]).uniform(-TARGET_SPREAD_M, TARGET_SPREAD_M, 3)
    changes: dict[str, Any] = {"gaze.target_m": (rig.gaze.target_m + offset_m).tolist()}
    if rig.mechanism.carrier_axes.stop:
        changes |= {"mechanism.carrier": "sway", "mechanism.sway.seed": seed}
    return change(rig, changes)


def evaluate_gaze(rig: Rig, setting: Setting, duration_s: float = DURATION_S) -> dict[str, Any]:
    """Tracks from untrained weights, and scores the last third. `payload` goes on past its change."""
    rig = stage(rig, setting.seed)
    with Run(rig, build_world(rig, setting)) as run:
        return score_gaze(run, duration_s, with_payload=scenario_of(rig, setting) == "payload")


def score_gaze(run: Run, duration_s: float, with_payload: bool = False) -> dict[str, Any]:
    plant: Any = getattr(run.world, "plant")  # noqa: B009
    plant.payload_change_s = np.inf
    if not run.start_tracking() and not run.faults():
        raise Refusal(f"{run.rig.name} never began to track: {run.supervisor.obstacle() or run.phase().name}")
    errors = track(run, duration_s)
    scored = errors[-round(len(errors) * SCORED_SHARE) :]
    result: dict[str, Any] = {"rms_error": rms(scored), "peak_error": float(scored.max())}
    if sensor_floor_rad := getattr(run.world, "sensor_floor_rad", None):
        result["sensor_floor"] = _sensor_floor(run, sensor_floor_rad)
    if with_payload:
        plant.double_payload()
        after, rate_hz = track(run, AFTER_PAYLOAD_S), run.rig.loop.rate_hz
        result = {
            "rms_error": rms(after[round(PAYLOAD_GRACE_S * rate_hz) :]),
            "peak_error": float(after.max()),
            "rms_error_before": result["rms_error"],
            "recovery_s": _recovery_s(after, 2 * result["rms_error"], rate_hz),
        }
    return result | {"fallback": bool(run.ticks["fallback"].any()), "faults": run.faults()}


def track(run: Run, duration_s: float) -> Floats:
    """The true error on every tick."""
    plant: Any = getattr(run.world, "plant")  # noqa: B009
    target_m, errors = np.array(run.rig.gaze.target_m), []
    run.run_for(duration_s, lambda: errors.append(plant.sight_error_rad(target_m)))
    return np.array(errors)


def _sensor_floor(run: Run, error_rad: Callable[[Floats], float]) -> float:
    """The error that the IMU alone causes, sampled over a few seconds more."""
    target_m, errors = np.array(run.rig.gaze.target_m), []
    for _ in range(FLOOR_SAMPLES):
        run.run_for(FLOOR_PERIOD_S)
        errors.append(error_rad(target_m))
    return rms(errors)


def _recovery_s(errors: Floats, bound: float, rate_hz: float) -> float | None:
    """When a second's RMS is first back within the bound, after the worst of it."""
    window = round(RECOVERY_WINDOW_S * rate_hz)
    sums = np.concatenate([[0.0], np.cumsum(errors**2)])
    mean_squares = (sums[window:] - sums[:-window]) / window
    worst = int(mean_squares.argmax())
    within = np.flatnonzero(mean_squares[worst:] <= bound**2)
    return float(worst + within[0]) / rate_hz if len(within) else None
