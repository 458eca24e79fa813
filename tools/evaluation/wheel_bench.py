"""A wheel law and a rover with no wire between them: quick enough for a search."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from ...config.devices.roboclaw import RoboclawSection
from ...config.rig import Rig
from ...rt_loop.compiler import Boxed, Floats, bind, kernel, new_record
from ...rt_loop.kinematics.vectors import clip
from ...rt_loop.laws.wheel.law import WheelLaw
from ...rt_loop.laws.wheel.situation import Situation, new_situation, remember, show_sample, take_sample
from ...rt_loop.state import Box
from ...rt_loop.tick import TICK
from ..sim.rover.dynamics import STEP_S, Rover
from ..sim.rover.plant import RoverPlant, RoverSetup
from ..sim.rover.sensors import Sensors, sensed

LawMaker = Callable[[Box[Situation]], WheelLaw]
BATTERY_FILTER_GAIN = 0.5
CHATTER_ALLOWED_V = 0.4
"""A search counts it against gains whose voltage changes by more than this in a period, as an RMS."""


def run_bare(
    rig: Rig,
    make_law: LawMaker,
    setup: RoverSetup,
    seed: int,
    wanted: Floats,
    build: Mapping[str, float] | None = None,
) -> Floats:
    """A row for each period of `wanted` wheel speeds: the true speed errors, then the voltages.

    `build` replaces what the seed draws for those fields of the plant.
    """
    assert rig.chassis is not None and isinstance(rig.devices.wheels, RoboclawSection)
    plant = RoverPlant(rig.chassis, setup, seed, rig.link_delays_s()[rig.wheel_axes])
    ticks, situation = new_record(TICK), new_situation(rig)
    for name, value in (build or {}).items():
        plant[name][:] = value
    law, period_s = make_law(situation), float(situation["period_s"][0])
    law.configure(rig.drive)
    periods, steps = len(wanted) - 1, round(period_s / STEP_S)
    noise = np.random.default_rng(seed).normal(
        0, [*[plant.current_noise_a] * 2, setup.read_jitter_s], (periods, 3)
    )
    trace = np.zeros((periods, 4))
    ticks["resolution_rad"], ticks["supply_v"] = (
        math.tau / rig.devices.wheels.counts_per_turn,
        setup.battery_v,
    )
    present = bind(_present, situation, ticks, wanted)
    exchange = bind(_exchange, situation, ticks, plant.record, plant.sensors, noise, trace)
    for k in range(periods):
        present(k)
        if k == 0:
            law.engage()
        law.step()
        exchange(k)
        plant.step(steps)
    return trace


def error_and_chatter(rows: Floats) -> tuple[float, float]:
    """The RMS of the speed error, and of the voltage's change in a period, over one or more traces."""
    return math.sqrt(np.mean(rows[..., :2] ** 2)), math.sqrt(np.mean(np.diff(rows[..., 2:], axis=-2) ** 2))


@kernel
def _present(situation: Box[Situation], ticks: Boxed, wanted: Floats, k: int) -> None:
    s, tick = situation[0], ticks[0]
    tick.time_s = tick.written_s = (k + 1) * s.period_s
    take_sample(s, tick)
    show_sample(s, tick)
    for j in range(2):
        s.reference[j], s.slope[j] = wanted[k, j], (wanted[k + 1, j] - wanted[k, j]) / s.period_s


@kernel
def _exchange(
    situation: Box[Situation],
    ticks: Boxed,
    rover: Box[Rover],
    sensors: Box[Sensors],
    noise: Floats,
    trace: Floats,
    k: int,
) -> None:
    """As the driver does it: a sample is taken as the duty goes out, and seen a period later."""
    s, tick, p = situation[0], ticks[0], rover[0]
    for j in range(2):
        angle_rad, speed_rad_s, current_a = sensed(sensors, rover, j)
        tick.captured_s[j], tick.current_a[j] = tick.time_s - s.link_delay_s, current_a + noise[k, j]
        angle_rad += noise[k, 2] * speed_rad_s
        tick.position_rad[j] = tick.resolution_rad[j] * np.floor(angle_rad / tick.resolution_rad[j])
        tick.effort[j] = clip(s.command_v[j], s.limit_v)
        p.duty[j] = tick.effort[j] / tick.supply_v[j]
        tick.supply_v[j] += BATTERY_FILTER_GAIN * (np.rint(10 * p.battery_v) / 10 - tick.supply_v[j])
        trace[k, j], trace[k, 2 + j] = p.wheel_rad_s[j] - s.reference[j], tick.effort[j]
    remember(s, tick)
