"""`gazed run`: the daemon, in the foreground."""

import argparse
import contextlib
import dataclasses
from pathlib import Path

from ...config.errors import InputError
from ...daemon.protocol import Document
from ...daemon.run import Options, run_daemon
from ..sim.launch import simulated
from ..sim.rigs import Setting
from ..urdf.write import to_urdf
from .common import add_rig_argument, bounded, show
from .simulation import add_law_arguments, add_setting_arguments, rig_from, setting_from

MAX_DURATION_S = 1e8


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_rig_argument(parser)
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


def run(arguments: argparse.Namespace) -> int:
    rig, simulator_fd = rig_from(arguments), None
    setting = setting_from(arguments)
    if not arguments.sim and setting != Setting():
        raise InputError(
            "--scenario, --seed and the like describe a simulation. Add --sim, or leave them out."
        )
    with contextlib.ExitStack() as stack:
        if arguments.sim:
            simulator = stack.enter_context(simulated(rig, **dataclasses.asdict(setting)))
            rig, simulator_fd = simulator.rig, simulator.keepalive_fd
        urdf = to_urdf(rig) if rig.mechanism else None
        options = Options(arguments.arm, arguments.duration, arguments.record, simulator_fd, urdf=urdf)
        outcome = run_daemon(rig, options)
    show(arguments, outcome.summary, _describe(outcome.summary))
    return outcome.exit_code


def _describe(summary: Document) -> str:
    lines = [f"{summary['ticks']} ticks at {summary['rate_hz']:g} Hz, {summary['missed_ticks']} missed"]
    for label, key in (("wake-up latency", "wake_latency_us"), ("CPU time a tick", "tick_cpu_us")):
        lines.append(f"{label}, µs: " + ", ".join(f"{name} {us:.0f}" for name, us in summary[key].items()))
    lines += [f"fault: {fault['cause']}: {fault['detail']}" for fault in summary["faults"]] or ["no fault"]
    return "\n".join(lines)
