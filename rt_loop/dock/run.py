"""The stages of a docking run, and what ends it."""

import math

import numpy as np

from ..compiler import Floats, Record, kernel
from ..kinematics.look_at import wrapped
from .ending import Ending, Stage
from .scene import forget_target, in_body_frame
from .steering import (
    BRAKING_M_S2,
    CONE_SHARE,
    RANGE_GAIN_HZ,
    approach,
    arriving_m_s,
    clipped,
    image_servo,
    outside_cone_rad,
    reverse,
    reversing_needed_m,
    staging_point,
    turning_rad_s,
    update_view,
)

LOOK_FRAMES, LOOK_S = 10, 1.0
COAST_S, FRESH_S = 3.0, 0.3
MAX_UNSEEN_SHIFTS = 3
SEARCH_RAD_S = 0.6
# When a head looks this far aside, depth no longer covers the way ahead.
LOOKING_ASIDE_RAD, UNWATCHED_M_S = math.radians(25), 0.3
MAX_PHI_RAD = math.radians(75)
CONE_SLACK_RAD, REPLAN_RAD = 0.01, 0.06
# Of what is left to reverse: the share that a plan may count on, and the part kept for stopping.
REVERSE_SHARE, REVERSE_RESERVE_M = 0.75, 0.03
TURNED_RAD, STAGED_M, STEER_BEYOND_M = 0.1, 0.03, 0.15
ARRIVED_M, ALIGNED_RAD, ALIGN_S = 0.002, math.radians(0.15), 3.0
MAX_HEADING_ERROR_RAD = math.radians(1)
STILL_M_S = 0.003
SMOOTHING_S, ACCELERATION_M_S2, ACCELERATION_RAD_S2 = 0.05, 1.0, 4.0

RUN = np.dtype(
    [
        # Settings.
        ("frame_age_s", "f8"),  # The oldest that a live camera's newest frame can be.
        ("delay_s", "f8"),
        ("image_law", "i8"),
        ("turn_away", "i8"),
        ("retries", "i8"),
        ("tolerance_m", "f8"),
        ("speed_m_s", "f8"),
        ("turn_rad_s", "f8"),
        ("reverse_limit_m", "f8"),
        ("search_rad", "f8"),
        ("timeout_s", "f8"),
        ("front_m", "f8"),
        ("watch_m", "f8"),  # An obstacle nearer to the axle than this would leave the depth image.
        # State.
        ("stage", "i8"),
        ("ending", "i8"),
        ("now_s", "f8"),
        ("stepped_s", "f8"),
        ("started_s", "f8"),
        ("entered_s", "f8"),
        ("plans", "i8"),
        ("reversed_m", "f8"),
        ("searched_rad", "f8"),
        ("search_sign", "f8"),
        ("staging_m", "f8", (2,)),
        ("remaining_m", "f8"),  # Of forward travel in this stage.
    ]
)


@kernel
def _is_detour(stage: int) -> bool:
    return Stage.TURN_AWAY.value <= stage <= Stage.TURN_BACK.value


@kernel
def enter(run: Record, scene: Record, stage: int) -> None:
    run.stage, run.entered_s = stage, run.now_s
    # Whatever circle passes through the view in a planned turn is another one.
    scene.ignoring = 1 if _is_detour(stage) else 0
    if stage == Stage.LOOK.value:
        forget_target(scene)


@kernel
def end(run: Record, scene: Record, ending: int) -> None:
    enter(run, scene, Stage.IDLE.value)
    run.ending = ending


@kernel
def first_move(run: Record, scene: Record, view: Record) -> tuple[int, int]:
    """The stage that starts the way from here, or else the reason that there is none."""
    left_m = run.reverse_limit_m - run.reversed_m
    if not run.image_law and 2 * scene.surfaces < scene.sightings:
        return Stage.IDLE.value, Ending.NO_SURFACE.value
    if _miss_m(view) < run.tolerance_m:
        return Stage.ALIGN.value, Ending.NONE.value
    if run.image_law:
        if view.standoff_m - view.range_m > left_m - REVERSE_RESERVE_M:
            return Stage.IDLE.value, Ending.UNREACHABLE.value
        return Stage.APPROACH.value, Ending.NONE.value
    if outside_cone_rad(view, CONE_SHARE) < CONE_SLACK_RAD:
        return Stage.APPROACH.value, Ending.NONE.value
    if reversing_needed_m(view) < REVERSE_SHARE * left_m - REVERSE_RESERVE_M:
        return Stage.REVERSE.value, Ending.NONE.value
    if run.turn_away and abs(view.phi) < MAX_PHI_RAD:
        return Stage.TURN_AWAY.value, Ending.NONE.value
    return Stage.IDLE.value, Ending.UNREACHABLE.value


@kernel
def _miss_m(view: Record) -> float:
    return math.hypot(view.range_m * math.cos(view.phi) - view.standoff_m, view.range_m * math.sin(view.phi))


@kernel
def _plan(run: Record, scene: Record, view: Record) -> None:
    stage, ending = first_move(run, scene, view)
    if stage != Stage.APPROACH.value and stage != Stage.IDLE.value:
        run.plans += 1
    if run.plans > run.retries + 1:
        ending = Ending.INACCURATE.value
    if ending != Ending.NONE.value:
        end(run, scene, ending)
        return
    run.staging_m[0], run.staging_m[1] = staging_point(view, scene)
    enter(run, scene, stage)


@kernel
def _look(run: Record, scene: Record, view: Record) -> None:
    if scene.sightings >= LOOK_FRAMES:
        _plan(run, scene, view)
    elif scene.frame_s > max(run.entered_s, scene.seen_s) + LOOK_S:
        if scene.depthless_s > scene.frame_s - FRESH_S:
            end(run, scene, Ending.NO_DEPTH.value)
        else:
            _start_search(run, scene, view)


@kernel
def _start_search(run: Record, scene: Record, view: Record) -> None:
    run.search_sign = -1.0 if scene.seen_s > 0 and view.bearing_rad < 0 else 1.0
    forget_target(scene)
    enter(run, scene, Stage.SEARCH.value)


@kernel
def _search(run: Record, scene: Record) -> float:
    if scene.sightings > 0:
        enter(run, scene, Stage.LOOK.value)
    elif run.searched_rad >= run.search_rad:
        end(
            run, scene, Ending.NO_DEPTH.value if scene.depthless_s > run.started_s else Ending.NOT_FOUND.value
        )
    else:
        return run.search_sign * SEARCH_RAD_S
    return 0.0


@kernel
def _detour(run: Record, scene: Record, view: Record) -> tuple[float, float]:
    """Turns from the target, drives forward to the staging point and turns back, all on odometry."""
    if run.stage == Stage.TURN_BACK.value:
        if abs(view.bearing_rad) < TURNED_RAD:
            enter(run, scene, Stage.LOOK.value)
        return 0.0, turning_rad_s(view.bearing_rad)
    ahead_m, left_m = in_body_frame(scene, run.staging_m[0], run.staging_m[1])
    bearing_rad = math.atan2(left_m, ahead_m)
    if run.stage == Stage.TURN_AWAY.value:
        if abs(bearing_rad) < TURNED_RAD:
            enter(run, scene, Stage.TRANSIT.value)
        return 0.0, turning_rad_s(bearing_rad)
    if ahead_m < STAGED_M:
        enter(run, scene, Stage.TURN_BACK.value)
    run.remaining_m = ahead_m
    return min(run.speed_m_s, arriving_m_s(ahead_m)), turning_rad_s(
        bearing_rad
    ) if ahead_m > STEER_BEYOND_M else 0.0


@kernel
def _in_view(run: Record, scene: Record, view: Record) -> tuple[float, float]:
    run.remaining_m = view.range_m - view.standoff_m
    is_fresh = scene.frame_s - scene.seen_s < FRESH_S
    if scene.frame_s - scene.seen_s > COAST_S:
        _start_search(run, scene, view)
    elif scene.sightings < LOOK_FRAMES:
        # The target has been moved.
        enter(run, scene, Stage.LOOK.value)
    elif run.stage == Stage.APPROACH.value and run.image_law:
        # The law's speeds fade with the error, until real wheels stick. So it does not finish the run itself.
        if _miss_m(view) < run.tolerance_m:
            enter(run, scene, Stage.ALIGN.value)
        elif run.remaining_m < 0 and _may_reverse_m_s(run) == 0:
            end(run, scene, Ending.UNREACHABLE.value)
        return image_servo(view, scene)
    elif run.stage == Stage.REVERSE.value:
        falls_short = reversing_needed_m(view) > run.reverse_limit_m - run.reversed_m
        if outside_cone_rad(view, CONE_SHARE) < 0 or falls_short or _may_reverse_m_s(run) == 0:
            _plan(run, scene, view)
        return reverse(view)
    elif run.stage == Stage.APPROACH.value:
        if run.remaining_m < ARRIVED_M:
            enter(run, scene, Stage.ALIGN.value)
        elif outside_cone_rad(view, 1.0) > REPLAN_RAD + 2 * math.sqrt(scene.facing_variance):
            _plan(run, scene, view)
        return approach(view, run.speed_m_s)
    else:
        return _align(run, scene, view, is_fresh)
    return 0.0, 0.0


@kernel
def _align(run: Record, scene: Record, view: Record, is_fresh: bool) -> tuple[float, float]:
    error_rad = wrapped(view.heading_rad - scene.pose[2])
    short_m = view.range_m * math.cos(view.phi) - view.standoff_m
    settled = abs(error_rad) < ALIGNED_RAD and abs(short_m) < ARRIVED_M
    # Only a frame captured in this stage can confirm it.
    if is_fresh and scene.seen_s > run.entered_s and (settled or run.now_s - run.entered_s > ALIGN_S):
        if _miss_m(view) < run.tolerance_m and abs(error_rad) < MAX_HEADING_ERROR_RAD:
            end(run, scene, Ending.DOCKED.value)
        else:
            _plan(run, scene, view)
    return RANGE_GAIN_HZ * short_m, turning_rad_s(error_rad)


@kernel
def _may_reverse_m_s(run: Record) -> float:
    return math.sqrt(2 * BRAKING_M_S2 * max(run.reverse_limit_m - run.reversed_m - REVERSE_RESERVE_M, 0.0))


@kernel
def has_frames(run: Record, scene: Record) -> bool:
    return scene.frame_s > 0 and run.now_s - scene.frame_s <= run.frame_age_s


@kernel
def is_blocked(run: Record, scene: Record, speed_m_s: float, braking_m_s2: float, remaining_m: float) -> bool:
    """Whether to brake now, so as to stop before an obstacle leaves the depth image."""
    speed_m_s = max(speed_m_s, 0.0)
    stopping_m = speed_m_s * (run.delay_s + speed_m_s / (2 * braking_m_s2))
    needed_m = min(remaining_m + run.front_m, max(run.watch_m, run.front_m) + stopping_m)
    return max(scene.clear_m[0], scene.clear_m[1]) < needed_m


@kernel
def _smoothed(value: float, wanted: float, limit: float, period_s: float) -> float:
    return value + period_s * clipped((wanted - value) / (SMOOTHING_S + period_s), -limit, limit)


@kernel
def keep_account(run: Record, scene: Record, now_s: float) -> None:
    run.now_s = now_s
    run.reversed_m += max(-scene.moved_m, 0.0)
    if run.stage == Stage.SEARCH.value:
        run.searched_rad += abs(scene.turned_rad)


@kernel
def step_run(run: Record, scene: Record, view: Record, twist: Floats) -> None:
    update_view(view, scene, run.image_law)
    period_s, run.stepped_s = run.now_s - run.stepped_s, run.now_s
    speed_m_s = turn_rad_s = 0.0
    if run.stage == Stage.IDLE.value:
        pass
    elif not has_frames(run, scene):
        end(run, scene, Ending.CAMERA_LOST.value)
    elif scene.unseen_shifts >= MAX_UNSEEN_SHIFTS:
        end(run, scene, Ending.NO_MOTION.value)
    elif run.now_s - run.started_s > run.timeout_s:
        end(run, scene, Ending.TIMED_OUT.value)
    elif run.stage == Stage.LOOK.value:
        _look(run, scene, view)
    elif run.stage == Stage.SEARCH.value:
        turn_rad_s = _search(run, scene)
    elif _is_detour(run.stage):
        speed_m_s, turn_rad_s = _detour(run, scene, view)
    else:
        speed_m_s, turn_rad_s = _in_view(run, scene, view)
    if (
        speed_m_s > STILL_M_S
        and run.stage != Stage.IDLE.value
        and is_blocked(run, scene, twist[0], ACCELERATION_M_S2, run.remaining_m)
    ):
        end(run, scene, Ending.BLOCKED.value)
    if run.stage == Stage.IDLE.value:
        twist[0] = twist[1] = 0.0
        return
    if abs(math.atan2(scene.mount[1, 2], scene.mount[0, 2])) > LOOKING_ASIDE_RAD:
        speed_m_s = min(speed_m_s, UNWATCHED_M_S)
    speed_m_s = clipped(speed_m_s, -min(run.speed_m_s, _may_reverse_m_s(run)), run.speed_m_s)
    turn_rad_s = clipped(turn_rad_s, -run.turn_rad_s, run.turn_rad_s)
    twist[0] = _smoothed(twist[0], speed_m_s, ACCELERATION_M_S2, period_s)
    twist[1] = _smoothed(twist[1], turn_rad_s, ACCELERATION_RAD_S2, period_s)
