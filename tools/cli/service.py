"""`gazed service install`."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from ...config.errors import Refusal
from ...config.load import load_rig, read_rig_text, to_toml
from ...rt_loop.realtime import kernel_has_rt_groups
from ...systemd import install, names
from .common import add_rig_argument, show

READABLE_BY_ALL = 0o022


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("action", choices=["install"])
    add_rig_argument(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the files and commands; change nothing")
    parser.add_argument("--root", metavar="DIR", type=Path, help="write the files under DIR; run no command")
    parser.add_argument("--force", action="store_true", help="replace an installed rig file that differs")


def run(arguments: argparse.Namespace) -> int:
    rig = load_rig(arguments.rig, arguments.set)
    text = to_toml(rig) if arguments.set else read_rig_text(arguments.rig)
    root: Path = arguments.root or Path("/")
    is_live = not arguments.dry_run and not arguments.root
    installed = [] if arguments.root else names.installed_units()
    planned = install.plan(
        rig, text, sys.executable, installed, not arguments.root and kernel_has_rt_groups()
    )
    obstacle = install.unreachable([Path(sys.executable), Path(install.__file__).parent])
    if is_live and not names.systemd_is_running():
        raise Refusal("systemd does not run this machine. Use `gazed start`, or --root to prepare an image.")
    if obstacle and is_live:
        raise Refusal(obstacle)
    if obstacle:
        print(obstacle, file=sys.stderr)
    commands = [shlex.join(command) for command in planned.commands]
    if arguments.dry_run:
        lines = [f"==> {install.under(root, path)} <==\n{content}" for path, content in planned.files.items()]
        lines += ["Nothing was changed. An install writes these files, then runs:", *commands]
    else:
        if not arguments.force:
            _protect(install.under(root, install.rig_path(rig)), text)
        os.umask(READABLE_BY_ALL)
        install.write_files(planned, root)
        lines = [f"Wrote {install.under(root, path)}" for path in planned.files]
        if is_live:
            print("Setting up, and compiling the controllers, which takes minutes.", file=sys.stderr)
            install.run_commands(planned)
            lines.append(f"{names.unit_name(rig.name)} starts at boot. Start it now with `sudo gazed start`.")
            lines.append("To operate it without sudo: `sudo usermod -aG gazed $USER`, then log in again.")
        else:
            lines += ["On that system, run:", *commands]
    files = {str(install.under(root, path)): content for path, content in planned.files.items()}
    show(
        arguments, {"unit": names.unit_name(rig.name), "files": files, "commands": commands}, "\n".join(lines)
    )
    return 0


def _protect(installed: Path, text: str) -> None:
    """The installed rig file may hold calibration that exists nowhere else."""
    if os.path.exists(installed) and read_rig_text(installed) != text:
        raise Refusal(f"{installed} exists and differs. Give that file as RIG to keep it, or add --force.")
