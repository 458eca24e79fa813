"""Measures the real daemon while it tracks on a simulated rig, with a socket and state of its own."""

import contextlib
import itertools
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....config.errors import NoDaemon, Refusal
from ....config.load import load_rig
from ....daemon.client import Client
from ....daemon.status import Status
from ...sim.launch import patient
from ...sim.private_daemon import PrivateDaemon, private_daemon

MEASURED_S = 10.0
# Enough to compile every kernel on a slow machine.
_TRACKING_WITHIN_S = 300.0
_POLL_S = 0.25
_LOG_TAIL_CHARACTERS = 1000


@dataclass(frozen=True)
class DaemonRun:
    status: Status
    """At the end. Its quantiles cover every tick since the start."""
    tick_cpu_us: float
    """While tracking: the median of each second's mean, since a shared host has slow spells."""
    spinning_share: float
    """Of one core: all the loop's CPU time outside its ticks, so the calls to sleep count too."""

    @property
    def caveat(self) -> str:
        return "" if self.status["grants"]["priority"] else "; without real-time priority"


@contextlib.contextmanager
def tracking_daemon(rig: str, settings: Sequence[str] = ()) -> Iterator[Client]:
    """Yields once the head tracks."""
    # A stall should show in the figures, not end the measurement.
    tolerant = patient(load_rig(rig, settings))
    with (
        tempfile.TemporaryDirectory(prefix="gazed-bench-") as folder,
        private_daemon(tolerant, Path(folder), _TRACKING_WITHIN_S + MEASURED_S, "--sim") as daemon,
    ):
        try:
            _await_tracking(daemon)
            yield daemon.client
        except NoDaemon:
            tail = daemon.log()[-_LOG_TAIL_CHARACTERS:]
            raise Refusal(f"the daemon for {rig} ended before it could be measured:\n{tail}") from None


def run_daemon(rig: str, settings: Sequence[str] = ()) -> DaemonRun:
    with tracking_daemon(rig, settings) as client:
        return _measure(client)


def _measure(client: Client) -> DaemonRun:
    seen = [client.status()]
    first_s, first_cpu_s = time.monotonic(), _cpu_s(seen[0]["loop_pid"])
    for _ in range(round(MEASURED_S)):
        time.sleep(1.0)
        seen.append(_sound(client.status()))
    first, last = seen[0], seen[-1]
    busy_share = (_cpu_s(last["loop_pid"]) - first_cpu_s) / (time.monotonic() - first_s)
    means_us = [_mean_cpu_us(a, b) for a, b in itertools.pairwise(seen) if b["ticks"] > a["ticks"]]
    spinning_share = busy_share - _mean_cpu_us(first, last) / 1e6 * last["rate_hz"]
    return DaemonRun(last, statistics.median(means_us), spinning_share)


def _mean_cpu_us(before: Status, after: Status) -> float:
    before_us, after_us = (status["ticks"] * status["tick_cpu_us"]["mean"] for status in (before, after))
    return (after_us - before_us) / (after["ticks"] - before["ticks"])


def _await_tracking(daemon: PrivateDaemon) -> None:
    deadline_s = time.monotonic() + _TRACKING_WITHIN_S
    while daemon.process.poll() is None and time.monotonic() < deadline_s:
        time.sleep(_POLL_S)
        try:
            status = daemon.client.status()
        except (NoDaemon, Refusal):
            continue
        if _sound(status)["parts"]["gaze"]["phase"] == "tracking":
            return
    raise NoDaemon


def _sound(status: Status) -> Status:
    if status["faults"]:
        fault = status["faults"][0]
        raise Refusal(
            f"the simulated {status['rig']} stopped ({fault['detail']}). Measure on a quiet machine."
        )
    return status


def _cpu_s(pid: int) -> float:
    """Read from the process's CPU clock, whose id Linux derives from the pid."""
    return time.clock_gettime(~pid << 3 | time.CLOCK_PROCESS_CPUTIME_ID)
