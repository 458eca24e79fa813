"""Tunes each part of a rig."""

from collections.abc import Callable, Mapping

from ....config.errors import InputError
from ....config.rig import Rig
from ....daemon.recording.layout import Ticks
from ....rt_loop.tick import Part
from ..calibrate.estimate import Result, Undetermined
from .head import tune_head
from .wheels import tune_wheels

TUNERS = {Part.GAZE: ("head", tune_head), Part.DRIVE: ("wheels", tune_wheels)}


def tune(rig: Rig, recorded: Rig, ticks: Mapping[Part, Ticks], say: Callable[[str], None]) -> list[Result]:
    """`recorded` is the rig file as it was when the ticks were taken."""
    results = []
    for part, tape in ticks.items():
        name, tuner = TUNERS[part]
        try:
            results.append(tuner(rig, recorded, tape, say))
        except Undetermined as refusal:
            results.append(Result(name, shortfall=str(refusal)))
        except InputError as error:
            results.append(Result(name, shortfall=f"No rig file may say what was found. {error}"))
    return results
