"""The simulated WAM's own constants. Link inertias are Barrett's; drives and friction are assumed."""

from dataclasses import replace

import numpy as np

from ..mechanism_physics import JointPhysics

# fmt: off
_LINK_INERTIAS_KG_M2 = (
    (0.13488033, 0.11328369, 0.0904633, -0.00213041, -0.00012485, 0.00068555),
    (0.02140958, 0.01377875, 0.01558906, 0.00027172, 2.461e-05, -0.0018192),
    (0.05911077, 0.0032455, 0.05927043, -0.00249612, 7.38e-06, -1.767e-05),
    (0.01067491, 0.01058659, 0.00282036, 4.503e-05, -0.00135557, -0.00011002),
    (0.00037112, 0.00019434, 0.00038209, -8e-08, -3e-08, -1.613e-05),
    (0.00054889, 0.00023846, 0.00045133, 1.9e-07, -1e-07, -4.43e-05),
    (3.911e-05, 3.877e-05, 7.614e-05, 1.9e-07, 0.0, 0.0),
)
# Rotor inertia, Coulomb and viscous friction, stops.
_DRIVES = (
    (0.2,    2.0,  1.5,  (-2.6, 2.6)),
    (0.19,   2.0,  1.0,  (-2.0, 2.0)),
    (0.066,  1.0,  0.8,  (-2.8, 2.8)),
    (0.035,  0.8,  0.5,  (-0.9, 3.1)),
    (0.003,  0.1,  0.05, (-4.76, 1.24)),
    (0.003,  0.1,  0.05, (-1.57, 1.57)),
    (0.0005, 0.04, 0.02, (-3.0, 3.0)),
)
# Ripple, and the Coulomb and viscous friction that one lab measured on its wrist.
_WRIST = ((0.01, (0.4, 0.0)), (0.01, (0.4, 0.1)), (0.003, (0.1, 0.0)))
MOTOR_FROM_JOINT = np.array([
    [-42, 0,      0,        0,   0,   0,    0],
    [0,   28.25,  -16.8155, 0,   0,   0,    0],
    [0,   -28.25, -16.8155, 0,   0,   0,    0],
    [0,   0,      0,        -18, 0,   0,    0],
    [0,   0,      0,        0,   9.7, -9.7, 0],
    [0,   0,      0,        0,   9.7, 9.7,  0],
    [0,   0,      0,        0,   0,   0,    -14.93],
])
# fmt: on
ARM_JOINTS = 4
MOTOR_BRAKING_NM_S_RAD = np.array([0.06] * 4 + [0.009] * 2 + [0.0009])
_CRADLE_NM = 5.0
_CABLE_SLACK_RAD = 0.0002

_JOINTS = [
    JointPhysics(inertia, *drive, backlash_rad=_CABLE_SLACK_RAD, encoder_turns=float(abs(ratios).max()))
    for inertia, drive, ratios in zip(_LINK_INERTIAS_KG_M2, _DRIVES, MOTOR_FROM_JOINT.T, strict=True)
]
WAM_PHYSICS = _JOINTS[:ARM_JOINTS] + [
    replace(joint, ripple_nm=ripple_nm, stiff_friction=friction, cradle_nm=_CRADLE_NM)
    for joint, (ripple_nm, friction) in zip(_JOINTS[ARM_JOINTS:], _WRIST, strict=True)
]
_OUTER_LINK_INERTIA_KG_M2 = (0.01848577, 0.01891658, 0.00197517, 2.19e-06, -0.00160868, 5.15e-06)
WAM4_PHYSICS = [*_JOINTS[:3], replace(_JOINTS[3], link_inertia_kg_m2=_OUTER_LINK_INERTIA_KG_M2)]
