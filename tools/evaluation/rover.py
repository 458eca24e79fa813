"""Scores a rover's wheel law through the real driver, on the simulator's truth."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ...config.drive import Drive as DriveSection
from ...config.load import change
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ...rt_loop.goals import Drive, Follow
from ...rt_loop.tick import Part
from ..sim.rigs import Setting, scenario_of
from ..sim.rover.world import FAULTS_AT_S, SETUPS, RoverWorld
from .measures import buzz, jitter, rms
from .rover_scenarios import PAPER_GAINS, PAPER_ROVER, ROOMY_LIMITS, figure_of_eight, wheel_speeds
from .runner import Run

WHEEL_RUN_S = 30.0
TRACK_RUN_S = 40.0
SCORED_FROM_S = FAULTS_AT_S
GOAL_PERIODS = 5
WAYPOINT_EVERY_S = 0.02


def evaluate_rover(rig: Rig, setting: Setting) -> dict[str, Any]:
    scenario = scenario_of(rig, setting)
    if scenario == "dock":
        from .dock import evaluate_dock

        return evaluate_dock(rig, setting.seed)
    with stage(rig, scenario, setting.seed) as run:
        return score_track(run) if scenario.endswith("track") else score_wheels(run, setting.seed)


def scenario_rig(rig: Rig, scenario: str) -> Rig:
    """The rig as a wheel scenario needs it: no camera, limits that fit, and perhaps the paper's rover."""
    changes: dict[str, Any] = {"devices.camera": None} | ROOMY_LIMITS
    if SETUPS[scenario].build == "paper":
        changes |= PAPER_ROVER
        for law, gains in PAPER_GAINS.items():
            given, default = dict(getattr(rig.drive, law)), dict(DriveSection.model_fields[law].default)
            changes |= {
                f"drive.{law}.{key}": gain for key, gain in gains.items() if given[key] == default[key]
            }
    return change(rig, changes)


def stage(rig: Rig, scenario: str, seed: int) -> Run:
    rig = scenario_rig(rig, scenario)
    if rig.mechanism:
        from ..sim.scout import ScoutWorld

        return Run(rig, ScoutWorld(rig, seed, scenario=scenario))
    return Run(rig, RoverWorld(rig, scenario, seed))


def score_wheels(run: Run, seed: int, each_period: Callable[[], object] | None = None) -> dict[str, Any]:
    """Sums of sines, sent as one `drive` goal a wheel period by a commander that knows its next speed."""
    chassis, period_s = run.rig.chassis, _period_s(run.rig)
    assert chassis is not None
    wanted = wheel_speeds(seed, np.arange(0.0, WHEEL_RUN_S + period_s / 2, period_s))
    r, b = chassis.wheel_radius_m, chassis.half_track_m
    goals = (
        Drive(r * (right + left) / 2, r * (right - left) / (2 * b), GOAL_PERIODS * period_s)
        for right, left in wanted[1:].tolist()
    )
    trace = _trace(run, len(wanted) - 1, lambda: run.loop.pursue(next(goals)), each_period)
    return _wheel_score(run, trace, wanted[: len(trace["time_s"])])


def score_track(run: Run, each_period: Callable[[], object] | None = None) -> dict[str, Any]:
    """A figure of eight, as one `follow` goal."""
    period_s = _period_s(run.rig)
    periods = round(TRACK_RUN_S / period_s)
    times_s = np.arange(0.0, TRACK_RUN_S + 1, WAYPOINT_EVERY_S)
    goals = [Follow(tuple(map(tuple, np.column_stack([times_s, figure_of_eight(times_s)]).tolist())))]
    trace = _trace(run, periods, lambda: goals and run.loop.pursue(goals.pop()), each_period)
    score = _wheel_score(run, trace, trace["reference"])
    # The path's clock started a tick before the first period, and odometry is as old as its sample.
    for key, pose, time_s in (("pose_error", "pose", "time_s"), ("odometry_error", "odometry", "captured_s")):
        path = figure_of_eight(trace[time_s] + run.rig.loop.period_s)
        score[key] = _rms_if_any(_scored(trace, np.hypot(*(trace[pose] - path)[:, :2].T)))
    return score


def _period_s(rig: Rig) -> float:
    return rig.drive.ticks_per_step(rig.loop) * rig.loop.period_s


def _trace(
    run: Run, periods: int, command: Callable[[], object], each_period: Callable[[], object] | None
) -> dict[str, Floats]:
    """A row for each wheel period until a fault. Times count from the first."""
    world, tick, wheels = cast(RoverWorld, run.world), run.ticks[0], run.rig.wheel_axes
    live = {"speed": world.plant.wheel_rad_s, "pose": world.plant.pose, "odometry": tick["odometry"]}
    live["current"] = world.plant["current_a"]
    live |= {name: tick[name][wheels] for name in ("reference", "effort", "captured_s")}
    trace: dict[str, Any] = {name: np.zeros((periods, len(view))) for name, view in live.items()}
    ticks_per_step, done = run.rig.drive.ticks_per_step(run.rig.loop), 0
    armed = run.arm() and run.run_until(lambda: (tick["index"] + 1) % ticks_per_step == 0, 1.0)
    start_s = run.now_s + run.rig.loop.period_s
    world.plant.restart_clock()
    while armed and done < periods and not run.supervisor.faults:
        command()
        run.loop.step()
        for name, view in live.items():
            trace[name][done] = view
        if each_period:
            each_period()
        for _ in range(ticks_per_step - 1):
            run.loop.step()
        done += 1
    trace["time_s"], trace["captured_s"] = (
        np.arange(periods) * _period_s(run.rig),
        trace["captured_s"][:, 0] - start_s,
    )
    return {name: rows[:done] for name, rows in trace.items()}


def _scored(trace: dict[str, Floats], values: Floats) -> Floats:
    """A run that a fault cut short is scored on all there is."""
    late = trace["time_s"] >= SCORED_FROM_S
    return values[late] if late.any() else values


def _rms_if_any(values: Floats) -> float | None:
    return rms(values) if values.size else None


def _wheel_score(run: Run, trace: dict[str, Floats], wanted: Floats) -> dict[str, Any]:
    assert run.rig.chassis is not None
    errors, currents_a = _scored(trace, trace["speed"] - wanted), _scored(trace, trace["current"])
    # A wheel's sustained limit is a current, so its buzz is that of the motor's true current.
    sustained_a, rate_hz = run.rig.chassis.sustained_current_a, 1 / _period_s(run.rig)
    return {
        "rms_error": _rms_if_any(errors),
        "jitter": jitter(errors) / math.sqrt(2) if errors.size else None,
        "buzz": buzz(currents_a, rate_hz, sustained_a) if errors.size else None,
        "rms_effort": _rms_if_any(_scored(trace, trace["effort"])),
        "peak_error": float(np.abs(errors).max()) if errors.size else None,
        "chatter_v": _rms_if_any(np.diff(_scored(trace, trace["effort"]), axis=0)),
        "fallback": bool(run.ticks["fallback"][0, Part.DRIVE]),
        "faults": run.faults(),
    }
