"""From the look-at solution, which may jump, to a reference that the head can follow."""

import math

from ..compiler import Boxed, kernel
from ..kinematics.look_at import look_at, sight_angle
from ..kinematics.vectors import add, clip, store, vector
from .head import slot_at
from .mount import TARGET, UP, seen_ahead

PROBE_S = 0.01
"""The solution's derivatives come from solving this far ahead and back along the mount's measured motion."""
TOP_ACCELERATION_RAD_S2 = 60.0
SLEW_ACCELERATION_RAD_S2 = 4.0
BRAKING_RAD_S2 = 15.0
POSITION_BANDWIDTH_RAD_S = 30.0
SPEED_BANDWIDTH_RAD_S = 150.0
LARGEST_STEP_SHARE = 0.4
"""No loop closes more of its error than this in a tick."""


@kernel
def aim(heads: Boxed, mounts: Boxed) -> None:
    head, mount = heads[0], mounts[0]
    optics, dt = head.optics, head.period_s
    target, up = vector(mount.motion[TARGET]), vector(mount.motion[UP])
    q = look_at(optics, target, up, vector(head.solution), True)
    behind = ahead = q
    for step_s in (-PROBE_S, PROBE_S):
        target, up = (
            seen_ahead(mount, TARGET, mount.target_is_point, step_s),
            seen_ahead(mount, UP, 0.0, step_s),
        )
        behind, ahead = ahead, look_at(optics, target, up, add(q, vector(head.solution_speed), step_s), False)
    store(head.solution, q)
    for j in range(head.axes):
        head.solution_speed[j] = clip((ahead[j] - behind[j]) / (2 * PROBE_S), head.top_speed[j])
        head.solution_acceleration[j] = (ahead[j] - 2 * q[j] + behind[j]) / PROBE_S**2
        head.aim[j] += clip(q[j] - head.aim[j], head.top_speed[j] * dt)
    head.seen_before = 1


@kernel
def _stopping_speed(distance_rad: float, deceleration: float, time_constant_s: float) -> float:
    """The signed speed from which to close a distance: braking at first, then exponentially."""
    knee = deceleration * time_constant_s
    return math.copysign(math.sqrt(2 * deceleration * abs(distance_rad) + knee**2) - knee, distance_rad)


@kernel
def follow(heads: Boxed, slots: Boxed, since: int) -> float:
    """Moves the reference on from tick `since`, and returns the line-of-sight error of the newest samples."""
    head = heads[0]
    optics, dt = head.optics, head.period_s
    speed_gain = min(SPEED_BANDWIDTH_RAD_S, LARGEST_STEP_SHARE / dt)
    closing_s = SPEED_BANDWIDTH_RAD_S / POSITION_BANDWIDTH_RAD_S / speed_gain
    for k in range(max(since, head.now - len(slots)) + 1, head.now + 1):
        slot = slot_at(slots, k)
        for j in range(head.axes):
            v = head.reference_speed[j] + head.reference_acceleration[j] * dt
            q = head.reference[j] + (head.reference_speed[j] + v) * dt / 2
            behind = head.solution[j] - head.solution_speed[j] * (head.now - k) * dt - q
            catch_up = clip(_stopping_speed(behind, SLEW_ACCELERATION_RAD_S2 / 2, closing_s), head.slew_speed)
            head.catching_up[j] += clip(catch_up - head.catching_up[j], SLEW_ACCELERATION_RAD_S2 * dt)
            wanted = head.solution_speed[j] + head.catching_up[j]
            fastest = _stopping_speed(optics.high_rad[j] - q, BRAKING_RAD_S2, 4 / speed_gain)
            slowest = _stopping_speed(optics.low_rad[j] - q, BRAKING_RAD_S2, 4 / speed_gain)
            # From outside the margin it comes in at the pace of a slew.
            fastest, slowest = max(fastest, min(wanted, 0.0)), min(slowest, max(wanted, 0.0))
            allowed = clip(min(max(wanted, slowest), fastest), head.top_speed[j])
            a = speed_gain * (allowed - v) + (head.solution_acceleration[j] if allowed == wanted else 0.0)
            head.reference[j] = slot.reference[j] = q
            head.reference_speed[j] = slot.reference_speed[j] = v
            head.reference_acceleration[j] = slot.reference_acceleration[j] = clip(a, TOP_ACCELERATION_RAD_S2)
    for j in range(head.axes):
        if head.is_fresh[j]:
            k = min(math.floor(head.sample_at[j]), head.now)
            then = slot_at(slots, k)
            reference = then.reference[j] + then.reference_speed[j] * (head.sample_at[j] - k) * dt
            head.error[j] = reference - head.sample[j]
    sample = vector(head.sample)
    return sight_angle(optics, sample, add(sample, vector(head.error), 1.0))
