"""Reads what the predictive law saved in weights of format 1."""

from collections.abc import Mapping

import numpy as np

from ...controller import Arrays
from .model import COGGING, COULOMB, DELAY, FEATURES, LOAD, PER_JOINT, PER_WAVE, ROTOR, STRIBECK, VISCOUS
from .rigid import RIGID

_PER_JOINT, _WEIGHTS = 11, 116
_DELAY = RIGID + 3 * _PER_JOINT
_ROTOR, _VISCOUS, _LOAD, _RIPPLE, _COULOMB = 0, 1, 2, 3, 6


def from_format_1(saved: Mapping[str, np.ndarray], untrained: Arrays) -> Arrays:
    """Links, friction, ripple, delay and tanh units carry over, as a first guess.

    Format 1 did not say under which torque constants it was learned, so nothing of it is taken as certain.
    """
    shapes = {"weights": (_WEIGHTS,), "stiction": (3,), "ripple_centre": (3,)}
    if any(name not in saved or saved[name].shape != shape for name, shape in shapes.items()):
        raise ValueError("they belong to another model")
    old, learned = saved["weights"], {name: array.copy() for name, array in untrained.items()}
    w, ceiling = learned["weights"], learned["ceiling"]
    w[:RIGID], w[DELAY], w[FEATURES:] = old[:RIGID], old[_DELAY], old[_DELAY + 1 :]
    for j, joint in enumerate(old[RIGID:_DELAY].reshape(3, _PER_JOINT)):
        first = RIGID + PER_JOINT * j
        w[first + np.array([ROTOR, VISCOUS, LOAD, COULOMB])] = joint[[_ROTOR, _VISCOUS, _LOAD, _COULOMB]]
        w[first + STRIBECK] = saved["stiction"][j] * joint[_COULOMB]
        wave = np.arange(first + COGGING, first + COGGING + PER_WAVE)
        w[wave] = joint[_RIPPLE : _RIPPLE + PER_WAVE]
        size_nm = np.hypot(*w[wave[:2]])
        ceiling[wave] = learned["covariance"][wave, wave] = np.square([size_nm, size_nm, w[wave[2]] / 20])
    learned["wave_centre_rad"][:, 0] = saved["ripple_centre"]
    return learned
