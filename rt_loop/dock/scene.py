"""The target and the free way ahead, kept in the odometry frame.

A frame is a tenth of a second old on arrival, so it is placed with the pose that the camera had at capture.
"""

import math

import numpy as np

from ...config.devices.camera import STRIP_SPAN, CameraSection
from ..compiler import Floats, Record, kernel
from ..kinematics.chain import rpy_rotation
from ..kinematics.look_at import wrapped

HISTORY, HISTORY_STEP_S = 128, 0.008
FAR_M = 1e3
# Variance that odometry adds for each metre driven or radian turned, and that each frame adds at rest.
DRIFT_M2, DRIFT_RAD2 = 1e-4, 1e-4
REST_DRIFT_M2, REST_DRIFT_RAD2 = 1e-6, 1e-6
POSITION_SD_M, POSITION_SD_PER_M2 = 0.002, 0.0015
# A sighting further than this from the estimate is another circle, until it has been so for many frames.
GATE_M, GATE_PER_M = 0.1, 0.15
MOVED_AFTER_FRAMES = 15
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
        ("outliers", "i8"),  # In a row.
        ("target_m", "f8", (3,)),
        ("target_variance", "f8"),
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
    scene.sightings = scene.surfaces = scene.outliers = 0


@kernel
def update_scene(scene: Record, tick: Record, odometry_s: float) -> None:
    _follow_odometry(scene, tick.odometry)
    _remember_camera(scene, odometry_s)
    if tick.sighting_captured_s <= scene.frame_s or not _recall_camera(scene, tick.sighting_captured_s):
        return
    scene.frame_s = tick.sighting_captured_s
    scene.clear_m[1] = scene.clear_m[0]
    scene.clear_m[0] = _clear_ahead_m(scene, tick.sighting_nearest_m)
    if tick.sighting_found and tick.sighting_depth_m > 0:
        _compare_motion(scene, tick.sighting_ray, tick.sighting_depth_m)
    if not tick.sighting_found or scene.ignoring:
        return
    if tick.sighting_depth_m <= 0:
        scene.depthless_s = scene.frame_s
    elif _correct_position(scene, tick.sighting_ray, tick.sighting_depth_m):
        scene.seen_s = scene.frame_s
        _correct_facing(scene, tick.sighting_normal, tick.sighting_normal_sd_rad)


@kernel
def _follow_odometry(scene: Record, odometry: Floats) -> None:
    scene.moved_m = in_body_frame(scene, odometry[0], odometry[1])[0]
    scene.turned_rad = wrapped(odometry[2] - scene.pose[2])
    for i in range(3):
        scene.pose[i] = odometry[i]
    for i in range(2):
        scene.clear_m[i] -= scene.moved_m
    heading_variance = DRIFT_RAD2 * (abs(scene.moved_m) + abs(scene.turned_rad))
    range_m2 = (scene.target_m[0] - odometry[0]) ** 2 + (scene.target_m[1] - odometry[1]) ** 2
    scene.facing_variance += heading_variance
    scene.target_variance += DRIFT_M2 * abs(scene.moved_m) + heading_variance * range_m2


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
def _rotated(camera: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] * z,
        camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] * z,
        camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z,
    )


@kernel
def _sighting_sd_m(depth_m: float) -> float:
    return POSITION_SD_M + POSITION_SD_PER_M2 * depth_m**2


@kernel
def _compare_motion(scene: Record, ray: Floats, depth_m: float) -> None:
    """A circle that keeps its place before the body while the wheels turn means that the body stands."""
    offset = _rotated(scene.camera, ray[0] * depth_m, ray[1] * depth_m, depth_m)
    x_m, y_m = scene.camera[0, 3] + offset[0], scene.camera[1, 3] + offset[1]
    seen, was = _from_pose(scene.frame_pose, x_m, y_m), scene.mark_on_body_m
    expected = _from_pose(scene.frame_pose, scene.mark_m[0], scene.mark_m[1])
    expected_m = math.hypot(expected[0] - was[0], expected[1] - was[1])
    seen_m = math.hypot(seen[0] - was[0], seen[1] - was[1])
    if max(expected_m, seen_m) > SHIFT_SDS * _sighting_sd_m(depth_m):
        scene.unseen_shifts = scene.unseen_shifts + 1 if seen_m < expected_m / 2 else 0
        scene.mark_m[0], scene.mark_m[1], was[0], was[1] = x_m, y_m, seen[0], seen[1]


@kernel
def _correct_position(scene: Record, ray: Floats, depth_m: float) -> bool:
    """False for a circle that is not the target."""
    offset = _rotated(scene.camera, ray[0] * depth_m, ray[1] * depth_m, depth_m)
    surprise_m2 = 0.0
    for i in range(3):
        surprise_m2 += (scene.camera[i, 3] + offset[i] - scene.target_m[i]) ** 2
    if scene.sightings > 0 and surprise_m2 > (GATE_M + GATE_PER_M * depth_m) ** 2:
        scene.outliers += 1
        if scene.outliers < MOVED_AFTER_FRAMES:
            return False
        forget_target(scene)
    noise = _sighting_sd_m(depth_m) ** 2
    prior = scene.target_variance + REST_DRIFT_M2
    gain = prior / (prior + noise) if scene.sightings > 0 else 1.0
    for i in range(3):
        scene.target_m[i] += gain * (scene.camera[i, 3] + offset[i] - scene.target_m[i])
    scene.target_variance = gain * noise
    scene.sightings += 1
    scene.outliers = 0
    return True


@kernel
def _correct_facing(scene: Record, normal: Floats, sd_rad: float) -> None:
    x, y, _ = _rotated(scene.camera, normal[0], normal[1], normal[2])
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
