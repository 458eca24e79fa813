"""A gearmotor as they are really made: friction with a memory, cogging, and teeth that flex across a gap.

All of it is as seen at the wheel.
"""

import math
from enum import IntEnum
from typing import Annotated

import numpy as np

from ....rt_loop.compiler import Floats, kernel
from ....rt_loop.state import Box, State

HARMONICS, SLIDERS = 3, 4
# Beyond this many widths of the Stribeck curve, nothing is left of it.
STRIBECK_REACH = 8.0
WARM_FRICTION_SHARE = 0.7
FLEX_DAMPING, BRISTLE_DAMPING = 0.05, 0.5


class Friction(IntEnum):
    DAHL = 0
    LUGRE = 1
    MAXWELL_SLIP = 2


class Gearmotor(State):
    friction: int
    presliding_rad: float
    stiction_share: float  # What friction at rest has over sliding friction.
    stribeck_rad_s: float
    stribeck_power: float
    forward_share: float  # What friction forwards has over the mean of both ways.
    load_share: float  # Of the torque that the gears pass on, lost in them.
    warming_s: float
    cogs: float
    cogging_shares: Annotated[Floats, HARMONICS]  # Of the friction.
    cogging_phases_rad: Annotated[Floats, HARMONICS]
    stiffness_nm_rad: float
    damping_nm_s: float
    bristle_damping_nm_s: float
    deflections: Annotated[Floats, SLIDERS]  # From -1 to 1, where the contact slides.
    warmth: float  # From 0 to 1.


def draw_gearmotors(
    random: np.random.Generator, unseen: bool, coulomb_nm: float, rotor_kg_m2: float, load_kg_m2: float
) -> Box[Gearmotor]:
    """Two of one make. `unseen` draws the forms that no tuning may use."""
    motors = Gearmotor.new(2)
    forms = [Friction.MAXWELL_SLIP] if unseen else [Friction.DAHL, Friction.LUGRE]
    motors["friction"] = friction = random.choice(forms)
    motors["presliding_rad"] = presliding_rad = log_uniform(random, 0.3e-3, 2e-3)
    motors["stiction_share"] = random.uniform(0.1, 0.6) * (friction != Friction.DAHL)
    motors["stribeck_rad_s"] = log_uniform(random, 0.01, 0.3)
    motors["stribeck_power"] = random.choice([1.0, 2.0])
    if unseen:
        # The form that Duclusaud et al. (ICRA 2025) measured on geared servos.
        motors["stribeck_rad_s"], motors["stribeck_power"] = random.uniform(0.5, 1.5), 1.33
        motors["load_share"] = random.uniform(0.05, 0.25)
    motors["forward_share"] = random.uniform(0.05, 0.2, 2) * random.choice([-0.5, 0.5], 2)
    motors["warming_s"] = random.uniform(60, 180)
    motors["cogs"] = random.integers(40, 91)
    shape = np.append(1.0, random.uniform(0, 1, HARMONICS - 1)) / np.arange(1, HARMONICS + 1)
    motors["cogging_shares"] = random.uniform(0.2, 0.5) * shape / np.linalg.norm(shape)
    motors["cogging_phases_rad"] = random.uniform(0, math.tau, (2, HARMONICS))
    resonance_rad_s = math.tau * random.uniform(30, 60)
    motors["stiffness_nm_rad"] = load_kg_m2 * resonance_rad_s**2
    motors["damping_nm_s"] = 2 * FLEX_DAMPING * load_kg_m2 * resonance_rad_s
    if friction == Friction.LUGRE:
        motors["bristle_damping_nm_s"] = (
            2 * BRISTLE_DAMPING * math.sqrt(rotor_kg_m2 * coulomb_nm / presliding_rad)
        )
    return motors


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


@kernel
def mesh_nm(g: Gearmotor, twist_rad: float, twist_rad_s: float, backlash_rad: float) -> float:
    """What the teeth pass from the motor to the wheel. They push and never pull."""
    side, pressed_rad = math.copysign(1.0, twist_rad), abs(twist_rad) - backlash_rad
    if pressed_rad <= 0:
        return 0.0
    return side * max(g.stiffness_nm_rad * pressed_rad + g.damping_nm_s * side * twist_rad_s, 0.0)


@kernel
def cogging_nm(g: Gearmotor, coulomb_nm: float, angle_rad: float) -> float:
    share = 0.0
    for k in range(HARMONICS):
        share += g.cogging_shares[k] * math.sin((k + 1) * g.cogs * angle_rad + g.cogging_phases_rad[k])
    return share * coulomb_nm


@kernel
def friction_nm(g: Gearmotor, coulomb_nm: float, speed_rad_s: float, load_nm: float, dt: float) -> float:
    """Moves the contact on by `dt`."""
    g.warmth += (1 - g.warmth) * dt / g.warming_s
    sliding_nm = coulomb_nm * (1 - (1 - WARM_FRICTION_SHARE) * g.warmth)
    widths, z = abs(speed_rad_s) / g.stribeck_rad_s, g.deflections
    stribeck = math.exp(-(widths**g.stribeck_power)) if widths < STRIBECK_REACH else 0.0
    level_nm = sliding_nm + stribeck * (g.stiction_share * sliding_nm + g.load_share * abs(load_nm))
    travel = speed_rad_s * dt / g.presliding_rad
    if g.friction == Friction.MAXWELL_SLIP.value:
        # Each slider gives way after its own share of the travel, and remembers where it did.
        deflection, damping_nm = 0.0, 0.0
        for k in range(SLIDERS):
            z[k] = min(max(z[k] + travel * SLIDERS / (k + 1), -1.0), 1.0)
            deflection += z[k] / SLIDERS
    else:
        change = (math.copysign(1.0, travel) - z[0]) * abs(travel) / (1 + abs(travel))
        deflection = z[0] = z[0] + change
        damping_nm = g.bristle_damping_nm_s * change * g.presliding_rad / dt
    return level_nm * (deflection + g.forward_share * abs(deflection)) + damping_nm
