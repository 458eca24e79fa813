"""Runs a recording's inputs through the controllers again, and compares the commands."""

import contextlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..config.errors import InputError, Refusal
from ..config.load import change, is_live
from ..config.rig import Rig
from ..daemon.recording.layout import Checkpoint, Faulted, Gap, Settings, Ticks, controllers_digest, ticks_run
from ..daemon.recording.reader import Recording
from ..rt_loop.compiler import new_record
from ..rt_loop.pilot import Pilot
from ..rt_loop.tick import INPUTS, SENT, TICK

# A tick record begins with its inputs, and what was sent follows them.
_INPUTS = slice(0, np.dtype(INPUTS).itemsize)
_SENT = slice(_INPUTS.stop, np.dtype(INPUTS + SENT).itemsize)


@dataclass
class Outcome:
    ticks: int = 0
    skipped_ticks: int = 0
    """Those between a gap and the next checkpoint."""
    gaps: int = 0
    max_abs_difference: float = 0.0
    first_difference_index: int | None = None
    cut: bool = False
    recorded_by: str = ""
    same_controllers: bool = True
    """Whether the loop's source is the one that made the recording."""


def replay(path: Path, changes: Mapping[str, Any] | None = None) -> Outcome:
    """`changes` hold throughout, also over what was set during the recording."""
    recording, changes = Recording(path), changes or {}
    _changed(recording.rig, changes)
    versions = (f"{name} {recording.about.get(name, '?'):.40}" for name in ("gazed", "numba", "machine"))
    outcome = Outcome(recorded_by=", ".join(versions))
    outcome.same_controllers = recording.about.get("controllers") == controllers_digest()
    run: _Run | None = None
    for item in recording:
        if isinstance(item, np.ndarray):
            if run and run.leads_to(item):
                _compare(run.commands(item), item, outcome)
            else:
                run = None
                outcome.skipped_ticks += len(item)
        elif isinstance(item, Gap):
            run = None
            outcome.gaps += 1
        elif isinstance(item, Checkpoint):
            run = run or _Run(item, changes, f"{path} ({outcome.recorded_by})")
        elif run and isinstance(item, Settings):
            run.pilot.configure(_changed(item.rig, changes))
        elif run and not isinstance(item, Faulted | Settings):
            # Under changed settings a goal may be out of reach, and the robot would have refused it too.
            with contextlib.suppress(Refusal):
                run.pilot.pursue(item)
    if not outcome.ticks:
        raise InputError(f"{path}: it holds no tick that follows a checkpoint. Record for longer.")
    outcome.cut = recording.is_cut
    return outcome


class _Run:
    """The controllers, from one checkpoint to the next gap."""

    def __init__(self, checkpoint: Checkpoint, changes: Mapping[str, Any], origin: str) -> None:
        recorded = Pilot(checkpoint.rig, new_record(TICK))
        if _sizes(recorded) != {name: len(data) for name, data in checkpoint.arrays.items()}:
            raise InputError(
                f"{origin}: it was made by other controllers, whose state this gazed cannot take up. "
                "Replay it with the gazed that made it. `report`, `export` and `fit` read it as it is."
            )
        fixed = {key: value for key, value in changes.items() if not is_live(checkpoint.rig, key)}
        self.pilot = pilot = _rebuilt(recorded, change(checkpoint.rig, fixed)) if fixed else recorded
        for (name, array), usual in zip(pilot.arrays().items(), recorded.checkpoint().values(), strict=True):
            saved = np.frombuffer(checkpoint.arrays[name], array.dtype).reshape(array.shape)
            _restore_unless_changed(array, usual, saved)
        if (wanted := _changed(checkpoint.rig, changes)) != pilot.rig:
            pilot.configure(wanted)

    def leads_to(self, ticks: Ticks) -> bool:
        return ticks_run(ticks)[0] == ticks_run(self.pilot.ticks)[0] + 1

    def commands(self, ticks: Ticks) -> NDArray[np.float64]:
        pilot, rows = self.pilot, ticks.view(np.uint8).reshape(len(ticks), -1)
        record = np.frombuffer(pilot.ticks.data, np.uint8)
        command, alarm = pilot.ticks["command"][0], pilot.ticks["alarm"][0]
        commands = np.empty_like(ticks["command"])
        for i, row in enumerate(rows):
            record[_INPUTS] = row[_INPUTS]
            # The loop, too, goes on after an exception; its fault is in the recording.
            with contextlib.suppress(Exception):
                pilot.control()
            record[_SENT] = row[_SENT]
            with contextlib.suppress(Exception):
                pilot.learn()
            commands[i] = command
            alarm.fill(0)
        pilot.ticks["missed_ticks"] = ticks["missed_ticks"][-1]
        return commands


def _changed(rig: Rig, changes: Mapping[str, Any]) -> Rig:
    # A rig that has run is not judged again.
    return change(rig, changes) if changes else rig


def _sizes(pilot: Pilot) -> dict[str, int]:
    return {name: array.nbytes for name, array in pilot.arrays().items()}


def _rebuilt(recorded: Pilot, rig: Rig) -> Pilot:
    pilot = Pilot(rig, new_record(TICK))
    if _sizes(pilot) != _sizes(recorded):
        raise InputError("--set changes the size of the controllers' state. Try it with `gazed eval`.")
    return pilot


def _restore_unless_changed(array: NDArray[Any], usual: NDArray[Any], saved: NDArray[Any]) -> None:
    """Where `array` starts unlike `usual`, it holds a value derived from a changed setting, which stays."""
    for name in array.dtype.names or ():
        _restore_unless_changed(array[name], usual[name], saved[name])
    if not array.dtype.names:
        np.copyto(array, saved, where=_same(array, usual))


def _same(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    return (first == second) | ((first != first) & (second != second))


def _compare(commands: NDArray[np.float64], ticks: Ticks, outcome: Outcome) -> None:
    outcome.ticks += len(ticks)
    differs = ~_same(commands, ticks["command"])
    if differs.any():
        differences = np.abs(commands[differs] - ticks["command"][differs])
        largest = float(np.nan_to_num(differences, nan=sys.float_info.max).max())
        outcome.max_abs_difference = max(outcome.max_abs_difference, largest)
        if outcome.first_difference_index is None:
            outcome.first_difference_index = int(ticks["index"][differs.any(axis=1).argmax()])
