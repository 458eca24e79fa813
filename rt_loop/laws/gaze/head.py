"""What every gaze law works from: the head's present reference, and its past on a grid of one slot a tick.

Per-axis fields have three entries whatever the head. Instants are counted in ticks, with fractions.
"""

import math
from typing import Annotated

import numpy as np

from ....config.mechanism import MAX_HEAD_AXES
from ....config.rig import Rig
from ...body.mount import FORCE, IMU_SMOOTHING_S, JOINT_BANDWIDTH_RAD_S, Mount
from ...body.smoothing import acceleration_lag_s
from ...compiler import Boxed, Floats, kernel
from ...kinematics.links import Link, links_of
from ...kinematics.vectors import store, vector
from ...state import Box, State

SPEED_LIMIT_SHARE = 0.5
SPARE_HISTORY_S = 0.25
SPARE_SLOTS = 24
GRID_GAIN = 0.01
# A sample that implies more than this acceleration, between believable neighbours, is a glitch.
GLITCH_RAD_S2 = 500.0
GLITCH_COUNTS = 8.0
SAMPLES_BETWEEN_GLITCHES = 2
LONGEST_BRIDGED_GAP_S = 0.015

PerAxis = Annotated[Floats, MAX_HEAD_AXES]


class Head(State):
    """Angles are in rad, speeds in rad/s and accelerations in rad/s²."""

    axes: int
    first: int
    links: Annotated[Box[Link], MAX_HEAD_AXES]
    period_s: float
    delay_s: float
    mount_lag_s: float
    inertia_kg_m2: PerAxis
    servo_lag_s: PerAxis
    """Of joints that take speeds. Their command, its limit and their effort are in rad/s, not N·m."""
    torque_limit_nm: PerAxis
    sustained_nm: PerAxis
    top_speed: PerAxis
    ready: PerAxis
    low: PerAxis
    high: PerAxis
    resolution: PerAxis
    held_back: PerAxis
    """Ticks for which an axis's samples are kept from the laws."""

    now: int
    seen_before: bool
    off_grid: bool
    origin_s: float
    trusted_from: float
    slew_speed: float
    """The fastest that the law can follow a new target."""
    reference: PerAxis
    reference_speed: PerAxis
    reference_acceleration: PerAxis
    # The newest sample that the laws may see, and how far it lies behind the reference of its time.
    sample: PerAxis
    sample_s: PerAxis
    sample_at: PerAxis
    sample_gap_s: PerAxis
    sample_speed: PerAxis
    is_fresh: PerAxis
    believed: PerAxis
    error: PerAxis
    is_probing: bool
    """Set by a law on each tick on which it moves the head to learn. The tracker clears it."""
    correction_nm: PerAxis
    """What plain feedback makes of the error."""
    hold_nm: PerAxis
    """What a hold would start from."""
    torque_nm: PerAxis
    """What the law asks for."""


class Slot(State):
    """One tick of the head's past."""

    arrived: PerAxis
    arrived_s: PerAxis
    effort_nm: PerAxis
    position: PerAxis
    reference: PerAxis
    reference_speed: PerAxis
    reference_acceleration: PerAxis
    mount: Annotated[Floats, FORCE + 1, 3]
    fel_torque_nm: PerAxis
    load_nm: PerAxis
    """By the learned model: the torque that the head needs here before inertia and friction."""
    mobility: Annotated[Floats, MAX_HEAD_AXES, MAX_HEAD_AXES]
    """The inverse of its mass matrix."""


def new_head(rig: Rig) -> tuple[Box[Head], Box[Slot]]:
    """The head's record and its ring of slots."""
    assert rig.mechanism
    heads, mechanism, period_s = Head.new(), rig.mechanism, rig.loop.period_s
    head, axes, joints = heads[0], mechanism.head_axes, mechanism.head
    link_delays_s = np.array(rig.link_delays_s()[joints])
    head.axes, head.first, head.links[:axes] = axes, joints.start, links_of(mechanism, joints)
    head.period_s, head.delay_s = period_s, link_delays_s.max() + rig.loop.inject_delay_ms / 1e3
    carried_s = acceleration_lag_s(JOINT_BANDWIDTH_RAD_S, period_s)
    head.mount_lag_s = carried_s if joints.start else IMU_SMOOTHING_S + period_s
    # Every axis waits for the slowest, since the model couples them.
    head.held_back[:axes] = np.ceil(np.round((head.delay_s - link_delays_s) / period_s, 6))
    head.inertia_kg_m2[:] = head.torque_limit_nm[:] = head.servo_lag_s[:] = 1.0
    head.inertia_kg_m2[:axes] = mechanism.inertia_kg_m2[joints]
    head.torque_limit_nm[:axes] = rig.joint_effort_limits[joints]
    head.servo_lag_s[:axes] = mechanism.servo_lags_s[joints]
    head.sustained_nm[:axes] = mechanism.sustained_torque_nm[joints]
    head.sustained_nm[:] = np.where(head.sustained_nm > 0, head.sustained_nm, head.torque_limit_nm)
    head.top_speed[:axes] = SPEED_LIMIT_SHARE * np.array(mechanism.speed_limit_rad_s[joints])
    head.ready[:axes] = mechanism.ready_rad[joints]
    head.low[:axes], head.high[:axes] = mechanism.position_min_rad[joints], mechanism.position_max_rad[joints]
    head.sample_s[:] = head.sample_at[:] = -np.inf
    slots = Slot.new(1 << math.ceil(math.log2((head.delay_s + SPARE_HISTORY_S) / period_s + SPARE_SLOTS)))
    slots["arrived_s"] = -np.inf
    return heads, slots


@kernel
def slot_at(slots: Box[Slot], index: int) -> Slot:
    return slots[index & (len(slots) - 1)]


@kernel
def grid_time(heads: Box[Head], ticks: Boxed) -> float:
    """When this tick would have read its devices, without the jitter."""
    head, tick = heads[0], ticks[0]
    late_s = tick.time_s - (head.origin_s + tick.index * head.period_s)
    if head.seen_before and abs(late_s) < 2 * head.period_s:
        head.origin_s += GRID_GAIN * late_s
        head.off_grid = False
    elif head.off_grid or not head.seen_before:
        head.origin_s += late_s
    else:
        # One such tick was only held up while it read.
        head.off_grid = True
    return head.origin_s + tick.index * head.period_s


@kernel
def is_pause(head: Head, gap_s: float) -> bool:
    """Whether two samples lie too far apart to tell what happened between them."""
    return gap_s > LONGEST_BRIDGED_GAP_S + 2 * head.period_s


@kernel
def _release(head: Head, slots: Box[Slot], j: int) -> None:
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
def remember(heads: Box[Head], slots: Box[Slot], mounts: Box[Mount], ticks: Boxed) -> None:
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
            slot_at(slots, k - 1).effort_nm[j] = slot.effort_nm[j] = tick.effort[axis]
            is_new = k == tick.index
            slot.arrived[j] = tick.position_rad[axis] if is_new else last.arrived[j]
            slot.arrived_s[j] = tick.captured_s[axis] if is_new else last.arrived_s[j]
            slot.reference[j] = tick.position_rad[axis]
            slot.reference_speed[j] = slot.reference_acceleration[j] = slot.fel_torque_nm[j] = 0.0
            head.resolution[j] = tick.resolution_rad[axis]
        for row in range(FORCE + 1):
            store(slot.mount[row], vector(motion[row]))
    head.now, head.seen_before = tick.index, True
    for j in range(head.axes):
        head.hold_nm[j] = tick.command[head.first + j]
        _release(head, slots, j)
