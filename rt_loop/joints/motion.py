"""A mechanism's phases from rest to work and back: brake, hold, unfold, carry the head, park."""

import math
from typing import Annotated

from ...config.base import MAX_AXES
from ..compiler import Boxed, Floats, Record, kernel
from ..kinematics.chain import CHAIN, gravity_torque, place_links
from ..kinematics.vectors import out_of, store
from ..state import Box, State
from ..tick import Mode, Part, Phase
from .path import Path, advance, join, pace, smooth_step
from .servo import DITHER_HZ, Servo, brake, follow, hold, release, set_gains, stand_by
from .sway import FADE_IN_S, SINES, Sine, advance_sines

GAZE = Part.GAZE.value
CARRIERS = ("hold", "sway", "float")
HOLD, SWAY, FLOAT = range(len(CARRIERS))

BRAKING_S, LONGEST_BRAKING_S = 0.1, 2.0
# A floating joint is braked above this share of its speed limit, and cushioned this far from its limits.
FLOAT_FREE_SPEED, CUSHION_RAD = 0.5, 0.05
# A move sets off only from joints that are slower than this.
SWIFT_RAD_S = 0.3
# A move ends once every joint is this near its pose. After some time this will do: a stop may be in the way.
ARRIVED_RAD, NEAR_RAD, SETTLING_ADAPTATIONS = 0.02, 0.1, 4.0
LONGEST_STEP_TICKS = 10


class Joint(State):
    servo: Servo
    low_rad: float
    high_rad: float
    speed_limit_rad_s: float
    centre_rad: float
    """What a carrier joint holds, or sways about. For a joint of the head, its law's last reference."""
    sines: Annotated[Box[Sine], SINES]


class Motion(State):
    joint: Annotated[Box[Joint], MAX_AXES]
    path: Path
    chain: Annotated[Record, CHAIN]
    imu_rotation: Annotated[Floats, 3, 3]
    carrier_joints: int
    carrier: int
    period_s: float
    park_after_s: float
    lag_s: float
    """Of the latest joint, as is `adaptation_s`."""
    adaptation_s: float

    mode: int
    phase: int
    index: int
    timer_s: float
    near_s: float
    sway_fade: float
    was_floating: bool
    up: Annotated[Floats, 3]
    present_rad: Annotated[Floats, MAX_AXES]
    gravity_nm: Annotated[Floats, MAX_AXES]


@kernel
def move_joints(box: Box[Motion], ticks: Boxed) -> int:
    """Commands every joint. While the phase is TRACKING, a law replaces the head's. Returns the phase."""
    motion, tick = box[0], ticks[0]
    step_s = motion.period_s * min(max(tick.index - motion.index, 1), LONGEST_STEP_TICKS)
    motion.index = tick.index
    motion.timer_s += step_s
    for j in range(motion.path.joints):
        servo = motion.joint[j].servo
        servo.position_rad, servo.speed_rad_s = tick.position_rad[j], tick.speed_rad_s[j]
        set_gains(servo, tick.has_rung != 0)
    if tick.mode[GAZE] != motion.mode:
        _change_mode(motion, tick)
    if motion.phase != Phase.OFF:
        _weigh(motion, tick.imu_attitude)
        _advance_phase(motion, step_s)
        _command(motion, tick, step_s)
    tick.phase[GAZE] = motion.phase
    return motion.phase


@kernel
def _enter(motion: Motion, phase: Phase) -> None:
    motion.phase, motion.timer_s, motion.near_s = phase.value, 0.0, 0.0


@kernel
def _change_mode(motion: Motion, tick: Record) -> None:
    """Every change of a powered mechanism starts by braking."""
    for j in range(motion.path.joints):
        servo = motion.joint[j].servo
        if motion.mode == Mode.OFF:
            servo.confirmed_load_nm = servo.friction_nm = 0.0
        if motion.phase == Phase.TRACKING and j < motion.carrier_joints:
            # A sway overrates the friction, and the next move would shake with a multiple of that.
            servo.friction_nm = 0.0
        if motion.phase != Phase.HOLDING:
            brake(servo)
        tick.command[j] = 0.0
    motion.was_floating = motion.phase == Phase.TRACKING and motion.carrier == FLOAT
    was_off, motion.mode = motion.mode == Mode.OFF, tick.mode[GAZE]
    _enter(motion, Phase.OFF if motion.mode == Mode.OFF else Phase.BRAKING)
    if was_off and motion.mode == Mode.RUN:
        # No load is known yet, and only a move finds it.
        _set_off(motion)


@kernel
def _weigh(motion: Motion, attitude: Floats) -> None:
    """Finds the gravity torque where the joints are by now, on a body that may be tilted."""
    for j in range(motion.path.joints):
        servo = motion.joint[j].servo
        motion.present_rad[j] = servo.position_rad + servo.speed_rad_s * servo.delay_s
    x, y, z, w = attitude[0], attitude[1], attitude[2], attitude[3]
    if abs(x * x + y * y + z * z + w * w - 1) < 0.01:
        up = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)
        store(motion.up, out_of(motion.imu_rotation, up))
    place_links(motion.chain, motion.present_rad, motion.path.joints)
    gravity_torque(motion.chain, motion.up, motion.gravity_nm)


@kernel
def _advance_phase(motion: Motion, step_s: float) -> None:
    if motion.phase == Phase.UNFOLDING or motion.phase == Phase.PARKING:
        _follow_path(motion, step_s)
    elif motion.phase == Phase.TRACKING:
        _sway(motion, step_s)
    elif motion.phase == Phase.WAITING:
        if motion.timer_s > motion.park_after_s:
            _set_off(motion)
    elif motion.phase == Phase.BRAKING and motion.timer_s > BRAKING_S:
        if motion.mode == Mode.HOLD:
            _enter(motion, Phase.HOLDING)
        elif motion.mode == Mode.PARK and motion.was_floating:
            _enter(motion, Phase.WAITING)
        elif _has_stopped(motion, step_s):
            _set_off(motion)


@kernel
def _has_stopped(motion: Motion, step_s: float) -> bool:
    """A move that sets off from a joint which still swings would leave it far from its reference."""
    motion.near_s += step_s
    for j in range(motion.path.joints):
        if abs(motion.joint[j].servo.speed_rad_s) > SWIFT_RAD_S:
            motion.near_s = 0.0
    return motion.near_s > 2 * motion.lag_s or motion.timer_s > LONGEST_BRAKING_S


@kernel
def _set_off(motion: Motion) -> None:
    for j in range(motion.path.joints):
        motion.path.from_rad[j] = motion.joint[j].servo.reference_rad
    join(motion.path, motion.mode == Mode.RUN)
    _enter(motion, Phase.UNFOLDING if motion.mode == Mode.RUN else Phase.PARKING)


@kernel
def _follow_path(motion: Motion, step_s: float) -> None:
    path, worst_rad, behind_rad = motion.path, 0.0, 0.0
    for j in range(path.joints):
        error_rad = motion.joint[j].servo.error_rad
        worst_rad = max(worst_rad, abs(error_rad))
        if error_rad * path.span_rad[j] >= 0:
            behind_rad = max(behind_rad, abs(error_rad))
    share, rate_1_s = advance(path, pace(behind_rad) * step_s)
    for j in range(path.joints):
        servo = motion.joint[j].servo
        servo.reference_rad = path.from_rad[j] + share * path.span_rad[j]
        servo.reference_rad_s = pace(behind_rad) * rate_1_s * path.span_rad[j]
    if not path.has_ended:
        motion.timer_s = motion.near_s = 0.0
        return
    # Staying there for as long as it takes to see a push shows that the joints are not passing through.
    within_rad = NEAR_RAD if motion.timer_s > SETTLING_ADAPTATIONS * motion.adaptation_s else ARRIVED_RAD
    motion.near_s = motion.near_s + step_s if worst_rad < within_rad else 0.0
    if motion.near_s > BRAKING_S + motion.lag_s and _present_error_rad(motion) < within_rad:
        _arrive(motion)


@kernel
def _present_error_rad(motion: Motion) -> float:
    """A late joint that has just broken away is farther off than its samples say."""
    worst_rad = 0.0
    for j in range(motion.path.joints):
        worst_rad = max(worst_rad, abs(motion.joint[j].servo.reference_rad - motion.present_rad[j]))
    return worst_rad


@kernel
def _arrive(motion: Motion) -> None:
    _enter(motion, Phase.TRACKING if motion.phase == Phase.UNFOLDING else Phase.RESTING)
    motion.sway_fade = 0.0
    for j in range(motion.path.joints):
        joint = motion.joint[j]
        joint.centre_rad = joint.servo.reference_rad
        if motion.phase == Phase.RESTING:
            brake(joint.servo)


@kernel
def _sway(motion: Motion, step_s: float) -> None:
    fade_1_s = (1.0 if motion.carrier == SWAY else -1.0) / FADE_IN_S
    motion.sway_fade = min(max(motion.sway_fade + fade_1_s * step_s, 0.0), 1.0)
    size, size_slope = smooth_step(motion.sway_fade)
    for j in range(motion.carrier_joints):
        joint, offset_rad, offset_rad_s = motion.joint[j], 0.0, 0.0
        if size > 0:
            offset_rad, offset_rad_s = advance_sines(joint.sines, round(step_s / motion.period_s))
        wanted_rad = joint.centre_rad + size * offset_rad
        inside_rad = min(max(wanted_rad, joint.low_rad + CUSHION_RAD), joint.high_rad - CUSHION_RAD)
        wanted_rad_s = size * offset_rad_s + size_slope * fade_1_s * offset_rad
        joint.servo.reference_rad = inside_rad
        joint.servo.reference_rad_s = wanted_rad_s if inside_rad == wanted_rad else 0.0


@kernel
def _command(motion: Motion, tick: Record, step_s: float) -> None:
    dither = math.sin(math.tau * DITHER_HZ * motion.period_s * tick.index)
    for j in range(motion.path.joints):
        joint = motion.joint[j]
        servo = joint.servo
        if motion.phase == Phase.UNFOLDING or motion.phase == Phase.PARKING:
            torque_nm = follow(servo, step_s, dither, 0.0)
        elif motion.phase != Phase.TRACKING:
            torque_nm = hold(servo)
        elif j < motion.carrier_joints:
            torque_nm = _carry(motion, joint, step_s, dither)
        else:
            wanted_rad_s, joint.centre_rad = (
                (tick.reference[j] - joint.centre_rad) / step_s,
                tick.reference[j],
            )
            torque_nm = stand_by(servo, tick.effort[j] - motion.gravity_nm[j], wanted_rad_s, step_s)
        tick.reference[j], tick.command[j] = servo.reference_rad, motion.gravity_nm[j] + torque_nm


@kernel
def _carry(motion: Motion, joint: Joint, step_s: float, dither: float) -> float:
    if motion.sway_fade > 0 or motion.carrier != FLOAT:
        return follow(joint.servo, step_s, dither, (1 - motion.sway_fade) * NEAR_RAD)
    servo, free_rad_s = joint.servo, FLOAT_FREE_SPEED * joint.speed_limit_rad_s
    # A late joint is soft, so its cushion must be deep.
    cushion_rad = CUSHION_RAD + free_rad_s * servo.lag_s + 2 * servo.detent_nm / servo.kp_nm_rad
    cushion_rad = min(cushion_rad, (joint.high_rad - joint.low_rad) / 4)
    torque_nm = release(servo, free_rad_s, joint.low_rad + cushion_rad, joint.high_rad - cushion_rad)
    joint.centre_rad = servo.reference_rad
    return torque_nm
