"""The EKF update against FilterPy's, which is given our compiled Jacobian."""

import importlib.util
from collections.abc import Iterator

import numpy as np

from ....rt_loop.compiler import Floats
from ....rt_loop.learning.network import Shape, linearise
from ...fit.training import Samples
from .ekf import NOISE_VARIANCE, SHIPPED, Pass, microseconds_per_update, ours
from .figure import Figure


def measure() -> Iterator[Figure]:
    peers = [filterpy] if importlib.util.find_spec("filterpy") else []
    for suffix, shape in SHIPPED.items():
        ours_us, *peers_us = microseconds_per_update(shape, ours, *peers)
        note = f"{shape.size} weights" + ("" if peers else "; run `pip install filterpy`")
        peer_us, details = min(peers_us, default=None), {"weights": shape.size}
        yield Figure(f"ekf-filterpy{suffix}", ours_us, peer_us, "FilterPy EKF", "us", note, details)


def filterpy(shape: Shape, weights: Floats, samples: Samples) -> Pass:
    from filterpy.kalman import ExtendedKalmanFilter

    ekf = ExtendedKalmanFilter(dim_x=shape.size, dim_z=shape.outputs)
    ekf.x, ekf.R = weights.copy(), NOISE_VARIANCE * np.eye(shape.outputs)
    units, y, B = np.zeros(shape.hidden), np.zeros(shape.outputs), np.zeros((shape.outputs, shape.size))

    def one_pass() -> Floats:
        for features, x, target in zip(samples.features, samples.inputs, samples.targets, strict=True):
            linearise(ekf.x, features, x, units, y, B)
            ekf.update(target, lambda _: B, lambda _: y)
        return ekf.x

    return one_pass
