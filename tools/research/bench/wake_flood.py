"""How late the loop wakes while it records, is watched and is flooded, against the same rig left alone."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ....daemon.client import Client
from ....daemon.places import short_address
from ....daemon.protocol import Document, encode
from ....daemon.recording.reader import read_columns
from ...sim.launch import GAZED
from .daemon_run import MEASURED_S, run_daemon, tracking_daemon
from .figure import Figure

RIG = "pantilt"
_REQUESTS_PER_WRITE = 100
_RECORDED_WITHIN_S = 1.5


def measure() -> Iterator[Figure]:
    idle = run_daemon(RIG, ["recording.enabled=false"])
    with tracking_daemon(RIG) as client:
        before = client.status()
        with _watched(client.path), flooded(client):
            from_s = time.monotonic()
            time.sleep(MEASURED_S)
            to_s, after = time.monotonic(), client.status()
        ticks = recorded(client, ["time_s", "wake_latency_s"])
    latencies_us = 1e6 * ticks["wake_latency_s"][(from_s < ticks["time_s"]) & (ticks["time_s"] < to_s)]
    missed = after["missed_ticks"] - before["missed_ticks"]
    note = f"{missed} ticks missed, {len(after['faults'])} faults{idle.caveat}"
    details = {"ticks": len(latencies_us), "missed_ticks": missed, "faults": after["faults"]}
    ours_us, idle_us = float(np.quantile(latencies_us, 0.99)), idle.status["wake_latency_us"]["p99"]
    yield Figure("wake-flood", ours_us, idle_us, "idle, not recording", "us", note, details)


def recorded(client: Client, names: list[str]) -> dict[str, np.ndarray]:
    """Fields of every tick so far, from the running daemon's recording."""
    time.sleep(_RECORDED_WITHIN_S)
    return read_columns(Path(client.status()["recording"]["file"]), names)[1]


def environment_for(control: Path) -> dict[str, str]:
    return os.environ | {"GAZED_SOCKET": str(control)}


@contextlib.contextmanager
def flooded(client: Client) -> Iterator[None]:
    """Three clients send goals, queries and junk as fast as the daemon takes them."""
    goal = {"command": "look", "target_m": client.status().get("target_m"), "expires_s": sys.float_info.max}
    requests: list[Document] = [goal, {"command": "status"}, {"command": "junk"}]
    with contextlib.ExitStack() as stack:
        for request in requests:
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            with short_address(client.path) as address:
                connection.connect(address)
            threads = [
                threading.Thread(target=_write, args=(connection, encode(request) * _REQUESTS_PER_WRITE)),
                threading.Thread(target=_read, args=(connection,)),
            ]
            for thread in threads:
                thread.start()
                stack.callback(thread.join)
            stack.callback(connection.shutdown, socket.SHUT_RDWR)
        yield


@contextlib.contextmanager
def _watched(control: Path) -> Iterator[None]:
    command = [*GAZED, "watch"]
    with subprocess.Popen(command, env=environment_for(control), stdout=subprocess.DEVNULL) as watch:
        try:
            yield
        finally:
            watch.terminate()


def _write(connection: socket.socket, lines: bytes) -> None:
    with contextlib.suppress(OSError):
        while True:
            connection.sendall(lines)


def _read(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while connection.recv(1 << 16):
            pass
