"""The network: the speed to ask of each servo, so that its joint moves as the reference does.

A servo falls behind in proportion to its speed, and again by whatever it must wind up to turn friction
round and to cross the play in its gears. So beyond the reference's speed it needs a share of the
acceleration, and a kick at each reversal. Nothing here assumes how the servo's own loop is built.
"""

import math
from typing import Annotated

import numpy as np

from ....compiler import Floats, kernel
from ....kinematics.vectors import clip
from ....learning.network import Shape
from ....state import State
from ..head import Head

# A joint's features: its speed and acceleration, the way that it leans, and kicks that fade at three rates.
GAIN, LAG, DEAD_BAND, KICK = range(4)
KICK_LAGS = (0.3, 1.0, 3.0)
PER_JOINT = KICK + len(KICK_LAGS)
INPUTS_PER_JOINT = 3
SHAPE = Shape(features=3 * PER_JOINT, inputs=3 * INPUTS_PER_JOINT, hidden=4, outputs=3)
WEIGHTS = SHAPE.size
TURNING_RAD, DRIFT_RAD_S = 0.001, 0.01
"""A joint leans fully the other way after twice this travel. A slower drift is left to feedback."""
# Standard deviations before any data.
GAIN_SD, LAG_SHARE_SD, DEAD_BAND_SD_RAD_S, KICK_SD_RAD_S, UNIT_SD, UNIT_SD_RAD_S = (
    0.1,
    0.5,
    0.03,
    0.2,
    0.3,
    0.01,
)


class Cues(State):
    """What the network is shown of one tick's reference."""

    features: Annotated[Floats, 3, SHAPE.features]
    inputs: Annotated[Floats, SHAPE.inputs]


class Leaning(State):
    lean: float
    """From -1 to 1."""
    faded: Annotated[Floats, len(KICK_LAGS)]


def prior(head: Head) -> tuple[Floats, Floats]:
    """The weights of a servo that does as the rig file says, and their standard deviations."""
    weights, deviations = SHAPE.initial_weights(seed=0), np.zeros(WEIGHTS)
    joints = SHAPE.split(weights)[0].reshape(3, PER_JOINT)
    joints[:, GAIN], joints[:, LAG] = 1.0, head.servo_lag_s
    features, first, second = SHAPE.split(deviations)
    for j, joint in enumerate(features.reshape(3, PER_JOINT)[: head.axes]):
        joint[:KICK] = GAIN_SD, LAG_SHARE_SD * head.servo_lag_s[j], DEAD_BAND_SD_RAD_S
        joint[KICK:] = KICK_SD_RAD_S
    first[:], second[: head.axes] = UNIT_SD, UNIT_SD_RAD_S
    return weights, deviations


@kernel
def gather(cues: Cues, leaning: Leaning, head: Head, j: int) -> None:
    v, row, first = head.reference_speed[j], cues.features[j], j * PER_JOINT
    leaning.lean = clip(leaning.lean + (v - clip(v, DRIFT_RAD_S)) * head.period_s / TURNING_RAD, 1.0)
    row[first + GAIN], row[first + LAG], row[first + DEAD_BAND] = (
        v,
        head.reference_acceleration[j],
        leaning.lean,
    )
    for k in range(len(KICK_LAGS)):
        row[first + KICK + k] = kick = leaning.lean - leaning.faded[k]
        leaning.faded[k] -= kick * math.expm1(-head.period_s / (KICK_LAGS[k] * head.servo_lag_s[j]))
    inputs = math.sin(head.reference[j] - head.ready[j]), v / head.top_speed[j], leaning.lean
    for k in range(INPUTS_PER_JOINT):
        cues.inputs[j * INPUTS_PER_JOINT + k] = inputs[k]
