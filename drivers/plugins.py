"""Finds drivers that other packages provide, by entry point."""

from importlib import metadata

from pydantic import ValidationError

from ..config.base import Section
from ..config.devices.plugin import ENTRY_POINT_GROUP, IDEAL, PluginSection
from ..config.errors import InputError
from ..config.explain import nearest
from ..rt_loop.device import Device
from .context import DriverContext
from .ideal import build_ideal
from .slip import with_slip


def build_plugin(section: PluginSection, context: DriverContext) -> Device:
    if section.name == IDEAL:
        return build_ideal(section, context)
    place = f"devices.{context.role}"
    driver = _load(section.name, place)
    options: type[Section] = getattr(driver, "Options", Section)
    try:
        options.model_validate(section.options)
    except ValidationError as error:
        detail = error.errors()[0]
        key = ".".join(map(str, detail["loc"]))
        reason = f"{detail['msg'].removeprefix('Input ')}."
        if detail["type"] == "extra_forbidden":
            valid = options.model_fields
            reason = "unknown key." + (
                nearest(key, valid) or f" Valid keys here: {', '.join(valid) or 'none'}."
            )
        raise InputError(f"{place}.options.{key}: {reason}") from None
    return with_slip(driver, context)(section, context)  # pyright: ignore[reportCallIssue]


def _load(name: str, place: str) -> type[Device]:
    installed = metadata.entry_points(group=ENTRY_POINT_GROUP)
    found = {point.value: point for point in installed.select(name=name)}
    if not found:
        raise InputError(
            f"{place}: no installed package provides the driver {name!r}. "
            f"Install it in the same environment as gazed.{nearest(name, installed.names)}"
        )
    if len(found) > 1:
        raise InputError(f"{place}: {' and '.join(found)} both claim the driver {name!r}. Uninstall one.")
    ((target, point),) = found.items()
    try:
        driver = point.load()
    except Exception as error:
        raise InputError(f"{place}: {target} cannot be loaded: {error!r}. Reinstall its package.") from error
    if not (isinstance(driver, type) and issubclass(driver, Device)):
        raise InputError(f"{place}: {target} is not a subclass of gazed.rt_loop.device.Device.")
    return driver
