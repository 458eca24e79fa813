"""Where the service lives. Imports nothing heavy, so that `gazed start` and `gazed stop` can ask."""

from pathlib import Path

TEMPLATE = Path("/etc/systemd/system/gazed@.service")
RIG_DIRECTORY = Path("/etc/gazed")


def unit_name(rig_name: str) -> str:
    return f"gazed@{rig_name}.service"


def systemd_is_running() -> bool:
    return Path("/run/systemd/system").is_dir()


def installed_units() -> list[str]:
    """The units that `gazed service install` has set up, if systemd runs this machine."""
    if not (systemd_is_running() and TEMPLATE.exists()):
        return []
    return sorted(unit_name(path.stem) for path in RIG_DIRECTORY.glob("*.toml"))
