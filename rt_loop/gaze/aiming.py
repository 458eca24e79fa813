"""One tick of aiming: from the target to the reference, and the truth about where the camera points."""

from ...config.mechanism import ENDLESS_RAD
from ...config.rig import Rig
from ..body.mount import TARGET, Mount
from ..compiler import Boxed, kernel
from ..kinematics.look_at import miss_of, norm, wrapped
from ..kinematics.optics import Frames, place_head
from ..kinematics.vectors import ZERO, Vector, add, store, vector
from ..laws.gaze.head import Slot
from ..state import Box, State
from ..tick import Aim, Part, Phase
from .course import Course, hold_course, set_course
from .reference import Reference, follow, new_reference
from .settling import Settling, new_settling, update_settling
from .solution import REACHED_RAD, Solution, head_delay_s, new_solution, solve, start_afresh
from .target import FAR_M, Kind, Target, seen_from, turn_from


class Aiming(State):
    first_joint: int
    solution: Solution
    reference: Reference
    settling: Settling
    frames: Frames
    """Scratch space."""


def new_aiming(rig: Rig) -> Box[Aiming]:
    assert rig.mechanism
    aimings = Aiming.new()
    aimings["first_joint"], aimings["solution"] = rig.mechanism.head.start, new_solution(rig)
    aimings["reference"] = new_reference(rig.mechanism, head_delay_s(rig))
    aimings["settling"] = new_settling(rig)
    aimings["reference"]["course"]["optics"] = aimings["solution"]["optics"]
    return aimings


@kernel
def _miss_at(aiming: Aiming, mount: Mount, q: Vector) -> float:
    place_head(aiming.solution.optics, aiming.frames, q)
    return miss_of(aiming.frames, vector(mount.motion[TARGET]))


@kernel
def _measured(aiming: Aiming, angles_rad: Boxed) -> Vector:
    first, axes = aiming.first_joint, aiming.solution.optics.axes
    return (
        angles_rad[first],
        angles_rad[first + 1] if axes > 1 else 0.0,
        angles_rad[first + 2] if axes > 2 else 0.0,
    )


@kernel
def report_idle(aimings: Box[Aiming], mounts: Box[Mount], ticks: Boxed) -> None:
    """The tick's error and aim in any phase but tracking."""
    aiming, tick = aimings[0], ticks[0]
    phase = tick.phase[Part.GAZE.value]
    if phase != Phase.TRACKING.value:
        tick.error[Part.GAZE.value] = _miss_at(aiming, mounts[0], _measured(aiming, tick.position_rad))
        tick.aim = Aim.SLEWING.value if phase == Phase.UNFOLDING.value else Aim.NONE.value


@kernel
def start_aiming(aimings: Box[Aiming], heads: Boxed, ticks: Boxed) -> None:
    """Begins from rest, at the present angles."""
    aiming, head = aimings[0], heads[0]
    solution, reference, settling = aiming.solution, aiming.reference, aiming.settling
    q = _measured(aiming, ticks[0].position_rad)
    store(head.reference, q)
    store(solution.angles_rad, q)
    for j in range(3):
        head.reference_speed[j] = head.reference_acceleration[j] = head.error[j] = 0.0
        solution.speed_rad_s[j] = solution.drift_rad_s[j] = reference.closing_rad_s[j] = 0.0
    start_afresh(solution)
    reference.followed_to, reference.course.is_behind = head.now - 1, False
    settling.is_settled, settling.arrived_s, settling.inside_s = False, 0.0, 0.0


@kernel
def start_turning(aimings: Box[Aiming], targets: Box[Target], mounts: Box[Mount], heads: Boxed) -> None:
    """From where the reference looks now."""
    aiming = aimings[0]
    place_head(aiming.solution.optics, aiming.frames, vector(heads[0].reference))
    store(aiming.solution.angles_rad, vector(heads[0].reference))
    turn_from(targets[0], mounts[0], vector(aiming.frames.ahead))


@kernel
def start_pose(aimings: Box[Aiming], targets: Box[Target]) -> None:
    aiming, target = aimings[0], targets[0]
    place_head(aiming.solution.optics, aiming.frames, vector(target.pose_rad))
    store(target.position_m, add(ZERO, vector(aiming.frames.ahead), FAR_M))


@kernel
def _solve(solution: Solution, course: Course, target: Target, mount: Mount, near: Vector, dt: float) -> None:
    if target.kind == Kind.POSE.value:
        for j in range(solution.optics.axes):
            is_endless = solution.optics.high_rad[j] - solution.optics.low_rad[j] > ENDLESS_RAD
            solution.angles_rad[j] = (
                wrapped(target.pose_rad[j], near[j]) if is_endless else target.pose_rad[j]
            )
        store(solution.speed_rad_s, ZERO)
        store(solution.acceleration_rad_s2, ZERO)
        store(solution.target_m, vector(target.position_m))
        solution.is_decided, solution.is_out_of_reach, solution.unwinding_rad_s = True, False, 0.0
        hold_course(course, solution)
        return
    seen, up, spin = seen_from(mount)
    solve(solution, seen, up, spin, near, dt)
    set_course(course, solution, seen, up, near)
    if target.kind == Kind.TURNING.value and solution.image.miss_rad > REACHED_RAD / 2:
        # A joystick's target stops at the limits with the head, or it would have to be wound back.
        turn_from(target, mount, vector(solution.image.frames.ahead))
        solution.search.tried = 0


@kernel
def aim(
    aimings: Box[Aiming],
    targets: Box[Target],
    mounts: Box[Mount],
    heads: Boxed,
    slots: Box[Slot],
    ticks: Boxed,
) -> None:
    """Writes the head's reference, and the tick's error and aim."""
    aiming, target, mount, head, tick = aimings[0], targets[0], mounts[0], heads[0], ticks[0]
    solution, reference, settling = aiming.solution, aiming.reference, aiming.settling
    dt = min(head.now - reference.followed_to, len(slots)) * head.period_s
    _solve(solution, reference.course, target, mount, vector(head.reference), dt)
    follow(reference, solution, head, slots)

    # The samples may be late. The head is taken to trail its reference now as it did then.
    error_rad = _miss_at(aiming, mount, add(vector(head.reference), vector(head.error), -1.0))
    off_rad = max(error_rad, norm(vector(head.error))) if target.kind == Kind.POSE.value else error_rad
    is_reached = solution.is_decided and not solution.is_out_of_reach and not head.is_probing
    head.is_probing = False
    update_settling(settling, off_rad, max(vector(head.resolution)), reference.gap_rad, is_reached, dt)
    tick.error[Part.GAZE.value] = error_rad
    if target.is_lost:
        tick.aim = Aim.LOST.value
    elif target.is_coasting:
        tick.aim = Aim.COASTING.value
    elif solution.is_out_of_reach:
        tick.aim = Aim.OUT_OF_REACH.value
    else:
        tick.aim = Aim.SETTLED.value if settling.is_settled else Aim.SLEWING.value
