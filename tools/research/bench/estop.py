"""How long `gazed estop` takes against an empty Python, and how soon the loop acts under a flood."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from ....daemon.client import Client
from ....rt_loop.faults import Cause
from ...sim.launch import GAZED
from .daemon_run import tracking_daemon
from .figure import Figure
from .wake_flood import RIG, environment_for, flooded, recorded

REPEATS = 15
_BETWEEN_S = 0.05


def measure() -> Iterator[Figure]:
    with tracking_daemon(RIG) as client:
        commands_ms, empty_ms, sent_s = [], [], []
        for _ in range(REPEATS):
            commands_ms.append(_time_ms(client, *GAZED, "estop"))
            empty_ms.append(_time_ms(client, sys.executable, "-c", "pass"))
        with flooded(client):
            for _ in range(REPEATS):
                client.reset()
                client.arm()
                time.sleep(_BETWEEN_S)
                sent_s.append(time.monotonic())
                client.estop()
        ticks, rate_hz = recorded(client, ["time_s", "written_s", "fault"]), client.status()["rate_hz"]
    stopped = ticks["fault"] == Cause.ESTOP
    reactions_s = [ticks["written_s"][stopped & (ticks["time_s"] > at_s)][0] - at_s for at_s in sent_s]
    worst_ticks = float(max(reactions_s) * rate_hz)
    note = f"under a flood, holding {worst_ticks:.1f} ticks after the call at worst"
    ours_ms, peer_ms = statistics.median(commands_ms), statistics.median(empty_ms)
    yield Figure(
        "estop", ours_ms, peer_ms, "python -c pass", "ms", note, {"worst_reaction_ticks": worst_ticks}
    )


def _time_ms(client: Client, *command: str) -> float:
    began_s = time.perf_counter()
    subprocess.run(command, env=environment_for(client.path), capture_output=True, check=True)
    return 1e3 * (time.perf_counter() - began_s)
