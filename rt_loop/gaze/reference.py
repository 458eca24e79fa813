"""From the look-at solution, which may jump, to a reference that the head can follow."""

import math

from ..body.mount import TARGET, UP, seen_ahead
from ..compiler import Boxed, Record, kernel
from ..kinematics.look_at import look_at, sight_angle
from ..kinematics.vectors import add, clip, store, vector
from ..laws.gaze.head import slot_at

PROBE_S = 0.01
"""The solution's derivatives come from solving this far ahead and back along the mount's measured motion."""
TOP_ACCELERATION_RAD_S2 = 60.0
SLEW_ACCELERATION_RAD_S2 = 4.0
BRAKING_RAD_S2 = 15.0
CLOSING_S = 0.03
# A reference this near the solution is put on it, at no more than this speed.
LOCKED_RAD, LOCKING_RAD_S = 0.002, 0.2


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
def _step(head: Record, j: int, solution_rad: float) -> None:
    """The solution's own motion, plus a smooth slew over any gap, within the head's speed and travel."""
    optics, dt, q, v = head.optics, head.period_s, head.reference[j], head.reference_speed[j]
    closing_s = max(CLOSING_S, 3 * dt)
    gap_rad = solution_rad - q - v * dt
    slew = clip(_stopping_speed(gap_rad, SLEW_ACCELERATION_RAD_S2 / 2, closing_s), head.slew_speed)
    is_locked = abs(gap_rad) < LOCKED_RAD
    slew_up = clip(((0.0 if is_locked else slew) - head.catching_up[j]) / dt, SLEW_ACCELERATION_RAD_S2)
    head.catching_up[j] += slew_up * dt
    wanted = head.solution_speed[j] + head.catching_up[j]
    fastest = max(_stopping_speed(optics.high_rad[j] - q, BRAKING_RAD_S2, closing_s), 0.0)
    slowest = min(_stopping_speed(optics.low_rad[j] - q, BRAKING_RAD_S2, closing_s), 0.0)
    allowed = clip(min(max(wanted, slowest), fastest), head.top_speed[j])
    a = (allowed - v) / dt
    is_free = allowed == wanted and abs(a) < TOP_ACCELERATION_RAD_S2
    a = clip(a, TOP_ACCELERATION_RAD_S2)
    q += (v + a * dt / 2) * dt
    head.reference[j] = q + clip(solution_rad - q, LOCKING_RAD_S * dt) if is_locked else q
    head.reference_speed[j] = v + a * dt
    smooth = clip(head.solution_acceleration[j] + slew_up, TOP_ACCELERATION_RAD_S2)
    head.reference_acceleration[j] = smooth if is_free else a


@kernel
def follow(heads: Boxed, slots: Boxed, since: int) -> float:
    """Moves the reference on from tick `since`, and returns the line-of-sight error of the newest samples."""
    head = heads[0]
    optics, dt = head.optics, head.period_s
    for k in range(max(since, head.now - len(slots)) + 1, head.now + 1):
        slot = slot_at(slots, k)
        for j in range(head.axes):
            _step(head, j, head.solution[j] - head.solution_speed[j] * (head.now - k) * dt)
            slot.reference[j], slot.reference_speed[j] = head.reference[j], head.reference_speed[j]
            slot.reference_acceleration[j] = head.reference_acceleration[j]
    for j in range(head.axes):
        if head.is_fresh[j]:
            k = min(math.floor(head.sample_at[j]), head.now)
            then = slot_at(slots, k)
            reference = then.reference[j] + then.reference_speed[j] * (head.sample_at[j] - k) * dt
            head.error[j] = reference - head.sample[j]
    sample = vector(head.sample)
    return sight_angle(optics, sample, add(sample, vector(head.error), 1.0))
