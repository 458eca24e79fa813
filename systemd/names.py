"""Where the service lives. Imports nothing heavy, so that `gazed start` and `gazed stop` can ask."""

from pathlib import Path

TEMPLATE = Path("/etc/systemd/system/gazed@.service")
RIG_DIRECTORY = Path("/etc/gazed")


def unit_name(rig_name: str) -> str:
    return f"gazed@{rig_name}.service"


def installed_units() -> list[str]:
    """The units that `gazed service install` has set up, if systemd runs this machine."""
    if not (Path("/run/systemd/system").is_dir() and TEMPLATE.exists()):
        return []
    return sorted(unit_name(path.stem) for path in RIG_DIRECTORY.glob("*.toml"))
