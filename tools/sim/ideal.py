"""gazed has no emulator for another package's device, so a simulation puts an ideal one in its place."""

import sys
from collections.abc import Sequence
from typing import Any

from ...config.devices.plugin import IDEAL, PluginSection
from ...config.devices.roboclaw import RoboclawSection
from ...config.load import change
from ...config.rig import Rig

WHEEL_COUNTS, WHEEL_BAUD = 2.0**16, 460_800


def plugins_of(rig: Rig) -> dict[str, str]:
    """By role, the drivers that have no emulator."""
    sections = rig.devices.present()
    return {role: s.name for role, s in sections if isinstance(s, PluginSection) and s.name != IDEAL}


def ideal_section(rig: Rig, role: str, resolution_rad: Sequence[float] = ()) -> dict[str, Any]:
    """With the delay of the rig's own device, and the mounting of its IMU."""
    section = getattr(rig.devices, role)
    kept = section.model_dump(include={"link_delay_ms", "stale_after_ms", "position_m", "rpy_deg", "command"})
    link = {"port": f"/dev/pts/ideal-{role}", "baud": WHEEL_BAUD}
    if role == "wheels":
        # A rover's physics lies behind the RoboClaw's emulator, whose driver needs this much patience.
        stale_ms = max(section.stale_after_ms, RoboclawSection.model_fields["stale_after_ms"].default)
        board = {"driver": "roboclaw", "counts_per_turn": WHEEL_COUNTS, "stale_after_ms": stale_ms}
        return kept | board | {"link": link}
    options: dict[str, Any] = {"replaces": getattr(section, "name", section.driver)}
    options |= {"resolution_rad": list(resolution_rad)} if resolution_rad else {}
    return kept | {"driver": "plugin", "name": IDEAL, "link": link, "options": options}


def with_ideal_drivers(rig: Rig, *, is_quiet: bool = False) -> Rig:
    """Says on stderr what it has replaced."""
    plugins = plugins_of(rig)
    for role, name in {} if is_quiet else plugins.items():
        ideal = "an ideal driver" + (" (an emulated RoboClaw with fine encoders)" if role == "wheels" else "")
        print(f"devices.{role}: {name} has no emulator, so {ideal} takes its place.", file=sys.stderr)
    return change(rig, {f"devices.{role}": ideal_section(rig, role) for role in plugins}) if plugins else rig
