"""Works out which files and commands install the service for a rig."""

import re
import shlex
import stat
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template

from ..config.base import CanLink
from ..config.errors import InputError, Refusal
from ..config.rig import Rig
from ..daemon.disk import replace_file
from .names import RIG_DIRECTORY, TEMPLATE, unit_name

SYSUSERS = Path("/etc/sysusers.d/gazed.conf")
UDEV_RULES = Path("/etc/udev/rules.d/70-gazed.rules")
COMPILER = TEMPLATE.with_name("gazed-compile@.service")
SYSCTL = Path("/etc/sysctl.d/70-gazed.conf")
NETWORKS = Path("/etc/systemd/network")
_INTERFACE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}")
# systemd accepts none of these in a program's path, however they are escaped.
_UNQUOTABLE = re.compile(r"""[\x00-\x1f\x7f"'\\$\ud800-\udfff]""")
_PRIVATE_TO_THE_UNIT = (Path("/tmp"), Path("/var/tmp"))


@dataclass(frozen=True)
class Plan:
    files: dict[Path, str]
    commands: list[list[str]]
    """For the running system. None of them starts the daemon."""


def rig_path(rig: Rig) -> Path:
    return RIG_DIRECTORY / f"{rig.name}.toml"


def ros_unit(start: Path) -> str:
    return _filled("gazed-ros2.service", start=_quoted(str(start)))


def plan(rig: Rig, rig_text: str, python: str, installed: list[str], has_rt_groups: bool = False) -> Plan:
    """`installed` are the units that are there already, and `has_rt_groups` is of the kernel."""
    unit = unit_name(rig.name)
    files = {
        rig_path(rig): rig_text,
        TEMPLATE: _filled("gazed@.service", python=_quoted(python)),
        COMPILER: _filled(COMPILER.name, python=_quoted(python)),
        SYSUSERS: _filled("sysusers.conf"),
        UDEV_RULES: _filled("devices.rules"),
    }
    buses = [link for link in rig.devices.links().values() if isinstance(link, CanLink)]
    interfaces = {link.interface for link in buses}
    needs_ip = "socketcand" in interfaces or "://" in str(getattr(rig.devices.camera, "source", ""))
    drop_ins = ["socketcan.conf"] * ("socketcan" in interfaces) + ["ip.conf"] * needs_ip
    # Always written, so that it takes back what an earlier install of this rig allowed.
    files[TEMPLATE.with_name(f"{unit}.d") / "links.conf"] = "".join(map(_filled, drop_ins))
    commands = [
        ["systemd-sysusers", str(SYSUSERS)],
        ["udevadm", "control", "--reload"],
        ["udevadm", "trigger", "--settle", *(f"--subsystem-match={s}" for s in ("usb", "usb-serial", "net"))],
        ["systemctl", "daemon-reload"],
    ]
    for link in buses:
        if link.interface == "socketcan":
            files |= _network_files(link)
    if "socketcan" in interfaces:
        commands.append(["systemctl", "reload-or-restart", "systemd-networkd.service"])
    if has_rt_groups:
        files[SYSCTL] = _filled("sysctl.conf")
        commands.append(["sysctl", "--load", str(SYSCTL)])
    commands.append(["systemctl", "start", f"gazed-compile@{rig.name}.service"])
    # There is one control socket, so one rig starts at boot.
    commands += [["systemctl", "disable", other] for other in installed if other != unit]
    return Plan(files, [*commands, ["systemctl", "enable", unit]])


def under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def write_files(planned: Plan, root: Path) -> None:
    for path, text in planned.files.items():
        target = under(root, path)
        try:
            replace_file(target, text.encode())
        except OSError as error:
            raise Refusal(f"{target}: {error.strerror}. Run this with sudo, or try --dry-run.") from None


def run_commands(planned: Plan) -> None:
    for command in planned.commands:
        try:
            subprocess.run(command, check=True, stdout=sys.stderr)
        except (OSError, subprocess.CalledProcessError):
            raise Refusal(f"`{shlex.join(command)}` failed. Mend that, then install again.") from None


def unreachable(places: list[Path]) -> str | None:
    """Why the service's user could not run the code in these places."""
    for place in places:
        for step in (place, *place.parents, *place.resolve().parents):
            if step in _PRIVATE_TO_THE_UNIT or not step.stat().st_mode & stat.S_IXOTH:
                return (
                    f"The service's user cannot reach {place} through {step}. "
                    "Install gazed in a place such as /opt/gazed, and run that copy."
                )
    return None


def _network_files(link: CanLink) -> dict[Path, str]:
    if not _INTERFACE_NAME.fullmatch(link.channel):
        raise InputError(f"{link.channel!r} cannot name a network interface. Give a channel such as can0.")
    templates = ("vcan.netdev", "vcan.network") if link.is_virtual else ("can.network", "can.rules")
    files = {}
    for name in templates:
        folder = UDEV_RULES.parent if name.endswith(".rules") else NETWORKS
        text = _filled(name, channel=link.channel, bitrate=str(link.bitrate_bit_s))
        files[folder / f"70-gazed-{link.channel}{Path(name).suffix}"] = text
    return files


def _quoted(program: str) -> str:
    if _UNQUOTABLE.search(program):
        raise InputError(
            f"systemd cannot run {program!r}. Install gazed under a path without quotes, \\ or $."
        )
    return '"' + program.replace("%", "%%") + '"'


def _filled(name: str, **values: str) -> str:
    return Template(Path(__file__).with_name(name).read_text(encoding="utf-8")).substitute(values)
