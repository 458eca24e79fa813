"""The one registry of wheel laws: gazed's own, other packages', and those that an experiment adds.

A law's code is imported only when it is loaded, so that checking a rig file stays quick.
"""

import pkgutil
from collections.abc import Callable
from importlib import metadata
from typing import Any

from .errors import InputError

ENTRY_POINT_GROUP = "gazed.wheel_laws"
BUILT_IN = {
    "inverse-optimal": "inverse_optimal:InverseOptimalLaw",
    "rhonn": "rhonn:RhonnLaw",
    "pi": "pi:PiLaw",
    "pi-ff": "pi:PiFfLaw",
}
Maker = Callable[[Any], Any]
"""Builds a `WheelLaw` on a situation."""

_registered: dict[str, Maker] = {}


def register_wheel_law(name: str, make: Maker) -> None:
    """Lets `drive.law` name a law in this process, with no package to install."""
    if name.lower() in BUILT_IN:
        raise InputError(f"{name!r} is one of gazed's own wheel laws. Choose another name.")
    _registered[name.lower()] = make


def wheel_law_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *_registered, *_installed()]))


def load_wheel_law(name: str) -> Maker:
    """No package can take the name of a built-in law."""
    if name in BUILT_IN:
        return pkgutil.resolve_name(f"gazed.rt_loop.laws.wheel.{BUILT_IN[name]}")
    if name in _registered:
        return _registered[name]
    if not (entry_point := _installed().get(name)):
        raise InputError(
            f"drive.law: the wheel law {name!r} is not installed. Install the package that has it."
        )
    try:
        return entry_point.load()
    except Exception as error:
        raise InputError(
            f"drive.law: {entry_point.value} could not be loaded: {error!r}. Reinstall its package."
        ) from error


def _installed() -> dict[str, metadata.EntryPoint]:
    return {point.name.lower(): point for point in metadata.entry_points(group=ENTRY_POINT_GROUP)}
