"""The first start after an install, which compiles, against the next one."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ....config.errors import NoDaemon, Refusal
from ....config.load import load_rig
from ....config.rig import Rig
from ...sim.launch import patient, simulated
from ...sim.private_daemon import private_daemon
from .figure import Figure

_READY_WITHIN_S = 900.0
_POLL_S = 0.05


def measure() -> Iterator[Figure]:
    # A robot needs no simulator, so that is running already.
    with simulated(patient(load_rig("wam"))) as simulator, tempfile.TemporaryDirectory() as cache:
        cold_s, warm_s = (_start_s(simulator.rig, cache) for _ in range(2))
    yield Figure(
        "cold-start", cold_s, warm_s, "a warm start", "s", "`gazed service install` compiles beforehand"
    )


def _start_s(rig: Rig, cache: str) -> float:
    started_s = time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="gazed-bench-") as folder,
        private_daemon(rig, Path(folder), _READY_WITHIN_S, NUMBA_CACHE_DIR=cache) as daemon,
    ):
        while daemon.process.poll() is None:
            time.sleep(_POLL_S)
            with contextlib.suppress(NoDaemon, Refusal):
                if daemon.client.status()["ticks"]:
                    return time.monotonic() - started_s
        raise Refusal(f"the daemon ended before it could be measured:\n{daemon.log()}")
