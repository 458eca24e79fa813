"""Three-vectors as tuples, which a kernel keeps in registers and never allocates."""

import math
from typing import TypeAlias

from ..compiler import Floats, kernel

Vector: TypeAlias = tuple[float, float, float]
ZERO = (0.0, 0.0, 0.0)
Z = (0.0, 0.0, 1.0)


@kernel
def clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@kernel
def vector(array: Floats) -> Vector:
    return array[0], array[1], array[2]


@kernel
def store(array: Floats, v: Vector) -> None:
    array[0], array[1], array[2] = v


@kernel
def add(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def angle_between(a: Vector, b: Vector) -> float:
    normal = cross(a, b)
    return math.atan2(math.sqrt(dot(normal, normal)), dot(a, b))


@kernel
def about_x(v: Vector, cos: float, sin: float) -> Vector:
    return v[0], cos * v[1] - sin * v[2], sin * v[1] + cos * v[2]


@kernel
def about_z(v: Vector, cos: float, sin: float) -> Vector:
    return cos * v[0] - sin * v[1], sin * v[0] + cos * v[1], v[2]


@kernel
def out_of(R: Floats, v: Vector) -> Vector:
    """R v: from the frame whose axes are R's columns."""
    return dot(vector(R[0]), v), dot(vector(R[1]), v), dot(vector(R[2]), v)


@kernel
def into(R: Floats, v: Vector) -> Vector:
    """Rᵀ v."""
    return add(add(add(ZERO, vector(R[0]), v[0]), vector(R[1]), v[1]), vector(R[2]), v[2])
