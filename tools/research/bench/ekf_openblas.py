"""The EKF update against in-place `dsymv` and `dsyr`, called from compiled code as a C program would."""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba.extending import get_cython_function_address
from threadpoolctl import threadpool_info

from ....rt_loop.compiler import Floats
from ....rt_loop.learning.network import Shape, linearise
from ...fit.training import Samples
from .ekf import LARGE, NOISE_VARIANCE, SHIPPED, Pass, microseconds_per_update, ours
from .figure import Figure


def measure() -> Iterator[Figure]:
    kernels = {info.get("architecture") for info in threadpool_info() if info["internal_api"] == "openblas"}
    peer_name = f"OpenBLAS dsymv + dsyr ({', '.join(sorted(map(str, kernels))) or 'missing'})"
    triangles = [functools.partial(openblas, triangle=triangle) for triangle in "UL"] if kernels else []
    for suffix, shape in (SHIPPED | LARGE).items():
        ours_us, *peers_us = microseconds_per_update(shape, ours, *triangles)
        note = f"{shape.size} weights" + ("" if kernels else "; this SciPy was not built on OpenBLAS")
        peer_us = min(peers_us, default=None)
        yield Figure(
            f"ekf-openblas{suffix}", ours_us, peer_us, peer_name, "us", note, {"weights": shape.size}
        )


def openblas(shape: Shape, weights: Floats, samples: Samples, triangle: str) -> Pass:
    w, P, B = weights.copy(), np.eye(shape.size), np.zeros((shape.outputs, shape.size))
    rows = samples.features, samples.inputs, samples.targets
    return lambda: _blas_rows(w, P, B, np.zeros(shape.hidden), ord(triangle), *rows)


def _blas(name: str, arguments: int, result: Any = None) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    return ctypes.CFUNCTYPE(result, *[ctypes.c_void_p] * arguments)(address)


_dsymv, _dsyr, _daxpy = _blas("dsymv", 10), _blas("dsyr", 7), _blas("daxpy", 6)
_ddot = _blas("ddot", 5, ctypes.c_double)


@numba.njit  # Not cached, since it holds the addresses above.
def _blas_rows(
    w: Floats,
    P: Floats,
    B: Floats,
    units: Floats,
    triangle: int,
    features: Floats,
    x: Floats,
    targets: Floats,
) -> Floats:
    # Fortran takes every argument by address.
    uplo, n = np.full(1, triangle, np.uint8).ctypes, np.full(1, len(w), np.int32).ctypes
    stride, one, zero = np.ones(1, np.int32).ctypes, np.ones(1).ctypes, np.zeros(1).ctypes
    y, Pb, step, factor = np.zeros(len(B)), np.zeros(len(w)), np.zeros(len(w)), np.zeros(1)
    for row in range(len(targets)):
        linearise(w, features[row], x[row], units, y, B)
        step.fill(0.0)
        for k in range(len(B)):
            b = B[k].ctypes
            _dsymv(uplo, n, one, P.ctypes, n, b, stride, zero, Pb.ctypes, stride)
            S = _ddot(n, b, stride, Pb.ctypes, stride) + NOISE_VARIANCE
            factor[0] = (targets[row, k] - y[k] - _ddot(n, b, stride, step.ctypes, stride)) / S
            _daxpy(n, factor.ctypes, Pb.ctypes, stride, step.ctypes, stride)
            factor[0] = -1.0 / S
            _dsyr(uplo, n, factor.ctypes, Pb.ctypes, stride, P.ctypes, n)
        _daxpy(n, one, step.ctypes, stride, w.ctypes, stride)
    return w
