"""Keeps what the controllers learned across restarts."""

import hashlib
import io
import itertools
import json
import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import structlog
from numpy.typing import NDArray

from ..config.rig import Rig
from ..rt_loop.controller import Arrays, prefixed, under
from ..rt_loop.faults import Cause
from ..rt_loop.tick import TICK, Mode, Part
from .disk import read_archive, replace_file

if TYPE_CHECKING:
    from ..rt_loop.pilot import Pilot

FORMAT, TAUGHT_FORMAT = 2, 1
# A learner must work this long, since the start or since it last fell back, before it is believed.
TRUSTED_AFTER_S = 10.0
MAX_LESSON_INTERVAL_S = 1.0
SAVE_EVERY_S = 30.0
CLOSE_TIMEOUT_S = 10.0
MAX_ABOUT_CHARACTERS = 500
_ABOUT = "about"
_TAUGHT = "dock/"
# Weights describe these. They do not depend on ports, limits, poses or live settings.
_MODELLED = {
    "name": True,
    "simulated": True,
    "loop": {"rate_hz", "inject_delay_ms"},
    "mechanism": {"head_axes", "dh_a_m", "dh_d_m", "dh_alpha_deg", "base_rpy_deg", "inertia_kg_m2"}
    | {"mass_kg", "centre_of_mass_m", "payload_kg", "payload_centre_m"},
    "chassis": {"wheel_radius_m", "half_track_m"},
}
# Since format 2, also whatever turns a command into torque or a count into an angle, and the IMU's place.
_MEANT: dict[str, Any] = {
    "mechanism": {"dh_theta_deg", "link_inertia_kg_m2", "base_position_m", "torque_limit_nm"}
}
_MOTORS = {"ids", "torque_constant_nm_a", "direction", "gear_ratio", "gear_ratios", "counts_per_turn", "name"}
_MOTORS |= {"options", "right_channel", "right", "left"}
_MEANT |= {"devices": {"joints": _MOTORS, "wheels": _MOTORS, "imu": {"position_m", "rpy_deg"}}}

_log = structlog.get_logger()


def fingerprint(rig: Rig, version: int = FORMAT) -> str:
    motors = [dict(section)["driver"] for section in (rig.devices.joints, rig.devices.wheels) if section]
    facts = [rig.model_dump(include=_MODELLED), motors, rig.link_delays_s()]
    facts += [rig.model_dump(include=_MEANT, mode="json")] * (version > 1)
    if rig.mechanism and rig.takes_speeds:
        facts += [rig.mechanism.servo_lags_s, rig.mechanism.speed_limit_rad_s, rig.mechanism.ready_rad]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def weights_path(rig: Rig, state_directory: Path, version: int = FORMAT) -> Path:
    """Each model has its own file, so an experiment leaves the usual weights alone."""
    return state_directory / "weights" / f"{rig.name}-{fingerprint(rig, version)}.npz"


def load_weights(pilot: "Pilot", state_directory: Path) -> str:
    """Starts `pilot` from what was saved if that is fit for it, and says what happened."""
    shelves = _shelves(pilot.rig, state_directory, pilot.learned())
    return " ".join(shelf.load_all(pilot) for shelf, _ in shelves) or "This rig learns nothing."


def write_weights(rig: Rig, state_directory: Path, arrays: Arrays) -> None:
    """Saves some of `Pilot.learned()` and keeps the rest. Waits for the disk, and may raise OSError."""
    for shelf, some in _shelves(rig, state_directory, arrays):
        shelf.write(some)


class WeightSaver:
    """Watches the learners' health and saves, on its own thread, only the weights of healthy ones."""

    def __init__(self, rig: Rig, state_directory: Path) -> None:
        self._rig, self._directory = rig, state_directory
        self._healthy_s = dict.fromkeys(Part, 0.0)
        self._last_lesson_s = dict.fromkeys(Part, -math.inf)
        self._last_mse = np.zeros((1, len(Part)))
        self._unsaved_s = 0.0
        self._failing = dict.fromkeys(Part, False)
        self._just_failed: set[Part] = set()
        self._after_failure: Arrays = {}
        self._pending: Arrays = {}
        self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="weights", daemon=True)
        self._thread.start()

    @property
    def due(self) -> bool:
        """Whether to call `save` now."""
        return self._unsaved_s >= SAVE_EVERY_S or bool(self._just_failed)

    def observe(self, records: bytes) -> None:
        """Takes whole `TICK` records."""
        ticks = np.frombuffer(records, TICK)
        mse = np.concatenate([self._last_mse, ticks["learner_mse"]])
        self._last_mse = mse[-1:]
        # Only a learner at work moves its score, and not on every tick.
        lessons = (ticks["mode"] == Mode.RUN) & (mse[1:] != mse[:-1])
        learned_s = [self._time_learning_s(part, ticks["time_s"][lessons[:, part]].tolist()) for part in Part]
        self._unsaved_s += max(learned_s)
        # What was learned on the way to a fault, as from a jammed wheel, may be wrong.
        faulted = bool((ticks["fault"] > Cause.ESTOP_CUT).any())
        for part in Part:
            failing = faulted or bool(ticks["fallback"][:, part].any())
            if failing and not self._failing[part]:
                self._just_failed.add(part)
            self._failing[part] = failing
            self._healthy_s[part] = 0.0 if failing else self._healthy_s[part] + learned_s[part]

    def save(self, learned: Mapping[str, NDArray[Any]]) -> None:
        """`learned` is `Pilot.learned()` as it was after the ticks observed so far. Returns at once."""
        arrays = {name: np.array(array) for name, array in learned.items()}
        self._after_failure |= {name: a for name, a in arrays.items() if _part_of(name) in self._just_failed}
        self._unsaved_s, self._just_failed = 0.0, set()
        with self._changed:
            self._pending |= {name: array for name, array in arrays.items() if self._is_fit(name, array)}
            self._changed.notify()

    def _time_learning_s(self, part: Part, lessons_s: list[float]) -> float:
        times_s = [self._last_lesson_s[part], *lessons_s]
        self._last_lesson_s[part] = times_s[-1]
        return sum(b - a for a, b in itertools.pairwise(times_s) if 0 < b - a <= MAX_LESSON_INTERVAL_S)

    def _is_fit(self, name: str, array: NDArray[Any]) -> bool:
        # A learner that failed forgets. Another law's good health later says nothing for its weights.
        relearned = name not in self._after_failure or not np.array_equal(array, self._after_failure[name])
        trusted = self._healthy_s[_part_of(name)] >= TRUSTED_AFTER_S and relearned
        return bool((array.any() if _TAUGHT in name else trusted) and np.isfinite(array).all())

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending or self._closing)
                arrays, self._pending = self._pending, {}
            if not arrays:
                return
            try:
                write_weights(self._rig, self._directory, arrays)
            except OSError as error:
                _log.warning("the weights could not be saved", reason=str(error))


@dataclass(frozen=True)
class _Shelf:
    """One file of arrays."""

    noun: str
    path: Path
    fingerprint: str
    version: int
    earlier: "_Shelf | None" = None
    """Where the last format kept the same. That file is only ever read."""

    def load_all(self, pilot: "Pilot") -> str:
        """The earlier file first: it may hold a learner that has not been saved since."""
        if not (self.earlier and self.earlier.path.exists()):
            return self.load(pilot)
        outcome = self.earlier.load(pilot)
        return self.load(pilot) if self.path.exists() else outcome

    def load(self, pilot: "Pilot") -> str:
        try:
            try:
                # A learner that never earned a save keeps its prior.
                untrained = {name: array.copy() for name, array in pilot.learned().items()}
                saved = self._read()
                pilot.adopt(untrained | (_from_format_1(saved, untrained) if self.version == 1 else saved))
            except ValueError as reason:
                return (
                    f"Starting without {self.noun}: {reason}. The file is set aside as {self._set_aside()}."
                )
        except FileNotFoundError:
            return f"Starting without {self.noun}: nothing is saved yet for this rig."
        except OSError as error:
            return f"Starting without {self.noun}: {self.path}: {error.strerror}."
        return f"Loaded {self.noun} from {self.path}."

    def write(self, arrays: Arrays) -> None:
        kept: Arrays = {}
        try:
            kept = self._read()
        except FileNotFoundError:
            pass
        except ValueError:
            self._set_aside()
        about = json.dumps({"format": self.version, "fingerprint": self.fingerprint})
        members: dict[str, Any] = kept | arrays | {_ABOUT: np.array(about)}
        archive = io.BytesIO()
        np.savez(archive, **members)
        replace_file(self.path, archive.getvalue())

    def _read(self) -> Arrays:
        with self.path.open("rb") as file:
            arrays = read_archive(file)
        about = json.loads(str(arrays.pop(_ABOUT, "null"))[:MAX_ABOUT_CHARACTERS])
        if not isinstance(about, dict) or any(array.dtype.kind != "f" for array in arrays.values()):
            raise ValueError("it is not a file that gazed saved")
        if about.get("format") != self.version:
            raise ValueError(f"its format is {about.get('format')!r}, and this gazed reads {self.version}")
        if about.get("fingerprint") != self.fingerprint:
            raise ValueError("it belongs to another rig or model")
        return arrays

    def _set_aside(self) -> Path:
        names = (self.path.with_name(f"{self.path.name}.rejected-{n}") for n in itertools.count(1))
        return self.path.rename(next(name for name in names if not name.exists()))


def _shelves(rig: Rig, state_directory: Path, arrays: Arrays) -> list[tuple[_Shelf, Arrays]]:
    """What an operator taught has its own file: it outlives the weights, and any change of model."""
    weights = None
    for version in range(1, FORMAT + 1):
        path = weights_path(rig, state_directory, version)
        weights = _Shelf("learned weights", path, fingerprint(rig, version), version, weights)
    assert weights
    goal = _Shelf(
        "a taught docking goal", weights.path.with_name(f"{rig.name}-dock.npz"), rig.name, TAUGHT_FORMAT
    )
    taught = {name: array for name, array in arrays.items() if _TAUGHT in name}
    learned = {name: array for name, array in arrays.items() if name not in taught}
    return [(shelf, some) for shelf, some in ((weights, learned), (goal, taught)) if some]


def _from_format_1(saved: Arrays, untrained: Arrays) -> Arrays:
    """Imported on demand, so that a rig loads only its own kernels."""
    gaze, wheels = "gaze/predictive", "drive/wheels"
    arrays = {name: array for name, array in saved.items() if not name.startswith(f"{gaze}/")}
    if len(arrays) < len(saved):
        from ..rt_loop.laws.gaze.format_1 import from_format_1

        arrays |= prefixed(gaze, from_format_1(under(gaze, saved), under(gaze, untrained)))
    if wheels in saved and wheels in untrained and saved[wheels].shape != untrained[wheels].shape:
        from ..rt_loop.laws.wheel.weights import from_format_1

        arrays[wheels] = from_format_1(saved[wheels])
    return arrays


def _part_of(name: str) -> Part:
    return Part[name.partition("/")[0].upper()]
