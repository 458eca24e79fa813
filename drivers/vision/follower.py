"""Follows one thing through pictures, and tells it from a look-alike by how each has been moving."""

from typing import Protocol

import numpy as np

from ...rt_loop.compiler import Floats
from ..camera.frame import Image
from .box import Box
from .scene import SceneFlow, warped

TRAIL_S, COURSE_S = 0.7, 1.8
"""A course is fitted to so long a trail, and carried on for so long."""
REACH_SIZES, REACH_SIZES_PER_S2 = 1.5, 6.0
TOUCHING_SIZES, NEARER_SIZES = 1.1, 0.15


class Locator(Protocol):
    def candidates(self, image: Image, expected: Box | None, reach_sizes: float) -> list[Box]:
        """Whatever may be the target, the likeliest first. `reach_sizes` is how far it may have strayed."""
        ...

    def accept(self, image: Image, box: Box | None) -> None:
        """Says which candidate was taken."""
        ...


class Course:
    def __init__(self, time_s: float, box: Box) -> None:
        self.box, self.seen_s = box, time_s
        self._trail = np.array([[time_s, box.u, box.v]])
        """Times, and where in the newest picture the scene is that was then behind it."""

    def carry(self, warp: Floats) -> None:
        self._trail[:, 1:] = warped(warp, self._trail[:, 1:])

    def extend(self, time_s: float, box: Box) -> None:
        recent = self._trail[self._trail[:, 0] > min(time_s, self.seen_s + TRAIL_S / 2) - TRAIL_S]
        self._trail, self.box, self.seen_s = np.vstack([recent, (time_s, box.u, box.v)]), box, time_s

    def at(self, time_s: float) -> Box:
        mean = self._trail.mean(axis=0)
        ages_s = self._trail[:, 0] - mean[0]
        speed_px_s = ages_s @ self._trail[:, 1:] / (ages_s @ ages_s + 1e-4)
        u, v = (mean[1:] + speed_px_s * (min(time_s, self.seen_s + COURSE_S) - mean[0])).tolist()
        return Box.around(u, v, self.box.w, self.box.h)


class Follower:
    def __init__(self, locator: Locator) -> None:
        self._locator, self._flow = locator, SceneFlow()
        self._target: Course | None = None
        self._rival: Course | None = None
        self.warp: Floats | None = None
        """Of the scene, from the last picture to the newest."""

    def step(self, image: Image, time_s: float) -> Box | None:
        target, self.warp = self._target, self._flow.step(image, self._target and self._target.box)
        if self._rival and time_s > self._rival.seen_s + COURSE_S:
            self._rival = None
        for course in (target, self._rival):
            if course and self.warp is not None:
                course.carry(self.warp)
        if target:
            expected, unseen_s = target.at(time_s), time_s - target.seen_s
            boxes = self._locator.candidates(image, expected, REACH_SIZES + REACH_SIZES_PER_S2 * unseen_s**2)
            box = self._assign(target, expected, sorted(boxes, key=expected.sizes_from), time_s)
        else:
            box = next(iter(self._locator.candidates(image, None, REACH_SIZES)), None)
            self._target = box and Course(time_s, box)
        self._locator.accept(image, box)
        return box

    def _assign(self, target: Course, expected: Box, boxes: list[Box], time_s: float) -> Box | None:
        other = self._rival and self._rival.at(time_s)
        ours = [b for b in boxes if not other or expected.sizes_from(b) + NEARER_SIZES < other.sizes_from(b)]
        box = ours[0] if ours else None
        if other and expected.sizes_from(other) < TOUCHING_SIZES:
            # While one hides the other, a sighting would bend both courses.
            return box
        if box:
            target.extend(time_s, box)
        if rest := [each for each in boxes if each is not box]:
            nearest = min(rest, key=(other or expected).sizes_from)
            if self._rival and other and other.sizes_from(nearest) < REACH_SIZES:
                self._rival.extend(time_s, nearest)
            else:
                self._rival = Course(time_s, nearest)
        return box
