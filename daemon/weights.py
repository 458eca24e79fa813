"""Keeps what the controllers learned across restarts."""

import hashlib
import io
import itertools
import json
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import structlog
from numpy.typing import NDArray

from ..config.rig import Rig
from ..rt_loop.controller import Arrays
from ..rt_loop.tick import TICK, Mode, Part
from .disk import MAX_ARCHIVE_BYTES, read_archive, replace_file

if TYPE_CHECKING:
    from ..rt_loop.pilot import Pilot

FORMAT = 1
# A learner must work this long, since the start or since it last fell back, before it is believed.
TRUSTED_AFTER_S = 10.0
SAVE_EVERY_S = 30.0
CLOSE_TIMEOUT_S = 10.0
_ABOUT = "about"
# What an operator taught is kept however the learners fare.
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

_log = structlog.get_logger()


def fingerprint(rig: Rig) -> str:
    motors = [dict(section)["driver"] for section in (rig.devices.joints, rig.devices.wheels) if section]
    facts = [rig.model_dump(include=_MODELLED), motors, rig.link_delays_s()]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def weights_path(rig: Rig, state_directory: Path) -> Path:
    """Each model has its own file, so a simulation or an experiment leaves the robot's weights alone."""
    return state_directory / "weights" / f"{rig.name}-{fingerprint(rig)}.npz"


def load_weights(pilot: "Pilot", state_directory: Path) -> str:
    """Starts `pilot` from its saved weights if they are fit for it, and says what happened."""
    path = weights_path(pilot.rig, state_directory)
    try:
        try:
            # A learner that never earned a save keeps its prior.
            pilot.adopt({name: a.copy() for name, a in pilot.learned().items()} | _read(path, pilot.rig))
        except ValueError as reason:
            return f"Starting untrained: the saved weights are set aside as {_set_aside(path)}: {reason}."
    except FileNotFoundError:
        return "Starting untrained: no weights are saved for this rig and model."
    except OSError as error:
        return f"Starting untrained: {path}: {error.strerror}."
    return f"Loaded the weights in {path}."


class WeightSaver:
    """Watches the learners' health and saves, on its own thread, only the weights of healthy ones."""

    def __init__(self, rig: Rig, state_directory: Path) -> None:
        self._rig, self._path = rig, weights_path(rig, state_directory)
        self._healthy_s = dict.fromkeys(Part, 0.0)
        self._last_mse = np.zeros((1, len(Part)))
        self._unsaved_s = 0.0
        self._pending: Arrays = {}
        self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="weights", daemon=True)
        self._thread.start()

    @property
    def due(self) -> bool:
        return self._unsaved_s >= SAVE_EVERY_S

    def observe(self, records: bytes) -> None:
        """Takes whole `TICK` records."""
        ticks = np.frombuffer(records, TICK)
        mse = np.concatenate([self._last_mse, ticks["learner_mse"]])
        self._last_mse = mse[-1:]
        # Only a learner at work moves its score.
        learning = (ticks["mode"] == Mode.RUN) & (mse[1:] != mse[:-1])
        learned_s = learning.sum(axis=0) * self._rig.loop.period_s
        fell_back = ticks["fallback"].any(axis=0)
        for part in Part:
            self._healthy_s[part] = 0.0 if fell_back[part] else self._healthy_s[part] + learned_s[part]
        self._unsaved_s += learned_s.max()

    def save(self, learned: Mapping[str, NDArray[Any]]) -> None:
        """`learned` is `Pilot.learned()` as it was after the ticks observed so far. Returns at once."""
        self._unsaved_s = 0.0
        trusted = tuple(f"{p.name.lower()}/" for p in Part if self._healthy_s[p] >= TRUSTED_AFTER_S)
        fit = {
            name: np.array(a) for name, a in learned.items() if name.startswith(trusted) or _TAUGHT in name
        }
        if all(np.isfinite(array).all() for array in fit.values()):
            with self._changed:
                self._pending |= fit
                self._changed.notify()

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
                self._write(arrays)
            except OSError as error:
                _log.warning("the weights could not be saved", file=str(self._path), reason=error.strerror)

    def _write(self, arrays: Arrays) -> None:
        kept: Arrays = {}
        try:
            kept = _read(self._path, self._rig)
        except FileNotFoundError:
            pass
        except ValueError:
            _set_aside(self._path)
        about = json.dumps({"format": FORMAT, "fingerprint": fingerprint(self._rig)})
        members: dict[str, Any] = kept | arrays | {_ABOUT: np.array(about)}
        archive = io.BytesIO()
        np.savez(archive, **members)
        replace_file(self._path, archive.getvalue())


def _read(path: Path, rig: Rig) -> Arrays:
    with path.open("rb") as file:
        arrays = read_archive(io.BytesIO(file.read(MAX_ARCHIVE_BYTES)))
    about = json.loads(str(arrays.pop(_ABOUT, "null"))[:1000])
    if not isinstance(about, dict) or any(array.dtype.kind != "f" for array in arrays.values()):
        raise ValueError("it is not a file of weights")
    if about.get("format") != FORMAT:
        raise ValueError(f"its format is {about.get('format')!r}, and this gazed reads {FORMAT}")
    if about.get("fingerprint") != fingerprint(rig):
        raise ValueError("they belong to another rig or model")
    return arrays


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.rejected-{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))
