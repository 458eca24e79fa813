"""Makes a moving target's estimate the head's target, and checks the goals that feed it."""

import math

import numpy as np

from ...config.errors import Refusal
from ...config.rig import Rig
from ..body.mount import Mount
from ..compiler import Boxed, Floats, bind, kernel
from ..controller import Arrays
from ..goals import Look, Sight, Track
from ..kinematics.vectors import store, vector
from ..state import Box
from ..target.following import Following, Source, follow_target, new_following, next_sighting, start_following
from .target import Kind, Target

OLDEST_S, NEWEST_S = 2.0, 0.1
MARGIN_PICTURES = 0.5
"""A detector may put a half-hidden thing's centre this far outside the picture."""


@kernel
def pursue_target(
    followings: Box[Following], targets: Box[Target], mounts: Box[Mount], ticks: Boxed, time_s: float
) -> None:
    following, target = followings[0], targets[0]
    follow_target(following, mounts[0], ticks[0], time_s, target.kind == Kind.FIXED.value)
    if following.source != Source.NONE.value:
        store(target.position_m, vector(following.position_m))
        store(target.velocity_m_s, vector(following.velocity_m_s))
        target.is_coasting = following.is_coasting
        target.since_s, target.until_s = time_s, time_s if following.is_lost else math.inf


@kernel
def _queue_ray(followings: Box[Following], captured_s: float, x: float, y: float, range_m: float) -> None:
    sighting = next_sighting(followings[0])
    sighting.time_s, sighting.is_found, sighting.is_point = captured_s, True, False
    sighting.ray, sighting.range_m = complex(x, y), range_m


@kernel
def _queue_point(
    followings: Box[Following], captured_s: float, point_m: Floats, velocity_m_s: Floats
) -> None:
    sighting = next_sighting(followings[0])
    sighting.time_s, sighting.is_found, sighting.is_point = captured_s, True, True
    store(sighting.point_m, vector(point_m))
    store(sighting.velocity_m_s, vector(velocity_m_s))


class Pursuit:
    def __init__(self, rig: Rig, target: Box[Target], ticks: Boxed) -> None:
        self._rig, self._ticks, self._target = rig, ticks, target
        self.following = following = new_following(rig)
        self._start = bind(start_following, following)
        self._queue_ray, self._queue_point = bind(_queue_ray, following), bind(_queue_point, following)

    def is_new(self, goal: Look | Sight | Track) -> bool:
        """Checks the goal, and says whether it is about another target than the last."""
        if isinstance(goal, Track):
            if not self._rig.devices.camera:
                raise Refusal("This rig has no camera. Add [devices.camera], as docs/following.md shows.")
            return True
        assert goal.captured_s is not None
        if not -NEWEST_S <= (age_s := float(self._ticks["time_s"][0]) - goal.captured_s) <= OLDEST_S:
            raise Refusal(
                f"That sighting's age is {age_s:.3g} s, and must be 0 to {OLDEST_S:g} s. "
                "Give its capture time by this computer's clock."
            )
        width, height = self._rig.lens.size_px
        if (
            isinstance(goal, Sight)
            and max(abs(goal.u / width - 0.5), abs(goal.v / height - 0.5)) > 0.5 + MARGIN_PICTURES
        ):
            raise Refusal(
                f"That pixel is outside the picture of {width}×{height}. Set lens.size_px to yours."
            )
        return self.following[0].source != Source.CLIENT

    def take(self, goal: Look | Sight | Track) -> None:
        """After `is_new`, and after `stop` if it was."""
        following, now_s = self.following[0], float(self._ticks["time_s"][0])
        if following.source == Source.NONE:
            self._start(Source.CAMERA.value if isinstance(goal, Track) else Source.CLIENT.value)
            target = self._target[0]
            target.position_m[:], target.velocity_m_s[:] = following.estimate.position_m, 0.0
            target.until_s = math.inf
        if isinstance(goal, Sight):
            width, height = self._rig.lens.size_px
            focal_px = self._rig.lens.focal_px(width)
            x, y = (goal.u - (width - 1) / 2) / focal_px, (goal.v - (height - 1) / 2) / focal_px
            self._queue_ray(min(goal.captured_s, now_s + self._rig.loop.period_s), x, y, goal.range_m or 0.0)
        elif isinstance(goal, Look):
            self._queue_point(goal.captured_s, *np.array([goal.target_m, goal.velocity_m_s], float))

    def stop(self) -> None:
        following = self.following[0]
        following.source, following.calibration.sway_share = Source.NONE, 0.0
        following.drift.landmark.count, self._target[0].is_coasting = 0, False

    def arrays(self) -> Arrays:
        return {"following": self.following}
