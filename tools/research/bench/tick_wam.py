"""CPU per whole WAM tick in the running daemon, against python-can exchanging the same frames."""

import functools
import subprocess
import sys
from collections.abc import Iterator

from ....config.errors import Refusal
from ....config.load import load_rig, to_toml
from ...sim.launch import patient, simulated
from .daemon_run import DaemonRun, run_daemon
from .figure import Figure

# Suffix of the figure's name: the delay in ms. The predictor's work grows with it.
DELAYS_MS = {"": 0, "-100ms": 100}
KERNEL_FRAMES = "devices.joints.link.interface=unix"
PEER = "python-can alone"


def measure() -> Iterator[Figure]:
    peer_us, floor_us, *barrett_us = bare_exchanges_us()
    for suffix, delay_ms in DELAYS_MS.items():
        run = tracking_run(delay_ms)
        note = f"the same frames from compiled code: {floor_us:.0f} us{run.caveat}"
        details = {key: run.status[key] for key in ("tick_cpu_us", "read_to_write_us", "grants")}
        yield Figure(
            f"tick-wam{suffix}", run.tick_cpu_us, peer_us, PEER, "us", note, details | {"floor_us": floor_us}
        )
    yield Figure(
        "tick-wam-libbarrett",
        tracking_run(0).tick_cpu_us,
        barrett_us[0] if barrett_us else None,
        "libbarrett's cycle",
        "us",
        "positions and torques, with no control" if barrett_us else "see drivers/libbarrett/README.md",
    )


@functools.cache
def tracking_run(delay_ms: float) -> DaemonRun:
    return run_daemon("wam", [KERNEL_FRAMES, "mechanism.carrier=sway", f"loop.inject_delay_ms={delay_ms}"])


@functools.cache
def bare_exchanges_us() -> list[float]:
    """By python-can, by compiled code, and by libbarrett if it is installed."""
    # In a process of its own, because it takes real-time priority as the loop does.
    with simulated(patient(load_rig("wam", [KERNEL_FRAMES]))) as simulator:
        command = [sys.executable, "-Pm", f"{__package__}.bare_can"]
        done = subprocess.run(command, input=to_toml(simulator.rig), capture_output=True, text=True)
    if done.returncode:
        raise Refusal(f"python-can could not be measured: {done.stderr.strip()}")
    return [*map(float, done.stdout.split())]
