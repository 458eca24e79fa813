"""Draws one drive: its forms as well as its sizes. docs/simulator.md gives the sources."""

import math

import numpy as np

from ..mechanism_physics import Forms, JointPhysics
from .drive import HARMONICS, Drive, Encoder, Presliding

SEEN_PRESLIDING = (Presliding.DAHL, Presliding.LUGRE, Presliding.MAXWELL_SLIP)
HEAD_FLEX_HZ, ARM_FLEX_HZ = (30.0, 60.0), (12.0, 25.0)
# An MX-64 as Duclusaud, Passault, Padois and Ly measured it (ICRA 2025).
MX64 = {"coulomb": 0.062, "stiction": 0.024, "load": 0.234, "speed": 1.52, "power": 1.33, "viscous": 0.015}
MX64_ROTOR_KG_M2 = 0.011


def draw_drive(
    drive: Drive,
    joint: JointPhysics,
    link_kg_m2: float,
    is_head: bool,
    forms: Forms,
    random: np.random.Generator,
) -> None:
    """`joint` is this seed's own, and `link_kg_m2` the inertia beyond the spring in the ready pose."""

    def scaled(low: float, high: float) -> float:
        return math.exp(random.uniform(math.log(low), math.log(high)))

    uniform, coulomb_nm = random.uniform, max(joint.coulomb_nm, 1e-6)
    drive.rotor_kg_m2, drive.viscous_nm_s_rad = joint.rotor_inertia_kg_m2, joint.viscous_nm_s_rad
    drive.torque_gain = uniform(0.85, 1.15)
    drive.lag_s = uniform(0.001, 0.004) if joint.is_geared_servo else uniform(0.0003, 0.0015)

    drive.stiction_nm, drive.stribeck_rad_s = uniform(0.15, 0.5) * coulomb_nm, scaled(0.01, 0.3)
    drive.stribeck_power, drive.load_share = random.choice([1.0, 2.0]), uniform(0.0, 0.04)
    if joint.is_geared_servo and not joint.is_stated and random.random() < 0.5:
        size = uniform(0.8, 1.6)
        coulomb_nm, drive.stiction_nm = size * MX64["coulomb"], size * MX64["stiction"]
        drive.stribeck_rad_s, drive.stribeck_power = MX64["speed"], MX64["power"]
        drive.load_share, drive.viscous_nm_s_rad = MX64["load"], size * MX64["viscous"]
        drive.rotor_kg_m2 = uniform(0.9, 1.3) * MX64_ROTOR_KG_M2
    drive.drawn_coulomb_nm = drive.coulomb_nm = drive.level_nm = coulomb_nm
    drive.asymmetry = random.choice([-0.5, 0.5]) * uniform(0.05, 0.2)
    drive.warm_loss, drive.warming_s = uniform(0.2, 0.35), uniform(60.0, 180.0)
    drive.presliding, drive.presliding_rad = random.choice(SEEN_PRESLIDING), scaled(0.0003, 0.002)
    drive.bristle_nm_s_rad = (
        2 * uniform(0.1, 0.5) * math.sqrt(drive.rotor_kg_m2 * coulomb_nm / drive.presliding_rad)
    )

    shares = np.array([1.0, *uniform(0.0, 1.0, HARMONICS - 1) / np.arange(2, HARMONICS + 1)])
    drive.cogging_cycles[:] = random.integers(40, 91) * np.arange(1, HARMONICS + 1)
    drive.cogging_phase_rad[:] = uniform(0, math.tau, HARMONICS)
    drive.cogging_nm[:] = uniform(0.2, 0.5) * coulomb_nm * shares / np.linalg.norm(shares)

    flex_rad_s = math.tau * uniform(*(HEAD_FLEX_HZ if is_head else ARM_FLEX_HZ))
    drive.stiffness_nm_rad = link_kg_m2 * flex_rad_s**2
    drive.damping_nm_s_rad = 2 * uniform(0.03, 0.07) * link_kg_m2 * flex_rad_s
    drive.play_rad = joint.backlash_rad / 2 * uniform(0.8, 1.2)
    drive.bearing_nm = uniform(0.03, 0.1) * coulomb_nm
    drive.cable_nm_rad, drive.cable_rest_rad = is_head * uniform(0.5, 2.0) * coulomb_nm, uniform(-0.5, 0.5)
    beyond = random.choice([Encoder.BEYOND_PLAY, Encoder.BEYOND_FLEX])
    drive.encoder = beyond if joint.is_geared_servo else Encoder.MOTOR
    drive.encoder_cycles, once = joint.encoder_turns, uniform(0.3, 0.7)
    drive.encoder_error_rad[:] = uniform(0.002, 0.006) / joint.encoder_turns * np.array([once, 1 - once])
    drive.encoder_phase_rad[:] = uniform(0, math.tau, 2)
    if forms == "unseen":
        _take_unseen_forms(drive, random)


def _take_unseen_forms(drive: Drive, random: np.random.Generator) -> None:
    """No law was tuned on these. Keep it so: they show what a law does with a machine of another kind."""
    drive.presliding, drive.is_lorentzian = Presliding.ELASTO_PLASTIC, True
    drive.friction_lag_s = random.uniform(0.003, 0.02)
    drive.second_lag_s = drive.lag_s = drive.lag_s / 2
    drive.stiffening_per_nm = random.uniform(0.02, 0.1) / drive.drawn_coulomb_nm
    # A gear's teeth, whose period has nothing to do with the motor's.
    drive.cogging_cycles[2] = drive.cogging_cycles[0] * random.uniform(0.4, 1.7)
    drive.cogging_nm[2] = random.uniform(0.3, 0.6) * drive.cogging_nm[0]
