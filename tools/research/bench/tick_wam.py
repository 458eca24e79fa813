"""CPU per whole WAM tick in the running daemon, against python-can exchanging the same frames."""

import subprocess
import sys
from collections.abc import Iterator

from ....config.errors import Refusal
from ....config.load import load_rig, to_toml
from ...sim.launch import patient, simulated
from .daemon_run import run_daemon
from .figure import Figure

# Suffix of the figure's name: the delay in ms. The predictor's work grows with it.
DELAYS_MS = {"": 0, "-100ms": 100}
KERNEL_FRAMES = "devices.joints.link.interface=unix"


def measure() -> Iterator[Figure]:
    peer_us = _bare_exchange_us()
    for suffix, delay_ms in DELAYS_MS.items():
        run = run_daemon("wam", [KERNEL_FRAMES, "mechanism.carrier=sway", f"loop.inject_delay_ms={delay_ms}"])
        latency_us = run.status["read_to_write_us"]
        jitter_us = latency_us["p99"] - latency_us["p50"]
        note = f"read to write {latency_us['p50']:.0f} us, jitter {jitter_us:.0f} us{run.caveat}"
        details = {"read_to_write_us": latency_us, "jitter_us": jitter_us, "grants": run.status["grants"]}
        yield Figure(f"tick-wam{suffix}", run.tick_cpu_us, peer_us, "python-can alone", "us", note, details)


def _bare_exchange_us() -> float:
    # In a process of its own, because it takes real-time priority as the loop does.
    with simulated(patient(load_rig("wam", [KERNEL_FRAMES]))) as simulator:
        command = [sys.executable, "-Pm", f"{__package__}.bare_can"]
        done = subprocess.run(command, input=to_toml(simulator.rig), capture_output=True, text=True)
    if done.returncode:
        raise Refusal(f"python-can could not be measured: {done.stderr.strip()}")
    return float(done.stdout)
