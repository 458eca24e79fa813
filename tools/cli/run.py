"""`gazed run`: the daemon, in the foreground."""

import argparse
import contextlib
import dataclasses

from ...config.errors import InputError
from ...daemon.protocol import Document
from ...daemon.run import Options, run_daemon
from ..sim.launch import simulated
from ..sim.rigs import Setting
from ..urdf.write import to_urdf
from .common import add_rig_argument, show
from .packages import require
from .simulation import add_run_arguments, rig_from, setting_from


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_rig_argument(parser)
    add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    rig, simulator_fd = rig_from(arguments), None
    setting = setting_from(arguments)
    if not arguments.sim and setting != Setting():
        raise InputError(
            "--scenario, --seed and the like describe a simulation. Add --sim, or leave them out."
        )
    if rig.devices.camera:
        require("cv2")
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
