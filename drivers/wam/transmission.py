"""Between joints and motors: the cable differentials, and the packed frames of the control cycle."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...rt_loop.compiler import Boxed, Floats, Record, kernel

DIFFERENTIALS = ((1, 2), (4, 5))
POSITION_BITS, TORQUE_BITS = 22, 14
SLOTS, TORQUE_BYTES = 4, 7

# Entry i is about motor i and joint i. In a differential both also involve the partner; elsewhere
# an entry is its own partner and the `cross` terms are 0.
AXIS = np.dtype(
    [
        ("partner", "i8"),
        ("rad_per_count", "f8"),
        ("cross_rad_per_count", "f8"),
        ("units_per_nm", "f8"),
        ("cross_units_per_nm", "f8"),
        ("limit_units", "f8"),
        ("link_delay_s", "f8"),
        ("heard_s", "f8"),
    ]
)


def motor_from_joint(gear_ratios: Sequence[float]) -> Floats:
    """J in motor angles = J · joint angles."""
    J = np.diag(np.array(gear_ratios, float))
    for (a, b), sign in zip(DIFFERENTIALS, (1, -1), strict=True):
        if b < len(J):
            J[a, b], J[b, a] = sign * J[b, b], -sign * J[a, a]
    return J


def new_axes(link_delays_s: Sequence[float]) -> Boxed:
    """Passes no torque until `calibrate_axes`."""
    axes = np.zeros(len(link_delays_s), np.dtype((np.record, AXIS)))
    axes["partner"] = range(len(axes))
    for a, b in DIFFERENTIALS:
        if b < len(axes):
            axes["partner"][[a, b]] = b, a
    axes["link_delay_s"] = link_delays_s
    axes["heard_s"] = -math.inf
    return axes


def calibrate_axes(
    axes: Boxed,
    J: Floats,
    counts_per_turn: Sequence[int],
    units_per_nm: Sequence[int],
    limits_units: Sequence[int],
) -> None:
    inverse = np.linalg.inv(J)
    own, partner = np.arange(len(axes)), axes["partner"]
    for name, matrix in (
        ("rad_per_count", inverse * (math.tau / np.array(counts_per_turn))),
        ("units_per_nm", (inverse * np.array(units_per_nm)).T),
    ):
        axes[name] = matrix[own, own]
        axes[f"cross_{name}"] = np.where(partner == own, 0.0, matrix[own, partner])
    axes["limit_units"] = limits_units


def resolution_rad(axes: Boxed) -> Floats:
    return np.maximum(abs(axes["rad_per_count"]), abs(axes["cross_rad_per_count"]))


def home_counts(
    J: Floats, home_rad: Sequence[float], counts_per_turn: Sequence[int], offsets_rad: Sequence[float | None]
) -> list[int]:
    """What each motor should read. An offset is the absolute encoder's angle less its calibrated zero."""
    counts = []
    for angle, turn, offset in zip(J @ home_rad, counts_per_turn, offsets_rad, strict=True):
        misplaced_rad = 0.0 if offset is None else math.remainder(offset - angle, math.tau)
        counts.append(math.floor((angle + misplaced_rad) * turn / math.tau))
    return counts


@kernel
def signed_counts(word: int) -> int:
    """The low 22 bits of a position reply's first three bytes."""
    sign = 1 << (POSITION_BITS - 1)
    return ((word & (2 * sign - 1)) ^ sign) - sign


@kernel
def _has_news(axis: Record, i: int, fresh: int, requested_s: float) -> bool:
    return (fresh >> i) & (fresh >> axis.partner) & 1 == 1 and axis.heard_s < requested_s


@kernel
def stamp_fresh(axes: Boxed, fresh: int, requested_s: float, captured_s: Floats) -> float:
    """Stamps, once, each joint whose motors have their bits in `fresh`. Returns the stalest one's time."""
    heard_s = math.inf
    for i in range(len(axes)):
        axis: Record = axes[i]
        if _has_news(axis, i, fresh, requested_s):
            captured_s[i] = requested_s - axis.link_delay_s
            axis.heard_s = requested_s
        heard_s = min(heard_s, axis.heard_s)
    return heard_s


@kernel
def decode_positions(
    axes: Boxed, words: Any, position_rad: Floats, captured_s: Floats, fresh: int, requested_s: float
) -> float:
    """`stamp_fresh`, and the angles of the joints that it stamps."""
    for i in range(len(axes)):
        axis: Record = axes[i]
        if _has_news(axis, i, fresh, requested_s):
            own, other = signed_counts(words[i]), signed_counts(words[axis.partner])
            position_rad[i] = axis.rad_per_count * own + axis.cross_rad_per_count * other
    return stamp_fresh(axes, fresh, requested_s, captured_s)


@kernel
def _units(axis: Record, own_nm: float, partner_nm: float) -> float:
    return axis.units_per_nm * own_nm + axis.cross_units_per_nm * partner_nm


@kernel
def constrain_torques(axes: Boxed, torque_nm: Floats) -> None:
    """Scales both joints of a differential alike, since clamping one motor would turn the torque."""
    for i in range(len(axes)):
        axis: Record = axes[i]
        j: int = axis.partner
        units = abs(_units(axis, torque_nm[i], torque_nm[j]))
        if not math.isfinite(units):
            torque_nm[i] = torque_nm[j] = 0.0
        elif units > axis.limit_units:
            scale = axis.limit_units / units
            torque_nm[i], torque_nm[j] = scale * torque_nm[i], scale * torque_nm[j]


@kernel
def encode_torques(axes: Boxed, payloads: NDArray[Any], torque_nm: Floats) -> None:
    """Fills bytes 1-7 of each torque frame."""
    for frame in range(len(payloads)):
        bits = 0
        for i in range(SLOTS * frame, SLOTS * (frame + 1)):
            bits <<= TORQUE_BITS
            if i < len(axes):
                axis: Record = axes[i]
                partner: int = axis.partner
                units = _units(axis, torque_nm[i], torque_nm[partner])
                if math.isfinite(units):
                    clamped = min(max(units, -axis.limit_units), axis.limit_units)
                    bits |= math.floor(clamped) & ((1 << TORQUE_BITS) - 1)
        for byte in range(TORQUE_BYTES):
            payloads[frame, TORQUE_BYTES - byte] = (bits >> (8 * byte)) & 0xFF
