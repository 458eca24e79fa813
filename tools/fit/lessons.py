"""Feeds recorded ticks to the default laws' own learners, whichever law drove the robot at the time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...daemon.recording.layout import Ticks, ticks_run
from ...rt_loop.compiler import Floats
from ...rt_loop.drive.controller import DriveController
from ...rt_loop.gaze.tracker import Tracker
from ...rt_loop.laws.gaze.predictive import Predictive
from ...rt_loop.laws.wheel.situation import shown
from ...rt_loop.learning.ekf import SKIP
from ...rt_loop.tick import Mode, Part, Phase

GAZE_LAW, WHEEL_LAW = "predictive", "inverse-optimal"


class Lesson(NamedTuple):
    row: int  # of the ticks
    measured: Floats  # NaN for an output that was skipped
    error: Floats  # measured less predicted, before the update


def gaze_lessons(tracker: Tracker, tick: Ticks, recorded: Ticks) -> Iterator[Lesson]:
    """Each is the observer's error since the last, as a torque."""
    learner = tracker.laws.learners[GAZE_LAW]
    assert isinstance(learner, Predictive)
    training, effort = learner.training, tick["effort"][0]
    tracking = recorded["phase"][:, Part.GAZE] == Phase.TRACKING
    for row, starts in _play(tick, recorded, tracking):
        tracker.observe()
        effort[:] = recorded["effort"][row]
        if starts:
            learner.start()
        if tracking[row]:
            learner.control()
            # The recorded torques hold no wiggle or sweep of this learner's. The robot will make its own.
            learner.observer.responses["is_sweeping"] = False
            learner.steering.wiggle_rad_s[:] = 0.0
            if learner.learn():
                measured = np.where(training.variances != SKIP, training.effort_nm, np.nan)
                yield Lesson(row, measured, training.errors_nm.copy())


def wheel_lessons(
    controller: DriveController, tick: Ticks, recorded: Ticks, wheels: slice
) -> Iterator[Lesson]:
    """Each is the wheels' speeds over one sample."""
    law, situation = controller.laws[WHEEL_LAW], controller.situation.view(np.recarray)[0]
    reference = recorded["reference"][:, wheels]
    driving = (recorded["mode"][:, Part.DRIVE] == Mode.RUN) & reference.any(axis=1)
    engaged, last_reference = False, reference[0]
    for row, starts in _play(tick, recorded, driving):
        # With no goal the controller only takes in the sample.
        tick["mode"] = Mode.OFF
        controller.control()
        engaged &= not starts
        if driving[row] and situation.now_s == tick["time_s"][0]:
            if not engaged:
                law.engage()
                engaged, last_reference = True, reference[row]
            situation.reference[:] = reference[row]
            situation.slope[:] = (reference[row] - last_reference) / situation.period_s
            last_reference = reference[row]
            law.step()
            if situation.fresh:
                yield Lesson(
                    row, np.asarray(shown(situation))["speed_rad_s"].copy(), situation.surprise_rad_s.copy()
                )
        tick["effort"] = recorded["effort"][row]
        controller.learn()


def _play(tick: Ticks, recorded: Ticks, active: np.ndarray) -> Iterator[tuple[int, bool]]:
    """Loads each tick as `control` saw it, and says whether an unbroken active stretch starts there."""
    follows = np.append(False, active[:-1] & (np.diff(ticks_run(recorded)) == 1))
    effort, efforts = tick["effort"][0], recorded["effort"]
    for row, starts in enumerate((active & ~follows).tolist()):
        tick[0] = recorded[row]
        effort[:] = efforts[max(row - 1, 0)]
        yield row, starts
