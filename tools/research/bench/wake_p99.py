"""How late the running daemon wakes at 1 kHz, against `cyclictest` at the same priority on the same core."""

import re
import shutil
import subprocess
from collections.abc import Iterator

import numpy as np

from ....config.load import load_rig
from ....rt_loop.timing import QUANTILES
from .daemon_run import run_daemon
from .figure import Figure

RIG = "pantilt"
_HISTOGRAM_US = 20_000


def measure() -> Iterator[Figure]:
    run = run_daemon(RIG)
    status = run.status
    peer_us, problem = _cyclictest(
        load_rig(RIG).loop.priority, status["grants"]["cpu"], status["rate_hz"], status["ticks"]
    )
    note = f"spinning {run.spinning_share:.0%} of a core{run.caveat}{problem}"
    details = {"spinning_share": run.spinning_share} | {
        key: status[key] for key in ("wake_latency_us", "ticks", "missed_ticks", "grants")
    }
    yield Figure("wake-p99", status["wake_latency_us"]["p99"], peer_us, "cyclictest", "us", note, details)


def _cyclictest(priority: int, cpu: int | None, rate_hz: float, loops: int) -> tuple[float | None, str]:
    if not (program := shutil.which("cyclictest")):
        return None, "; install rt-tests for cyclictest"
    if cpu is None:
        return None, ", which cyclictest needs"
    options = {"priority": priority, "affinity": cpu, "interval": round(1e6 / rate_hz), "loops": loops}
    command = [program, "--quiet", "--mlockall", "--threads=1", f"--histogram={_HISTOGRAM_US}"]
    done = subprocess.run(
        command + [f"--{k}={v}" for k, v in options.items()], capture_output=True, text=True
    )
    if done.returncode:
        return None, f"; cyclictest failed: {' '.join(done.stderr.split())}"
    return p99_us(done.stdout, loops), ""


def p99_us(histogram: str, loops: int) -> float:
    """From lines of microseconds and counts. Wake-ups beyond the last line are counted in `loops` only."""
    counts = [int(count) for count in re.findall(r"^\d+\s+(\d+)", histogram, re.MULTILINE)]
    return float(np.cumsum(counts).searchsorted(QUANTILES["p99"] * loops))
