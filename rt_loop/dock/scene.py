"""The target and the free way ahead, kept in the odometry frame.

A frame is a tenth of a second old on arrival, so it is placed with the pose that the camera had at capture.
"""

import math

import numpy as np

from ...config.devices.camera import STRIP_SPAN, CameraSection
from ..compiler import Floats, Record, kernel
from ..kinematics.chain import rpy_rotation
from ..kinematics.look_at import wrapped
from ..kinematics.vectors import ZERO, out_of, vector
from ..target.estimate import Estimate, forget, take_sighting

HISTORY, HISTORY_STEP_S = 128, 0.008
FAR_M = 1e3
# The heading's variance for each metre driven or radian turned, and for each frame at rest.
DRIFT_RAD2, REST_DRIFT_RAD2 = 1e-4, 1e-6
POSITION_SD_M, POSITION_SD_PER_M2 = 0.002, 0.0015
MIN_UPRIGHT = 0.5
# Each time the odometry says that the circle has shifted by this many standard deviations of a sighting,
# the camera should have seen at least half of that.
SHIFT_SDS = 6.0

SCENE = np.dtype(
    [
        ("mount", "f8", (3, 4)),  # The camera's rotation and position on the body.
        ("half_width_m", "f8"),
        ("history_s", "f8", (HISTORY,)),
        ("history", "f8", (HISTORY, 3, 4)),  # The camera in the odometry frame.
        ("history_pose", "f8", (HISTORY, 3)),  # And the odometry.
        ("entries", "i8"),
        ("camera", "f8", (3, 4)),  # The same when the newest frame was captured.
        ("frame_pose", "f8", (3,)),
        ("pose", "f8", (3,)),  # Odometry at the last tick.
        ("moved_m", "f8"),  # During the last tick.
        ("turned_rad", "f8"),
        ("frame_s", "f8"),  # Capture time of the newest frame,
        ("seen_s", "f8"),  # of the newest that showed the target,
        ("depthless_s", "f8"),  # and of the newest with a circle but no depth.
        ("ignoring", "i8"),
        ("sightings", "i8"),  # Behind the estimate.
        ("surfaces", "i8"),  # Those of them with a normal.
        ("target", Estimate.layout()),
        ("facing_rad", "f8"),  # The heading that faces the target's surface squarely.
        ("facing_variance", "f8"),
        ("clear_m", "f8", (2,)),  # From the axle to the first obstacle ahead, by the last two frames.
        ("mark_m", "f8", (2,)),  # An earlier sighting, in the odometry frame
        ("mark_on_body_m", "f8", (2,)),  # and in the body's at the time.
        ("unseen_shifts", "i8"),  # In a row, that the odometry reported and the camera did not see.
    ]
)


def fixed_mount(camera: CameraSection) -> Floats:
    optical_axes = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])
    rotation = rpy_rotation((0.0, camera.pitch_deg, camera.yaw_deg)) @ optical_axes
    return np.column_stack([rotation, camera.position_m])


@kernel
def in_body_frame(scene: Record, x_m: float, y_m: float) -> tuple[float, float]:
    """Ahead and to the left."""
    return _from_pose(scene.pose, x_m, y_m)


@kernel
def _from_pose(pose: Floats, x_m: float, y_m: float) -> tuple[float, float]:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    dx, dy = x_m - pose[0], y_m - pose[1]
    return cos * dx + sin * dy, cos * dy - sin * dx


@kernel
def forget_target(scene: Record) -> None:
    forget(scene.target)
    scene.sightings = scene.surfaces = 0


@kernel
def update_scene(scene: Record, tick: Record, odometry_s: float) -> None:
    _follow_odometry(scene, tick.odometry)
    _remember_camera(scene, odometry_s)
    if tick.sighting_captured_s <= scene.frame_s or not _recall_camera(scene, tick.sighting_captured_s):
        return
    scene.frame_s = tick.sighting_captured_s
    scene.clear_m[1] = scene.clear_m[0]
    scene.clear_m[0] = _clear_ahead_m(scene, tick.sighting_nearest_m)
    depth_m, ray, eye_m = tick.sighting_depth_m, tick.sighting_ray, vector(scene.camera[:, 3])
    sight_m = out_of(scene.camera, (ray[0] * depth_m, ray[1] * depth_m, depth_m))
    if tick.sighting_found and depth_m > 0:
        _compare_motion(scene, eye_m[0] + sight_m[0], eye_m[1] + sight_m[1], depth_m)
    if not tick.sighting_found or scene.ignoring:
        return
    if depth_m <= 0:
        scene.depthless_s = scene.frame_s
    elif take_sighting(scene.target, scene.frame_s, tick.time_s, eye_m, sight_m, True, ZERO):
        if scene.target.count == 1:
            scene.sightings = scene.surfaces = 0
        scene.seen_s, scene.sightings = scene.frame_s, scene.sightings + 1
        _correct_facing(scene, tick.sighting_normal, tick.sighting_normal_sd_rad)


@kernel
def _follow_odometry(scene: Record, odometry: Floats) -> None:
    scene.moved_m = in_body_frame(scene, odometry[0], odometry[1])[0]
    scene.turned_rad = wrapped(odometry[2] - scene.pose[2])
    for i in range(3):
        scene.pose[i] = odometry[i]
    for i in range(2):
        scene.clear_m[i] -= scene.moved_m
    scene.facing_variance += DRIFT_RAD2 * (abs(scene.moved_m) + abs(scene.turned_rad))


@kernel
def _remember_camera(scene: Record, time_s: float) -> None:
    if scene.entries > 0 and time_s < scene.history_s[(scene.entries - 1) % HISTORY] + HISTORY_STEP_S:
        return
    slot = scene.entries % HISTORY
    scene.entries += 1
    scene.history_s[slot] = time_s
    cos, sin, mount = math.cos(scene.pose[2]), math.sin(scene.pose[2]), scene.mount
    for j in range(4):
        scene.history[slot, 0, j] = cos * mount[0, j] - sin * mount[1, j]
        scene.history[slot, 1, j] = sin * mount[0, j] + cos * mount[1, j]
        scene.history[slot, 2, j] = mount[2, j]
    for i in range(2):
        scene.history[slot, i, 3] += scene.pose[i]
    for i in range(3):
        scene.history_pose[slot, i] = scene.pose[i]


@kernel
def _recall_camera(scene: Record, time_s: float) -> bool:
    """False if the history does not reach back that far."""
    after = (scene.entries - 1) % HISTORY
    for age in range(min(scene.entries, HISTORY)):
        before = (scene.entries - 1 - age) % HISTORY
        if scene.history_s[before] <= time_s:
            span_s = scene.history_s[after] - scene.history_s[before]
            share = (time_s - scene.history_s[before]) / span_s if age > 0 else 0.0
            for i in range(3):
                earlier = scene.history_pose[before, i]
                scene.frame_pose[i] = earlier + share * (scene.history_pose[after, i] - earlier)
                for j in range(4):
                    earlier = scene.history[before, i, j]
                    scene.camera[i, j] = earlier + share * (scene.history[after, i, j] - earlier)
            return True
        after = before
    return False


@kernel
def _compare_motion(scene: Record, x_m: float, y_m: float, depth_m: float) -> None:
    """A circle that keeps its place before the body while the wheels turn means that the body stands."""
    seen, was = _from_pose(scene.frame_pose, x_m, y_m), scene.mark_on_body_m
    expected = _from_pose(scene.frame_pose, scene.mark_m[0], scene.mark_m[1])
    expected_m = math.hypot(expected[0] - was[0], expected[1] - was[1])
    seen_m = math.hypot(seen[0] - was[0], seen[1] - was[1])
    if max(expected_m, seen_m) > SHIFT_SDS * (POSITION_SD_M + POSITION_SD_PER_M2 * depth_m**2):
        scene.unseen_shifts = scene.unseen_shifts + 1 if seen_m < expected_m / 2 else 0
        scene.mark_m[0], scene.mark_m[1], was[0], was[1] = x_m, y_m, seen[0], seen[1]


@kernel
def _correct_facing(scene: Record, normal: Floats, sd_rad: float) -> None:
    x, y, _ = out_of(scene.camera, vector(normal))
    if math.hypot(x, y) < MIN_UPRIGHT:
        return
    prior = scene.facing_variance + REST_DRIFT_RAD2
    gain = prior / (prior + sd_rad**2) if scene.surfaces > 0 else 1.0
    scene.facing_rad += gain * wrapped(math.atan2(-y, -x) - scene.facing_rad)
    scene.facing_variance = gain * sd_rad**2
    scene.surfaces += 1


@kernel
def _clear_ahead_m(scene: Record, nearest_m: Floats) -> float:
    camera = scene.camera
    heading_rad = math.atan2(camera[1, 2], camera[0, 2])
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    clear_m = FAR_M
    for strip in range(len(nearest_m)):
        forward_m = nearest_m[strip]
        right_m = forward_m * STRIP_SPAN * ((2 * strip + 1) / len(nearest_m) - 1)
        x_m, y_m = cos * forward_m + sin * right_m, sin * forward_m - cos * right_m
        ahead_m, left_m = in_body_frame(scene, camera[0, 3] + x_m, camera[1, 3] + y_m)
        if forward_m > 0 and ahead_m > 0 and abs(left_m) < scene.half_width_m:
            clear_m = min(clear_m, ahead_m)
    return clear_m
