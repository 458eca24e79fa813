"""What the encoders and the current sensors tell, and how late the link brings it."""

import math
from typing import Annotated

import numpy as np

from ....rt_loop.compiler import Floats, kernel
from ....rt_loop.state import Box, State
from .dynamics import STEP_S, Rover

WRONG_DELAY_S, WANDER_S = 0.015, 0.005
BEYOND_GEARS_CHANCE = 1 / 3
# Spans the longest delay.
PAST_STEPS = 1024


class Sensors(State):
    delay_s: Annotated[Floats, 2]
    wander_s: float
    wander_rad_s: float
    wander_phase_rad: float
    beyond_gears: bool  # The encoder turns with the wheel, not with the motor.
    # Of each encoder's error once and twice a turn.
    errors_rad: Annotated[Floats, 2, 2]
    error_phases_rad: Annotated[Floats, 2, 2]
    steps: int
    past: Annotated[Floats, PAST_STEPS, 2, 3]  # Each wheel's angle, speed and current.


def draw_flaws(sensors: Sensors, random: np.random.Generator) -> None:
    """Spoils the encoders, and the delay that the rig file states."""
    sensors.beyond_gears = bool(random.random() < BEYOND_GEARS_CHANCE)
    sensors.errors_rad[:] = random.uniform(2e-3, 6e-3, (2, 1)) * random.dirichlet([1, 1], 2)
    sensors.error_phases_rad[:] = random.uniform(0, math.tau, (2, 2))
    # No link brings a sample before it is taken, so an error that would need that goes the other way.
    wrong_s = random.uniform(-WRONG_DELAY_S, WRONG_DELAY_S)
    sensors.delay_s[:] += wrong_s if min(sensors.delay_s) + wrong_s >= 0 else -wrong_s
    sensors.wander_s = min(WANDER_S, *sensors.delay_s)
    sensors.wander_rad_s = math.tau / random.uniform(10, 60)
    sensors.wander_phase_rad = random.uniform(0, math.tau)


@kernel
def record_past(sensors: Sensors, p: Rover) -> None:
    """Before each step of the rover."""
    _note(sensors, p)
    sensors.steps += 1


@kernel
def _note(sensors: Sensors, p: Rover) -> None:
    for j in range(2):
        row = sensors.past[sensors.steps % PAST_STEPS, j]
        row[0] = p.wheel_rad[j] if sensors.beyond_gears else p.motor_rad[j]
        row[1] = p.wheel_rad_s[j] if sensors.beyond_gears else p.motor_rad_s[j]
        row[2] = p.current_a[j]


@kernel
def true_delay_s(sensors: Sensors, wheel: int) -> float:
    wander = math.sin(sensors.wander_rad_s * sensors.steps * STEP_S + sensors.wander_phase_rad)
    return sensors.delay_s[wheel] + sensors.wander_s * wander


@kernel
def sensed(boxed: Box[Sensors], rover: Box[Rover], wheel: int) -> tuple[float, float, float]:
    """Angle, speed and current, as old as the link's delay."""
    sensors = boxed[0]
    _note(sensors, rover[0])
    step = max(sensors.steps - true_delay_s(sensors, wheel) / STEP_S, 0.0)
    before, share = sensors.past[int(step) % PAST_STEPS, wheel], step % 1
    after = sensors.past[math.ceil(step) % PAST_STEPS, wheel]
    angle_rad, error_rad = before[0] + share * (after[0] - before[0]), 0.0
    for k in range(2):
        phase_rad = (k + 1) * angle_rad + sensors.error_phases_rad[wheel, k]
        error_rad += sensors.errors_rad[wheel, k] * math.sin(phase_rad)
    return angle_rad + error_rad, before[1], before[2]
