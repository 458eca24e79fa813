"""Gains for `pi` and `pi-ff`, from a model of the rover in volts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from ....config.devices.roboclaw import RoboclawSection
from ....config.load import change
from ....config.rig import Rig
from ....config.wheel_laws import load_wheel_law
from ....daemon.recording.layout import Ticks
from ....rt_loop.compiler import Floats
from ...evaluation.rover_scenarios import wheel_speeds
from ...evaluation.wheel_bench import CHATTER_ALLOWED_V, error_and_chatter, run_bare
from ...sim.rover.plant import RoverSetup
from ..calibrate.estimate import Reading, Result, Undetermined
from .identify import REMEDY, Equations, Signals, solve
from .verdict import PERTURBED, SEARCH_SEED, Changes, Contest, Score, delay_facts, significant

LAWS = ("pi", "pi-ff")
SLIDING_RAD_S, WINDING_LAG_S = 0.3, 0.001
LARGEST_SD_SHARE, LARGEST_DELAY_SD_S = 0.2, 0.005
# How inertia divides between wheel and body matters only to the tyres' slip.
WHEEL_SHARE, LARGEST_WHEEL_SHARE = 0.2, 0.8
RUN_S, VOLTAGE_SHARE = 8.0, 0.8
TRIALS_PER_GAIN, WIDEST_FACTOR, LEAST_FEEDFORWARD = 40, 10.0, 1e-3
UNSTABLE_CHATTER, UNSTABLE_ERROR_SHARE = 3.0, 0.5


@dataclass(frozen=True)
class WheelModel:
    """V = straight (a + a_other) / 2 + turning (a − a_other) / 2 + speed ω + friction sign(ω)"""

    straight_v_s2_rad: float
    turning_v_s2_rad: float
    speed_v_s_rad: float
    friction_v: float
    delay_s: float
    supply_v: float
    resolution_rad: float

    def perturbed(self, inertia: float, friction: float, delay: float) -> Self:
        return replace(
            self,
            straight_v_s2_rad=inertia * self.straight_v_s2_rad,
            turning_v_s2_rad=inertia * self.turning_v_s2_rad,
            friction_v=friction * self.friction_v,
            delay_s=delay * self.delay_s,
        )

    def build(self, rig: Rig) -> dict[str, float]:
        """As a rover whose motors have 1 ohm and give 1 N·m for each ampere."""
        assert rig.chassis
        r, b = rig.chassis.wheel_radius_m, rig.chassis.half_track_m
        wheel = min(WHEEL_SHARE * self.straight_v_s2_rad, LARGEST_WHEEL_SHARE * self.turning_v_s2_rad)
        return dict.fromkeys(("viscous_nm_s", "sag_per_w", "centre_ahead_m"), 0.0) | {
            "kt_nm_a": 1.0,
            "resistance_ohm": 1.0,
            "inductance_h": WINDING_LAG_S,
            "ke_v_s": self.speed_v_s_rad,
            "coulomb_nm": self.friction_v,
            "wheel_inertia_kg_m2": wheel,
            "mass_kg": 2 * (self.straight_v_s2_rad - wheel) / r**2,
            "yaw_inertia_kg_m2": 2 * (self.turning_v_s2_rad - wheel) * (b / r) ** 2,
        }


def identify_wheels(rig: Rig, recorded: Rig, ticks: Ticks) -> tuple[WheelModel, list[Reading]]:
    assert rig.chassis
    signals, axes = Signals(recorded, ticks, rig.wheel_axes), range(rig.axes)[rig.wheel_axes]
    _, v, a = np.stack([signals.motion(axis) for axis in axes], axis=1)
    sides = []
    for axis, speed, own, other in zip(axes, v, a, a[::-1], strict=True):
        rows = signals.sliding(speed, SLIDING_RAD_S)
        features = np.column_stack([(own + other) / 2, (own - other) / 2, speed, np.sign(speed)])
        sides.append((rows, features[rows], signals.efforts(axis, rows), np.zeros(len(rows))))
    rows, features, efforts, known = map(np.concatenate, zip(*sides, strict=True))
    found = solve([Equations("the rover", rows, features, efforts, known)], signals.lags_s)
    values, sd = found.parameters[0], found.sd[0]
    if found.lag_sd_s > LARGEST_DELAY_SD_S or not (sd < LARGEST_SD_SHARE * values)[:3].all():
        raise Undetermined(f"The recording leaves the delay or an inertia open. {REMEDY}")
    delay_s = float(signals.delays_s(found.lag_s - WINDING_LAG_S).max())
    supply_v = float(np.median(ticks["supply_v"][:, axes[0]])) or rig.chassis.voltage_limit_v
    straight, turning, speed, friction = values.clip(0).tolist()
    model = WheelModel(
        straight, turning, speed, friction, delay_s, supply_v, ticks["resolution_rad"][-1, axes[0]]
    )
    names = {
        "inertia, straight": "V s2",
        "inertia, turning": "V s2",
        "back EMF and drag": "V s",
        "dry friction": "V",
    }
    readings = [
        Reading(f"wheel {name}", unit, None, x, s)
        for (name, unit), x, s in zip(names.items(), values, sd, strict=True)
    ]
    stated_s = max(rig.link_delays_s()[rig.wheel_axes])
    return model, [
        *readings,
        Reading("wheel delay", "ms", 1e3 * stated_s, 1e3 * delay_s, 1e3 * found.lag_sd_s),
    ]


def wheel_period_s(rig: Rig) -> float:
    return rig.drive.ticks_per_step(rig.loop) * rig.loop.period_s


def wanted_speeds(rig: Rig, model: WheelModel, seed: int) -> Floats:
    """The speeds of the rover's scenarios, scaled to what this one can and may do."""
    assert rig.chassis
    period_s = wheel_period_s(rig)
    speeds = wheel_speeds(seed, np.arange(0, RUN_S, period_s))
    inertia = max(model.straight_v_s2_rad, model.turning_v_s2_rad)
    needed_v = abs(inertia * np.gradient(speeds, period_s, axis=0) + model.speed_v_s_rad * speeds).max()
    spare_v = VOLTAGE_SHARE * (min(model.supply_v, rig.chassis.voltage_limit_v) - model.friction_v)
    return speeds * min(
        spare_v / needed_v, rig.drive.speed_limit_m_s / rig.chassis.wheel_radius_m / abs(speeds).max()
    )


def score_wheels(rig: Rig, model: WheelModel, seed: int, wanted: Floats) -> Score:
    """The speed error in rad/s, raised where the voltage chatters."""
    period_s = wheel_period_s(rig)
    # The bench has no link, so it holds samples back for the whole delay.
    held_ms = rig.loop.inject_delay_ms + 1e3 * period_s * round(model.delay_s / period_s)
    wheels = RoboclawSection.model_construct(counts_per_turn=math.tau / model.resolution_rad)
    alone = {"devices": rig.devices.model_copy(update={"wheels": wheels, "joints": None}), "mechanism": None}
    rig = rig.model_copy(update=alone | {"loop": rig.loop.model_copy(update={"inject_delay_ms": held_ms})})
    setup = RoverSetup(odometry_errors=False, battery_v=model.supply_v)
    error, chatter_v = error_and_chatter(
        run_bare(rig, load_wheel_law(rig.drive.law), setup, seed, wanted, model.build(rig))
    )
    chatter = chatter_v / CHATTER_ALLOWED_V
    is_stable = chatter < UNSTABLE_CHATTER and error < UNSTABLE_ERROR_SHARE * wanted.std()
    return Score(error * max(1.0, chatter) ** 2, bool(is_stable))


def search_gains(rig: Rig, model: WheelModel) -> Changes:
    """From textbook gains, on the model and a lighter rover together, which leaves a margin."""
    table = rig.drive.law.replace("-", "_")
    lag_s = 2 * wheel_period_s(rig) + model.delay_s + rig.loop.inject_delay_ms / 1e3
    inertia = (model.straight_v_s2_rad + model.turning_v_s2_rad) / 2
    kp = inertia / (2 * lag_s)
    start = {"kp_v_s_rad": kp, "ki_v_rad": max(kp / (4 * lag_s), model.speed_v_s_rad / (2 * lag_s))}
    start |= {"smoothing": 0.3, "alignment": 0.1 if table == "pi" else 0.2}
    feedforward = {
        "speed_v_s_rad": model.speed_v_s_rad,
        "acceleration_v_s2_rad": inertia,
        "friction_v": model.friction_v,
    }
    start |= {key: max(x, LEAST_FEEDFORWARD) for key, x in feedforward.items() if table == "pi_ff"}
    wanted, models = wanted_speeds(rig, model, SEARCH_SEED), (model, model.perturbed(*PERTURBED[0][1]))

    def changes(logs: Floats) -> Changes:
        values = np.exp(logs) * list(start.values())
        return {f"drive.{table}.{key}": significant(value) for key, value in zip(start, values, strict=True)}

    def cost(logs: Floats) -> float:
        tried = change(rig, changes(logs))
        return sum(math.log(score_wheels(tried, plant, SEARCH_SEED, wanted).cost) for plant in models)

    bounds = [(-math.log(WIDEST_FACTOR), math.log(WIDEST_FACTOR))] * len(start)
    options = {"maxfev": TRIALS_PER_GAIN * len(start), "initial_tr_radius": 0.5, "final_tr_radius": 0.01}
    return changes(minimize(cost, np.zeros(len(start)), method="COBYQA", bounds=bounds, options=options).x)


def tune_wheels(rig: Rig, recorded: Rig, ticks: Ticks, say: Callable[[str], None]) -> Result:
    model, readings = identify_wheels(rig, recorded, ticks)
    facts = delay_facts(rig, "wheels", rig.wheel_axes, model.delay_s, wheel_period_s(rig) / 2)
    say(f"Searching gains for {' and '.join(LAWS)}.")
    gains = {law: [search_gains(change(rig, facts | {"drive.law": law}), model)] for law in LAWS}

    def score(tried: Rig, seed: int, factors: tuple[float, float, float]) -> Score:
        return score_wheels(tried, model.perturbed(*factors), seed, wanted_speeds(rig, model, seed))

    return Contest("wheels", "drive.law", "mrad/s", score, facts).judge(rig, readings, gains)
