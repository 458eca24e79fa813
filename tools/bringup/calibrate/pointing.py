"""The mount of a camera that gazed cannot see through: the operator types where a fixed mark appears."""

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import qmc

from ....config.rig import Rig
from ....rt_loop.compiler import Floats
from ..operator import numbers
from ..station import Station
from .estimate import Result, Undetermined, fit_views
from .geometry import MOUNT_PRIOR, corrected, into, last_links, mount_result, stated_mount
from .guide import Guide, inner_limits

VIEWS, LEAST_VIEWS = 10, 7
SPREAD_RAD, ROLL_RAD, HEAD_REACH_RAD = 0.3, 0.9, 1.2
IMAGE_SPAN = (0.25, 0.18)
SETTLE_S = 0.5
LARGEST_IMAGE_PX, FARTHEST_MARK_M = 20_000, 1e4
# Typing is good to this share of the image's width: a pixel and a half of 1920.
TYPING_SHARE = 0.0008
SURVEYED_M, ROUGHLY_SHARE = 0.002, 0.3
FOCAL_SHARE, FOCAL_PRIOR = 0.8, 0.7
SIZE_QUESTION = "How large is the camera's picture, in pixels?"
MARK_QUESTION = (
    "Where is the mark, measured from the body's origin in metres? Skip if roughly at gaze.target_m."
)
PIXEL_QUESTION = "Where is the mark in the picture, in pixels from its top left? Skip if it is hidden."


class Pointing:
    def __init__(self, station: Station, guide: Guide) -> None:
        """Asks what must be known before anything moves."""
        self._station, self._guide, rig = station, guide, station.rig
        station.operator.say(
            "For the camera's mount you need its live picture, and a small fixed mark to look at."
        )
        station.prompt_rehearsal("Any size will do, such as 1920 1080, and you may skip the mark's place.")
        self._size_px = station.ask(
            SIZE_QUESTION, numbers([16, 16], [LARGEST_IMAGE_PX] * 2), "width height, or skip"
        )
        if not self._size_px:
            raise Undetermined("Nobody read the camera's picture. Run it at a terminal, without --yes.")
        mark_m = station.ask(
            MARK_QUESTION, numbers([-FARTHEST_MARK_M] * 3, [FARTHEST_MARK_M] * 3), "x y z, or skip"
        )
        self._mark_m = np.array(mark_m or rig.gaze.target_m)
        self._mark_sd_m = SURVEYED_M if mark_m else ROUGHLY_SHARE * float(np.linalg.norm(self._mark_m))
        self._poses_rad, self._angles_rad, self._pixels = plan_views(rig, self._mark_m), [], []
        self.motion = (
            f"The camera looks towards the mark from {len(self._poses_rad)} poses. The head turns up to "
            f"{HEAD_REACH_RAD:g} rad from the ready pose, and any other joint {SPREAD_RAD:g} rad."
        )

    def measure(self) -> None:
        station = self._station
        for pose_rad in self._poses_rad:
            self._guide.move_to(pose_rad)
            station.run_for(SETTLE_S)
            angles_rad = station.ticks["position_rad"][0, station.rig.joint_axes]
            if station.rig.simulated:
                right_px, down_px = self._expected_px(angles_rad)
                station.prompt_rehearsal(f"The mark would be at {right_px:.0f} {down_px:.0f}.")
            if pixel := station.ask(PIXEL_QUESTION, numbers([0, 0], self._size_px), "right down, or skip"):
                self._pixels.append(pixel)
                self._angles_rad.append(angles_rad.copy())

    def _expected_px(self, angles_rad: Floats) -> Floats:
        rig, size_px = self._station.rig, np.array(self._size_px)
        assert rig.mechanism
        sight = into(stated_mount(rig), into(last_links(rig.mechanism, angles_rad[None])[0], self._mark_m))
        return (size_px - 1) / 2 + FOCAL_SHARE * size_px[0] * sight[:2] / sight[2]

    def solve(self) -> list[Result]:
        views = np.array(self._angles_rad), np.array(self._pixels)
        return [solve_pointing(self._station.rig, *views, self._size_px, self._mark_m, self._mark_sd_m)]


def plan_views(rig: Rig, mark_m: Floats) -> list[Floats]:
    """Poses that put the mark all over the picture, with the camera rolled and carried about if it can be."""
    mechanism, mount, poses = rig.mechanism, stated_mount(rig), []
    assert mechanism
    ready, (low, high) = np.array(mechanism.ready_rad), inner_limits(mechanism)
    aiming = slice(mechanism.head.start, mechanism.head.start + 2)
    spread_rad = np.where(np.arange(mechanism.joints) < aiming.start, SPREAD_RAD, ROLL_RAD)
    near = np.clip([ready - HEAD_REACH_RAD, ready + HEAD_REACH_RAD], low, high)[:, aiming]

    def miss(angles_rad: Floats, pose_rad: Floats, ray: Floats) -> Floats:
        pose_rad[aiming] = angles_rad.clip(*near)
        sight = into(mount, into(last_links(mechanism, pose_rad[None])[0], mark_m))
        return sight / np.linalg.norm(sight) - ray / np.linalg.norm(ray)

    for draw in 2 * qmc.LatinHypercube(mechanism.joints, rng=np.random.default_rng(0)).random(VIEWS) - 1:
        pose_rad, ray = (ready + spread_rad * draw).clip(low, high), np.append(draw[aiming] * IMAGE_SPAN, 1)
        found = least_squares(miss, near.mean(axis=0), args=(pose_rad, ray))
        if np.linalg.norm(miss(found.x, pose_rad, ray)) < min(IMAGE_SPAN):
            poses.append(pose_rad)
    if len(poses) < LEAST_VIEWS:
        raise Undetermined(
            "The head cannot look there. Put the mark in front of the camera in its ready pose."
        )
    return poses


def solve_pointing(
    rig: Rig, angles_rad: Floats, pixels: Floats, size_px: list[float], mark_m: Floats, mark_sd_m: float
) -> Result:
    """Fits the mount, the mark's place and the focal length. The camera's axis is the picture's middle."""
    assert rig.mechanism
    if len(pixels) < LEAST_VIEWS:
        raise Undetermined(
            f"The mark was seen {len(pixels)} times, and {LEAST_VIEWS} are needed. Say better where it is."
        )
    links, mount = last_links(rig.mechanism, angles_rad), stated_mount(rig)
    seen = (pixels - (np.array(size_px) - 1) / 2) / size_px[0]

    def residuals(x: Floats) -> Floats:
        sight = into(corrected(mount, x[:6]), into(links, mark_m + x[6:9]))
        return (FOCAL_SHARE * np.exp(x[9]) * sight[:, :2] / sight[:, 2:] - seen) / max(
            TYPING_SHARE, 0.5 / size_px[0]
        )

    remedy = (
        "Check the picture's size, that it is undistorted and not mirrored, and that the body stays still."
    )
    found = fit_views(residuals, np.array([*MOUNT_PRIOR, *[mark_sd_m] * 3, FOCAL_PRIOR]), remedy)
    return mount_result(rig, found.values[:3], found.sd[:3], "Measure where the mark is, 2 m or more away.")
