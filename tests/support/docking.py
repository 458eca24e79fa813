"""A cheap stand-in for rover and camera: lagging wheels, drifting odometry and noisy features."""

import math
from collections import deque

import numpy as np

from gazed.config.devices.camera import STRIP_SPAN
from gazed.config.load import load_rig
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.dock.docking import Docking
from gazed.rt_loop.dock.ending import Ending, Stage
from gazed.rt_loop.tick import TICK

PERIOD_S = 0.01
HALF_VIEW = 0.55


class FeatureRover:
    """The target is at the origin, on a wall that a heading of 0 faces. `pose` is the truth."""

    def __init__(self, range_m, phi_deg, alpha_deg=0.0, settings=(), seed=1000, above_m=0.15):
        self.rig = load_rig("rover", settings)
        self.ticks = new_record(TICK)
        self.docking = Docking(self.rig, self.ticks)
        self.random = np.random.default_rng(seed)
        phi, alpha = math.radians(phi_deg), math.radians(alpha_deg)
        self.pose = [-range_m * math.cos(phi), -range_m * math.sin(phi), phi - alpha]
        self.above_m = above_m
        self.bias_rad = math.radians(self.random.normal(0, 0.3))
        self.latency_s = self.random.uniform(0.06, 0.1)
        self.veer_rad_m, self.turn_scale = self.random.uniform(-0.02, 0.02), self.random.uniform(0.98, 1.02)
        self.hidden = self.dead = self.depthless = self.round = self.beached = False
        self.posts, self.is_goal, self.pan_rad = [], True, 0.0
        self.time_s, self.speed, self.turn = 1.0, 0.0, 0.0
        self.reversed_m = self.travelled_m = self.turned_rad = 0.0
        self.stages, self.left_view, self.phase = [], False, None
        self._frames, self._tick, self._count = deque(), self.ticks[0], 0
        self._odometry = self.ticks["odometry"][0]
        self.wait(0.8)

    @property
    def ending(self):
        return Ending(self._tick["dock_ending"])

    @property
    def stage(self):
        return Stage(self._tick["dock_stage"])

    def miss(self, goal=(-0.8, 0.0, 0.0)):
        """Metres and degrees."""
        return math.dist(self.pose[:2], goal[:2]), abs(
            math.degrees(math.remainder(self.pose[2] - goal[2], math.tau))
        )

    def wait(self, duration_s):
        for _ in range(round(duration_s / PERIOD_S)):
            self.tick()

    def dock(self, until=lambda: False):
        self.docking.start()
        return self.carry_on(until)

    def carry_on(self, until=lambda: False):
        self.tick()
        while self.stage != Stage.IDLE and not until():
            self.tick()
        if self.stage == Stage.IDLE:
            self.wait(1.0)
        return self.ending

    def tick(self):
        self.time_s += PERIOD_S
        self._count += 1
        wanted_speed, wanted_turn = self.docking.twist.tolist()
        self.speed += min(max(0.3 * (wanted_speed - self.speed), -0.015), 0.015)
        self.turn += 0.3 * (wanted_turn - self.turn)
        moved, turned = self.speed * PERIOD_S, self.turn * PERIOD_S
        _advance(self._odometry, moved, turned)
        if not self.beached:
            _advance(self.pose, moved, turned * self.turn_scale + moved * self.veer_rad_m)
        self.reversed_m += max(-moved, 0)
        self.travelled_m += abs(moved)
        self.turned_rad += abs(turned)
        if self._count % 10 in (0, 3, 7) and not self.dead and self.random.random() > 0.05:
            self._frames.append((self.time_s + self.latency_s, self._features()))
        if self._frames and self._frames[0][0] <= self.time_s:
            arrived_s, features = self._frames.popleft()
            for name, value in (features | {"captured_s": arrived_s - 0.08}).items():
                self._tick[f"sighting_{name}"] = value
        self._tick["time_s"] = self._tick["captured_s"] = self.time_s
        self.docking.observe(self.is_goal)
        self.phase = self.docking.step()
        if self.stages[-1:] != [self.stage]:
            self.stages.append(self.stage)

    def _seen(self, x_m, y_m):
        x, y, heading = self.pose
        dx, dy = x_m - x - 0.1 * math.cos(heading), y_m - y - 0.1 * math.sin(heading)
        cos, sin = math.cos(heading + self.pan_rad), math.sin(heading + self.pan_rad)
        return sin * dx - cos * dy, cos * dx + sin * dy

    def _features(self):
        nearest_m = np.zeros(32)
        for post in self.posts:
            right_m, z = self._seen(*post)
            if z > 0.5 and abs(right_m / z) < STRIP_SPAN:
                nearest_m[int(16 * (1 + right_m / z / STRIP_SPAN))] = z
        right_m, z = self._seen(0, 0)
        in_view = z > 0.1 and abs(right_m) / z < HALF_VIEW
        self.left_view |= not in_view and self.stage in (Stage.REVERSE, Stage.APPROACH, Stage.ALIGN)
        if self.hidden or not in_view:
            return {"found": 0, "nearest_m": nearest_m}
        noise = self.random.normal(size=4).tolist()
        sd_rad = math.radians(0.5 + 0.7 * z * z)
        slant = self.pose[2] + self.pan_rad + self.bias_rad + sd_rad * noise[3]
        return {
            "found": 1,
            "nearest_m": nearest_m,
            "ray": (right_m / z + noise[0] / 1050, -self.above_m / z + noise[1] / 1050),
            "depth_m": 0 if self.depthless else z + (0.001 + 0.0015 * z * z) * noise[2],
            "normal": (0, 0, 0) if self.round else (-math.sin(slant), 0, -math.cos(slant)),
            "normal_sd_rad": sd_rad,
        }


def _advance(pose, moved_m, turned_rad):
    pose[0] += moved_m * math.cos(pose[2] + turned_rad / 2)
    pose[1] += moved_m * math.sin(pose[2] + turned_rad / 2)
    pose[2] += turned_rad
