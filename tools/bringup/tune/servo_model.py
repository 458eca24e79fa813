"""A head that takes speeds, as its recording shows it: how far each servo falls behind what it is asked."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ....config.mechanism import SERVO_LAGS_MS
from ....config.rig import Rig
from ....daemon.recording.layout import Ticks
from ..calibrate.estimate import Reading, Result, Undetermined
from .head_model import SLIDING_RAD_S
from .identify import GRID_S, REMEDY, Equations, Signals, solve

DRIFT_S = 0.5
"""Slower changes in the slip are rounding and gain error, which add up."""
LARGEST_SD_SHARE = 0.25


def identify_servos(rig: Rig, recorded: Rig, ticks: Ticks) -> Result:
    """slip = lag · speed + friction's wind-up. A link's delay looks the same, so it is taken as stated."""
    assert rig.mechanism
    mechanism, head = rig.mechanism, rig.mechanism.head
    signals, joints, systems = Signals(recorded, ticks, head), range(mechanism.joints)[head], []
    stated_s = np.array(rig.link_delays_s()[head])
    more_s = stated_s - recorded.link_delays_s()[head]
    for j, late_s in zip(joints, more_s, strict=True):
        (q, v, a), asked_rad = signals.motion(j), signals.travel_rad(j, late_s)
        columns = np.column_stack([asked_rad - q, v, a, np.sign(v), q])
        columns -= gaussian_filter1d(columns, DRIFT_S / GRID_S, axis=0)
        rows = signals.sliding(v, SLIDING_RAD_S)
        slip_rad, features = columns[rows, :1], columns[rows, 1:]
        systems.append(Equations(rig.axis_name(j), rows, features, slip_rad, np.zeros(len(rows))))
    found = solve(systems, np.zeros(1))
    lags_s, sd_s = found.parameters[:, 0], found.sd[:, 0]
    if not (sd_s < LARGEST_SD_SHARE * lags_s).all():
        raise Undetermined(f"The recording leaves a servo's lag open. {REMEDY}")
    readings = [
        Reading(f"joint {j + 1} servo lag", "ms", 1e3 * mechanism.servo_lags_s[j], 1e3 * lag_s, 1e3 * sd)
        for j, lag_s, sd in zip(joints, lags_s, sd_s, strict=True)
    ]
    lags_ms = [1e3 * lag_s for lag_s in mechanism.servo_lags_s]
    lags_ms[head] = np.rint(1e3 * lags_s).clip(*SERVO_LAGS_MS).tolist()
    return Result("head", readings, {"mechanism.servo_lag_ms": lags_ms})
