"""What every gaze law works from: the head's present reference, and its past on a grid of one slot a tick.

Per-axis fields have three entries whatever the head. Instants are counted in ticks, with fractions.
"""

import math

import numpy as np

from ....config.rig import Rig
from ...body.mount import FORCE, JOINT_BANDWIDTH_RAD_S
from ...body.smoothing import acceleration_lag_s
from ...compiler import Boxed, Record, kernel, new_record
from ...kinematics.look_at import OPTICS, new_optics
from ...kinematics.vectors import store, vector

# The aim keeps clear of the position limits by more as late feedback lets the head stray further.
LIMIT_MARGIN_RAD = 0.04
LIMIT_MARGIN_RAD_PER_S = 0.4
SPEED_LIMIT_SHARE = 0.5
TORQUE_UNIT_SHARE = 0.2
SPARE_HISTORY_S = 0.25
SPARE_SLOTS = 24
GRID_GAIN = 0.01
# A sample that implies more than this acceleration, between believable neighbours, is a glitch.
GLITCH_RAD_S2 = 500.0
GLITCH_COUNTS = 8.0
SAMPLES_BETWEEN_GLITCHES = 2
LONGEST_BRIDGED_GAP_S = 0.015


def per_axis(names: str) -> list[tuple[str, str, tuple[int]]]:
    return [(name, "f8", (3,)) for name in names.split()]


def scalars(names: str, kind: str = "f8") -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


HEAD = np.dtype(
    [
        ("optics", OPTICS),
        *scalars("axes first now seen_before off_grid", "i8"),
        *scalars("period_s delay_s mount_lag_s origin_s trusted_from slew_speed"),
        # `torque_unit` is the size of the torques that the laws expect friction and imbalance to have.
        *per_axis("inertia torque_limit torque_unit top_speed ready held_back resolution"),
        *per_axis("solution solution_speed solution_acceleration aim"),
        *per_axis("reference reference_speed reference_acceleration catching_up"),
        # The newest sample that the laws may see, and how far it lies behind the reference of its time.
        *per_axis("sample sample_s sample_at sample_gap_s sample_speed is_fresh believed error"),
        *per_axis("torque"),
    ]
)
SLOT = np.dtype(
    [
        *per_axis("arrived arrived_s effort position speed fel_torque"),
        *per_axis("reference reference_speed reference_acceleration"),
        ("mount", "f8", (FORCE + 1, 3)),
        # The learned model here: the torque it needs before inertia and friction, and friction's scale.
        *per_axis("load wear"),
        ("mobility", "f8", (3, 3)),  # The inverse of the mass matrix.
    ]
)


def new_head(rig: Rig) -> tuple[Boxed, Boxed]:
    """The head's record and its ring of slots."""
    assert rig.mechanism
    boxed, mechanism, period_s = new_record(HEAD), rig.mechanism, rig.loop.period_s
    head, axes = boxed[0], mechanism.head_axes
    link_delays_s = np.array(rig.link_delays_s()[mechanism.head])
    delay_s = link_delays_s.max() + rig.loop.inject_delay_ms / 1e3
    head["optics"] = new_optics(mechanism, LIMIT_MARGIN_RAD + LIMIT_MARGIN_RAD_PER_S * delay_s)[0]
    head["axes"], head["first"] = axes, mechanism.head.start
    head["period_s"], head["delay_s"] = period_s, delay_s
    head["mount_lag_s"] = acceleration_lag_s(JOINT_BANDWIDTH_RAD_S, period_s)
    # Every axis waits for the slowest, since the model couples them.
    head["held_back"][:axes] = np.ceil(np.round((delay_s - link_delays_s) / period_s, 6))
    head["inertia"] = head["torque_limit"] = 1.0
    head["inertia"][:axes] = mechanism.inertia_kg_m2[mechanism.head]
    head["torque_limit"][:axes] = mechanism.torque_limit_nm[mechanism.head]
    head["torque_unit"] = TORQUE_UNIT_SHARE * head["torque_limit"]
    head["top_speed"][:axes] = SPEED_LIMIT_SHARE * np.array(mechanism.speed_limit_rad_s[mechanism.head])
    head["ready"][:axes] = mechanism.ready_rad[mechanism.head]
    head["solution"] = head["aim"] = np.clip(
        head["ready"], head["optics"]["low_rad"], head["optics"]["high_rad"]
    )
    head["sample_s"] = head["sample_at"] = -np.inf
    size = 1 << math.ceil(math.log2((delay_s + SPARE_HISTORY_S) / period_s + SPARE_SLOTS))
    slots = np.zeros(size, np.dtype((np.record, SLOT)))
    slots["arrived_s"] = -np.inf
    return boxed, slots


@kernel
def slot_at(slots: Boxed, index: int) -> Record:
    return slots[index & (len(slots) - 1)]


@kernel
def grid_time(heads: Boxed, ticks: Boxed) -> float:
    """When this tick would have read its devices, without the jitter."""
    head, tick = heads[0], ticks[0]
    late_s = tick.time_s - (head.origin_s + tick.index * head.period_s)
    if head.seen_before and abs(late_s) < 2 * head.period_s:
        head.origin_s += GRID_GAIN * late_s
        head.off_grid = 0
    elif head.off_grid or not head.seen_before:
        head.origin_s += late_s
    else:
        # One such tick was only held up while it read.
        head.off_grid = 1
    return head.origin_s + tick.index * head.period_s


@kernel
def is_pause(head: Record, gap_s: float) -> bool:
    """Whether two samples lie too far apart to tell what happened between them."""
    return gap_s > LONGEST_BRIDGED_GAP_S + 2 * head.period_s


@kernel
def _release(head: Record, slots: Boxed, j: int) -> None:
    """Shows the laws axis j's next sample, once it is old enough, and lays it on the grid."""
    slot = slot_at(slots, head.now - int(head.held_back[j]))
    position, gap_s = slot.arrived[j], slot.arrived_s[j] - head.sample_s[j]
    head.is_fresh[j] = 0.0
    if not (gap_s > 0.0 and math.isfinite(position)):
        return
    surprise = abs(position - head.sample[j] - head.sample_speed[j] * gap_s)
    believable = GLITCH_RAD_S2 * gap_s**2 + GLITCH_COUNTS * head.resolution[j]
    if surprise > believable and head.believed[j] >= SAMPLES_BETWEEN_GLITCHES:
        head.believed[j], slot.arrived[j] = 0.0, math.nan
        return
    at = min(max((slot.arrived_s[j] - head.origin_s) / head.period_s, head.now - len(slots)), head.now + 1.0)
    speed = (position - head.sample[j]) / max(gap_s, head.period_s / 2)
    for k in range(math.floor(max(head.sample_at[j], at - len(slots))) + 1, math.floor(at) + 1):
        slot_at(slots, k).position[j] = position - speed * (at - k) * head.period_s
    if is_pause(head, gap_s):
        head.trusted_from = at
    head.sample[j], head.sample_s[j], head.sample_at[j] = position, slot.arrived_s[j], at
    head.sample_speed[j], head.sample_gap_s[j], head.is_fresh[j] = speed, gap_s, 1.0
    head.believed[j] += 1.0


@kernel
def remember(heads: Boxed, slots: Boxed, mounts: Boxed, ticks: Boxed) -> None:
    """Opens this tick's slot, and those of any missed ticks, over which the last effort stayed on."""
    head, tick, motion = heads[0], ticks[0], mounts[0].motion
    first = (
        max(head.now + 1, tick.index + 1 - len(slots)) if head.seen_before else tick.index + 1 - len(slots)
    )
    last = slot_at(slots, head.now)
    for k in range(first, tick.index + 1):
        slot = slot_at(slots, k)
        for j in range(head.axes):
            axis = head.first + j
            slot_at(slots, k - 1).effort[j] = slot.effort[j] = tick.effort[axis]
            is_new = k == tick.index
            slot.arrived[j] = tick.position_rad[axis] if is_new else last.arrived[j]
            slot.arrived_s[j] = tick.captured_s[axis] if is_new else last.arrived_s[j]
            slot.reference[j] = tick.position_rad[axis]
            slot.reference_speed[j] = slot.reference_acceleration[j] = slot.fel_torque[j] = 0.0
            head.resolution[j] = tick.resolution_rad[axis]
        for row in range(FORCE + 1):
            store(slot.mount[row], vector(motion[row]))
    head.now = tick.index
    for j in range(head.axes):
        _release(head, slots, j)
