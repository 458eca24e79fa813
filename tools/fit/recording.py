"""Trains a rig's learners from untrained on a recording, and saves what they learned for the daemon."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ...config.errors import InputError, Refusal
from ...config.rig import Rig
from ...daemon.claims import Claims
from ...daemon.places import rig_directory, state_directory
from ...daemon.recording.reader import read_fields
from ...daemon.weights import weights_path, write_weights
from ...rt_loop.compiler import Floats, new_record
from ...rt_loop.controller import Arrays
from ...rt_loop.drive.controller import DriveController
from ...rt_loop.gaze.controller import GazeController
from ...rt_loop.laws.gaze.constants import HIDDEN
from ...rt_loop.pilot import Pilot
from ...rt_loop.tick import TICK, Part
from .gaze_refit import GazeRefit
from .lessons import GAZE_LAW, Lesson, gaze_lessons, wheel_lessons
from .outcome import FEWEST_TRAINING_ROWS, Fit, Outcome, rows_to_train
from .scores import score

LAWS_OWN = "online"
# Weights that explain less of the scored rows than this are no start for a robot.
LEAST_R2 = 0.5


@dataclass(frozen=True)
class Trained:
    rig: Rig
    outcomes: list[Outcome]
    learned: Arrays
    """Of the parts that learned well enough."""


def fit_recording(path: Path, holdout: float, methods: Sequence[str], sizes: Sequence[int] | None) -> Trained:
    rig, recorded = read_fields(path, TICK.names or ())
    if not len(recorded):
        raise InputError(f"{path} holds no ticks; record again")
    if rig.takes_speeds:
        raise InputError(
            f"{rig.name}'s joints take speeds, and `fit` trains models of torque. "
            "Such a head learns in a few seconds of tracking, and `gazed tune` measures its lag."
        )
    if sizes and not rig.mechanism:
        raise InputError(f"{rig.name}'s wheel model has no tanh units; leave out --hidden")
    pilot = Pilot(rig, new_record(TICK))
    teacher, outcomes = _Teacher(pilot, holdout), []
    gaze, drive = pilot.controllers.get(Part.GAZE), pilot.controllers.get(Part.DRIVE)
    if isinstance(gaze, GazeController) and (tracker := gaze.tracker):
        refit = GazeRefit(tracker)
        outcome = teacher.teach(
            "gaze",
            f"gaze/{GAZE_LAW}/",
            HIDDEN,
            lambda: gaze_lessons(tracker, pilot.ticks, recorded),
            refit.note,
        )
        if outcome:
            outcome.fits.extend(refit.fits(outcome, methods, sizes or [HIDDEN]))
            outcomes.append(outcome)
    if isinstance(drive, DriveController):
        outcome = teacher.teach(
            "wheels", "drive/wheels", 0, lambda: wheel_lessons(drive, pilot.ticks, recorded, rig.wheel_axes)
        )
        outcomes += [outcome] if outcome else []
    if not outcomes:
        raise InputError(
            f"{path} holds no motion to learn from; record the robot armed, with head or wheels moving"
        )
    return Trained(rig, outcomes, teacher.learned)


def save_weights(trained: Trained) -> Path:
    """Writes where the daemon reads. Weights that were there are kept beside them."""
    rig = trained.rig
    if not trained.learned:
        raise Refusal(f"R² is under {LEAST_R2}. Record longer and livelier motion.")
    directory = rig_directory(state_directory(), rig.name, rig.simulated)
    path = weights_path(rig, directory)
    with Claims() as claims:
        # A running daemon would save over them.
        claims.take_directory(directory)
        try:
            if path.exists():
                copies = (path.with_name(f"{path.name}.before-fit-{n}") for n in range(1, 2**31))
                shutil.copy2(path, next(copy for copy in copies if not copy.exists()))
            write_weights(rig, directory, trained.learned)
        except OSError as error:
            raise Refusal(f"Cannot write {path}: {error.strerror}. Set GAZED_STATE_DIR elsewhere.") from None
    return path


class _Teacher:
    def __init__(self, pilot: Pilot, holdout: float) -> None:
        self._pilot, self._holdout, self._untrained = pilot, holdout, pilot.checkpoint()
        self.learned: Arrays = {}

    def teach(
        self,
        name: str,
        prefix: str,
        hidden: int,
        lessons: Callable[[], Iterator[Lesson]],
        note: Callable[[], None] | None = None,
    ) -> Outcome | None:
        """Counts the lessons, learns the first of them, then predicts them all with the weights frozen."""
        pilot = self._pilot
        live = {key: array for key, array in pilot.learned().items() if key.startswith(prefix)}
        pilot.restore(self._untrained)
        rows = [lesson.row for lesson in lessons()]
        if len(rows) < FEWEST_TRAINING_ROWS:
            return None
        taught = rows_to_train(len(rows), self._holdout)
        pilot.restore(self._untrained)
        for _ in islice(lessons(), taught):
            pass
        learned = {key: array.copy() for key, array in live.items()}
        sound = self._would_be_adopted()

        def freeze() -> None:
            for key, array in live.items():
                # With no doubt left, a lesson moves neither the weights nor the estimates that rest on them.
                array[...] = 0.0 if key.endswith("covariance") else learned[key]

        pilot.restore(self._untrained)
        freeze()
        seen: list[Lesson] = []
        for lesson in lessons():
            seen.append(lesson)
            freeze()
            if note:
                note()
        measured: Floats = np.array([lesson.measured for lesson in seen])
        fit = Fit(LAWS_OWN, hidden, measured - np.array([lesson.error for lesson in seen]))
        training_rows = sum(lesson.row <= rows[taught - 1] or not self._holdout for lesson in seen)
        outcome = Outcome(name, measured, training_rows, [fit], fit)
        r2 = score(measured[outcome.scored], fit.predictions[outcome.scored])["r2"]
        if sound and r2 is not None and r2 >= LEAST_R2:
            self.learned |= learned
        return outcome

    def _would_be_adopted(self) -> bool:
        try:
            self._pilot.adopt({key: array.copy() for key, array in self._pilot.learned().items()})
        except ValueError:
            return False
        return True
