"""All that a wheel law is shown: the newest sample it may see, the reference, and the recent past."""

from typing import Annotated

import numpy as np

from ....config.rig import Rig
from ...compiler import Floats, Record, kernel
from ...state import Box, State

# Both span the longest delay at the highest rate.
HISTORY = 1024
SAMPLES = 128
# Columns of the history: the voltage of wheel j is VOLTAGE + j.
VOLTAGE, REFERENCE = 0, 2

Pair = Annotated[Floats, 2]
"""The right wheel's, then the left's."""


class Sample(State):
    arrived_s: float
    captured_s: float
    interval_s: float  # Since the sample before.
    pose: Annotated[Floats, 3]  # The odometry's x, y and heading.
    angle_rad: Pair
    speed_rad_s: Pair  # The mean over the interval.
    current_a: Pair


class Situation(State):
    period_s: float
    longest_delay_s: float  # Of the later wheel, with what is injected.
    link_delay_s: float  # As the rig file states it. A sample's `captured_s` allows for it.
    inject_s: float
    radius_m: float
    half_track_m: float
    voltage_limit_v: float
    axis: int
    now_s: float
    limit_v: float  # The voltage limit, or the battery's voltage if that is less.
    resolution_rad: float
    fresh: bool  # The shown sample is new in this period.
    reference: Pair  # The wanted speeds now,
    slope: Pair  # and their slope over the coming period.
    effort_v: Pair  # What acts now.
    command_v: Pair  # The law's answer.
    # From a learner: its error in predicting the sample's speeds, its largest variance over its prior,
    # and the link's delay as it has found it.
    surprise_rad_s: Pair
    variance: float
    found_delay_s: float
    newest: int
    shown: int
    samples: Annotated[Box[Sample], SAMPLES]
    moment: int
    since_s: Annotated[Floats, HISTORY]
    history: Annotated[Floats, HISTORY, 4]


def new_situation(rig: Rig) -> Box[Situation]:
    assert rig.chassis is not None
    situation = Situation.new()
    situation["link_delay_s"] = np.mean(rig.link_delays_s()[rig.wheel_axes])
    situation["period_s"] = rig.drive.ticks_per_step(rig.loop) * rig.loop.period_s
    situation["inject_s"] = rig.loop.inject_delay_ms / 1e3
    situation["longest_delay_s"] = max(rig.link_delays_s()[rig.wheel_axes]) + situation["inject_s"]
    situation["axis"] = rig.wheel_axes.start
    situation["radius_m"], situation["half_track_m"] = rig.chassis.wheel_radius_m, rig.chassis.half_track_m
    situation["voltage_limit_v"] = rig.chassis.voltage_limit_v
    situation["since_s"] = -np.inf
    return situation


@kernel
def take_sample(s: Situation, tick: Record) -> None:
    """Queues the tick's sample if it is new, and moves the odometry on by it."""
    last, sample = s.samples[s.newest % SAMPLES], s.samples[(s.newest + 1) % SAMPLES]
    captured_s = (tick.captured_s[s.axis] + tick.captured_s[s.axis + 1]) / 2
    if captured_s == last.captured_s:
        return
    sample.arrived_s, sample.captured_s = tick.time_s, captured_s
    sample.interval_s = captured_s - last.captured_s if s.newest else s.period_s
    for j in range(2):
        sample.angle_rad[j], sample.current_a[j] = tick.position_rad[s.axis + j], tick.current_a[s.axis + j]
        turned_rad = sample.angle_rad[j] - last.angle_rad[j] if s.newest else 0.0
        sample.speed_rad_s[j] = turned_rad / sample.interval_s
    right_m = s.radius_m * sample.speed_rad_s[0] * sample.interval_s
    left_m = s.radius_m * sample.speed_rad_s[1] * sample.interval_s
    distance_m, turn_rad = (right_m + left_m) / 2, (right_m - left_m) / (2 * s.half_track_m)
    tick.odometry[0] += distance_m * np.cos(tick.odometry[2] + turn_rad / 2)
    tick.odometry[1] += distance_m * np.sin(tick.odometry[2] + turn_rad / 2)
    tick.odometry[2] += turn_rad
    for k in range(3):
        sample.pose[k] = tick.odometry[k]
    s.newest += 1


@kernel
def show_sample(s: Situation, tick: Record) -> None:
    """Starts a wheel period: the law gets the newest sample that has waited out the injected delay."""
    before, s.shown = s.shown, s.newest
    # A hair's allowance, so that a delay of whole ticks does not hang on rounding.
    ripe_s = tick.time_s - s.inject_s + 1e-6
    while s.shown > max(before, s.newest - SAMPLES + 1) and s.samples[s.shown % SAMPLES].arrived_s > ripe_s:
        s.shown -= 1
    s.fresh, s.now_s = s.shown != before, tick.time_s
    s.resolution_rad = tick.resolution_rad[s.axis]
    supply_v = tick.supply_v[s.axis]
    s.limit_v = min(s.voltage_limit_v, supply_v) if supply_v > 0 else s.voltage_limit_v


@kernel
def shown(s: Situation) -> Sample:
    return s.samples[s.shown % SAMPLES]


@kernel
def remember(s: Situation, tick: Record) -> None:
    """After the write: notes what now acts on the wheels, and what is wanted of them, if that has changed."""
    last, row = s.history[s.moment % HISTORY], s.history[(s.moment + 1) % HISTORY]
    changed = False
    for j in range(2):
        row[VOLTAGE + j] = s.effort_v[j] = tick.effort[s.axis + j]
        row[REFERENCE + j] = s.reference[j] + s.period_s * s.slope[j] / 2
        changed |= row[VOLTAGE + j] != last[VOLTAGE + j] or row[REFERENCE + j] != last[REFERENCE + j]
    if changed:
        s.moment += 1
        s.since_s[s.moment % HISTORY] = tick.written_s


@kernel
def mean_over(s: Situation, column: int, start_s: float, end_s: float) -> float:
    """The mean of one column of the history between two times."""
    total, until_s = 0.0, end_s
    for back in range(HISTORY - 1):
        row = (s.moment - back) % HISTORY
        since_s = max(s.since_s[row], start_s)
        if since_s < until_s:
            total += (until_s - since_s) * s.history[row, column]
            until_s = since_s
        if until_s <= start_s:
            break
    return total / (end_s - start_s) if end_s > start_s else 0.0


@kernel
def speed_error(s: Situation, j: int) -> float:
    """Wanted less measured speed, both over the shown sample's interval."""
    sample = shown(s)
    wanted = mean_over(s, REFERENCE + j, sample.captured_s - sample.interval_s, sample.captured_s)
    return wanted - sample.speed_rad_s[j]
