"""The arguments of every command that runs or simulates a rig."""

import argparse
from pathlib import Path

from ...config.base import MAX_DELAY_MS
from ...config.load import change, load_rig
from ...config.rig import Rig
from ...config.wheel_laws import wheel_law_names
from ..sim.rigs import Setting
from .common import bounded

MAX_SEED = 2**32 - 1
MAX_DURATION_S = 1e8


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """Those of `run`, to which `start` passes them on."""
    parser.add_argument("--sim", action="store_true", help="drive emulators, not the rig's devices")
    parser.add_argument("--arm", action="store_true", help="arm as soon as the devices are ready")
    parser.add_argument(
        "--duration",
        type=bounded(float, 0, MAX_DURATION_S),
        metavar="S",
        help="park and exit after S seconds",
    )
    parser.add_argument("--record", type=Path, metavar="FILE", help="record to this file")
    add_law_arguments(parser)
    add_setting_arguments(parser)


def add_setting_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scenario", metavar="S", help="the simulated plant and task")
    parser.add_argument(
        "--seed",
        type=bounded(int, 0, MAX_SEED),
        default=0,
        metavar="N",
        help="draws the plant and its motion",
    )
    body = parser.add_mutually_exclusive_group()
    body.add_argument(
        "--still", dest="is_still", action="store_true", help="the body under a pan-tilt stands still"
    )
    body.add_argument("--motion", type=Path, metavar="CSV", help="recorded body rates, for a pan-tilt")
    parser.add_argument("--plant", metavar="MODULE:NAME", help="your own physics behind the emulators")
    follow = parser.add_argument_group("with --scenario follow")
    follow.add_argument("--target", type=str.lower, choices=("marker", "ball", "box"), help="default marker")
    follow.add_argument("--target-path", type=Path, metavar="CSV", help="its time,x,y,z in the world")
    follow.add_argument(
        "--camera-latency-ms",
        type=bounded(float, 0, 2000),
        metavar="D",
        help="not told to gazed (default 100)",
    )


def add_law_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--law", metavar="L", help="the control law")
    parser.add_argument(
        "--delay-ms", type=bounded(float, 0, MAX_DELAY_MS), metavar="D", help="feedback delay to inject"
    )


def setting_from(arguments: argparse.Namespace) -> Setting:
    return Setting(
        **{name: value for name, value in vars(arguments).items() if name in Setting.__annotations__}
    )


def rig_from(arguments: argparse.Namespace) -> Rig:
    """The rig with `--set`, `--law` and `--delay-ms` applied."""
    rig = load_rig(arguments.rig, arguments.set)
    changes: dict[str, object] = {}
    if arguments.law:
        changes[law_key(rig, arguments.law)] = arguments.law
    if arguments.delay_ms is not None:
        changes["loop.inject_delay_ms"] = arguments.delay_ms
    return change(rig, changes) if changes else rig


def law_key(rig: Rig, law: str) -> str:
    """The setting that `law` is a value of."""
    is_wheel_law = law.lower() in wheel_law_names()
    return "drive.law" if rig.chassis and (is_wheel_law or not rig.mechanism) else "gaze.law"
