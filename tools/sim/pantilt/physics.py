"""The drives of a simulated head: those of the presets, scaled to the rig file's inertias and torques."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ....config.mechanism import Mechanism
from ..mechanism_physics import JointPhysics

YOKE_KG_M2, CRADLE_KG_M2 = 0.0015, 0.0003
STOP_BEYOND_LIMIT_RAD = 0.2


class TypicalDrive(NamedTuple):
    stated_kg_m2: tuple[float, float]
    """The preset's inertia of a joint that carries another, and of the last."""
    torque_limit_nm: float
    rotor_kg_m2: float
    friction: tuple[float, float]
    """Coulomb and viscous."""
    stiff_friction: tuple[float, float]
    ripple_nm: float
    backlash_rad: float


DIRECT = TypicalDrive((0.005, 0.004), 2.0, 0.003, (0.05, 0.02), (0.2, 0.08), 0.01, 0.0)
# A 353:1 gear train: its friction and its rotor dwarf the camera. ROBOTIS gives 15 arcminutes of backlash.
GEARED = TypicalDrive((0.018, 0.017), 3.0, 0.016, (0.25, 0.15), (0.6, 0.4), 0.02, math.radians(15 / 60))


def head_physics(mechanism: Mechanism, is_geared: bool, gear_ratio: Sequence[float]) -> list[JointPhysics]:
    drive, joints = GEARED if is_geared else DIRECT, []
    for j, rest_rad in enumerate(mechanism.rest_rad):
        is_last = j == mechanism.joints - 1
        size = mechanism.inertia_kg_m2[j] / drive.stated_kg_m2[is_last]
        strength = mechanism.torque_limit_nm[j] / drive.torque_limit_nm
        low_rad, high_rad = mechanism.position_min_rad[j], mechanism.position_max_rad[j]
        # A rest pose beyond a limit lies on a stop, and the other stop is as far out.
        beyond_rad = max(low_rad - rest_rad, rest_rad - high_rad)
        beyond_rad = beyond_rad if beyond_rad > 0 else STOP_BEYOND_LIMIT_RAD
        joint = JointPhysics(
            (size * (CRADLE_KG_M2 if is_last else YOKE_KG_M2),) * 3 + (0.0,) * 3,
            size * drive.rotor_kg_m2,
            strength * drive.friction[0],
            strength * drive.friction[1],
            (low_rad - beyond_rad, high_rad + beyond_rad),
            strength * drive.ripple_nm,
            (strength * drive.stiff_friction[0], strength * drive.stiff_friction[1]),
            is_geared_servo=is_geared,
            backlash_rad=drive.backlash_rad,
            encoder_turns=abs(gear_ratio[j]),
        )
        joints.append(joint)
    return joints
