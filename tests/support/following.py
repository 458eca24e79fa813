"""Rendered pictures from a camera that keeps roughly on a walking target, and the truth about them."""

import cv2
import numpy as np

from gazed.drivers.camera.color import NAMED_HUES
from gazed.drivers.vision.box_tracker import BoxLocator
from gazed.drivers.vision.finders import BallLocator, MarkerLocator
from gazed.drivers.vision.follower import Follower
from gazed.rt_loop.goals import Look, Sight
from gazed.rt_loop.tick import Aim
from gazed.tools.sim.camera.head_camera import SIZES_RAD
from gazed.tools.sim.camera.stage import BALL_COLOR, MARKER, Stage

DISTANCE_M, RATE_HZ = 5.0, 30


def aim(run):
    return Aim(run.ticks["aim"][0])


def error_rad(run, camera):
    pose = camera.pose()
    x, y, z = (camera.target_m(np.array(run.now_s)) - pose[:, 3]) @ pose[:, :3]
    return np.arctan2(np.hypot(x, y), z)


def looking(pan_rad):
    cos, sin = np.cos(pan_rad), np.sin(pan_rad)
    return np.array([[sin, 0, cos, 0], [-cos, 0, sin, 0], [0, -1, 0, 0]], float)


class Walk:
    """The target passes straight ahead at `middle_s`."""

    def __init__(self, kind, seed, middle_s=1.0):
        self.kind, self.middle_s, self.random = kind, middle_s, np.random.default_rng(seed)
        self.stage = Stage(kind, seed, 525.0, SIZES_RAD[kind] * DISTANCE_M, 12.0)
        self.speed_m_s = self.random.choice([-1, 1]) * self.random.uniform(0.8, 1.6)

    def place(self, time_s, speed_share=1.0):
        across_m = speed_share * self.speed_m_s * (time_s - self.middle_s)
        return np.array([DISTANCE_M, across_m, 0.02 * np.sin(12 * time_s)])

    def frames(self, duration_s, in_view=None):
        """Times, pictures and true boxes."""
        for time_s in np.arange(0, duration_s, 1 / RATE_HZ):
            target_m = self.place(time_s)
            pose = looking(0.7 * np.arctan2(target_m[1], DISTANCE_M) + 0.01 * np.sin(7 * time_s))
            image = self.stage.render(pose, in_view(time_s) if in_view else [target_m])
            yield time_s, image, self.stage.box(pose, target_m)

    def follow(self, duration_s, in_view=None, weights=None):
        """For each frame, by how many pixels the follower is off; NaN where it says that it has no target."""
        follower, misses_px = None, []
        for time_s, image, truth in self.frames(duration_s, in_view):
            follower = follower or Follower(self._locator(image, truth, weights))
            box = follower.step(image, time_s)
            misses_px.append(np.hypot(box.u - truth.u, box.v - truth.v) if box else np.nan)
        return np.array(misses_px)

    def _locator(self, image, truth, weights):
        if self.kind == "box":
            return BoxLocator(image, truth, weights)
        return MarkerLocator(MARKER) if self.kind == "marker" else BallLocator(NAMED_HUES[BALL_COLOR])


def occlusion(kind, seed, weights=None):
    """The misses before, during and after a second in which the target is hidden."""
    walk = Walk(kind, seed)
    misses_px = walk.follow(1.7, lambda t: [] if 0.39 < t < 1.39 else [walk.place(t)], weights)
    return np.split(misses_px, [12, 42])


def crossing(kind, seed, weights=None):
    """The last miss, after the target's twin has passed before it, going the other way or standing."""
    walk = Walk(kind, seed)
    share = walk.random.uniform(-1, 0)

    def in_view(time_s):
        return [walk.place(time_s), walk.place(time_s, share) - (0.2, 0, 0)][: 1 + (time_s > 0)]

    return walk.follow(2.0, in_view, weights)[-1]


class Detector:
    """A user's own, at 10 Hz and 120 ms late, of someone who passes 5 m away at 1.4 m/s."""

    def __init__(self, run, kind, pursue, first_m=-1.0, noise_m=0.01):
        self.run, self.kind, self.pursue, self.noise_m = run, kind, pursue, noise_m
        self.start_m, self.random = np.array([DISTANCE_M, first_m, 1.0]), np.random.default_rng(0)
        pursue(Look(tuple(self.start_m.tolist())))
        run.run_for(0.6)
        self.since_s = run.now_s

    def target_m(self):
        return self.start_m + np.array([0, 1.4, 0]) * (self.run.now_s - self.since_s)

    def error_rad(self):
        return self.run.world.plant.sight_error_rad(self.target_m())

    def follow(self, duration_s):
        """The true error on every tick."""
        run, errors_rad, waiting = self.run, [], []
        for step in range(round(duration_s / 0.02)):
            if step % 5 == 0:
                waiting.append((step + 6, self._detection()))
            if waiting[0][0] == step:
                self.pursue(waiting.pop(0)[1])
            run.run_for(0.02, lambda: errors_rad.append(self.error_rad()))
        return np.array(errors_rad)

    def _detection(self):
        run, seen_m = self.run, self.target_m() + self.random.normal(0, self.noise_m, 3)
        if self.kind == "point":
            return Look(tuple(seen_m.tolist()), captured_s=run.now_s)
        x, y = run.world.plant.image_point(seen_m)
        return Sight(319.5 + 525 * x, 239.5 + 525 * y, run.now_s)


def moving_square(count, gone_from=None):
    """Small pictures. The square starts at 20, 40, is 30 pixels wide, and moves 2 to the right each time."""
    random = np.random.default_rng(0)
    backdrop = cv2.resize(random.integers(60, 140, (15, 20, 3), np.uint8), (160, 120))
    square = cv2.resize(random.integers(120, 256, (5, 5, 3), np.uint8), (30, 30))
    pictures = [backdrop.copy() for _ in range(count)]
    for index, picture in enumerate(pictures[:gone_from]):
        left_px = 20 + 2 * (index % 50)
        picture[40:70, left_px : left_px + 30] = square
    return pictures


def write_video(path, pictures):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), RATE_HZ, pictures[0].shape[1::-1])
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return path
