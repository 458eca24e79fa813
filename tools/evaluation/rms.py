"""The measure behind every error figure."""

import math

import numpy as np
from numpy.typing import ArrayLike


def rms(values: ArrayLike) -> float:
    return math.sqrt(np.mean(np.square(values)))
