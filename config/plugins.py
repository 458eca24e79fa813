"""Lets a rig file name another package's driver as it would a built-in one."""

from collections.abc import Mapping
from importlib import metadata
from typing import Any, get_args

from .devices.plugin import ENTRY_POINT_GROUP
from .explain import sections_in
from .rig import Devices

_BUILT_IN = {
    name
    for role in Devices.model_fields.values()
    for section in sections_in(role.annotation)
    for name in get_args(section.model_fields["driver"].annotation)
}


def spell_out_plugins(document: Mapping[str, Any]) -> Mapping[str, Any]:
    """Turns `driver = "acme"` into `driver = "plugin"` and `name = "acme"`, if that driver is installed.

    Recordings keep the long form, so they can be read where the package is missing.
    """
    devices = document.get("devices")
    if not isinstance(devices, Mapping):
        return document
    return {**document, "devices": {role: _spelled_out(section) for role, section in devices.items()}}


def _spelled_out(section: Any) -> Any:
    name = section.get("driver") if isinstance(section, Mapping) else None
    if (
        isinstance(name, str)
        and name not in _BUILT_IN
        and metadata.entry_points(group=ENTRY_POINT_GROUP, name=name)
    ):
        return {**section, "driver": "plugin", "name": name}
    return section
