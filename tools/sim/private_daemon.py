"""A daemon for a demo or a benchmark, which shares no socket and no state with the user's."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...config.load import to_toml
from ...config.rig import Rig
from ...daemon.client import Client, signal_stop
from .launch import GAZED

EXIT_WITHIN_S = 30.0


@dataclass(frozen=True)
class PrivateDaemon:
    client: Client
    process: subprocess.Popen[bytes]
    log_file: Path

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")


@contextlib.contextmanager
def private_daemon(
    rig: Rig, folder: Path, duration_s: float, *options: str, **variables: str
) -> Iterator[PrivateDaemon]:
    """Yields before the daemon has started. `duration_s` stops it even if this process is killed.

    For simulated rigs only: a robot that has not parked at the end is cut.
    """
    rig_file, socket, log_file = folder / "rig.toml", folder / "control.sock", folder / "daemon.log"
    rig_file.write_text(to_toml(rig), encoding="utf-8")
    command = [*GAZED, "run", rig_file, "--arm", f"--duration={duration_s}", *options]
    environment = os.environ | variables | {"GAZED_SOCKET": str(socket), "GAZED_STATE_DIR": str(folder)}
    environment.pop("NOTIFY_SOCKET", None)
    with log_file.open("wb") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        with Client(socket) as client:
            yield PrivateDaemon(client, process, log_file)
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_WITHIN_S)
        # After an emergency stop the loop would outlive its daemon, and hold for an operator who never comes.
        signal_stop(socket, cut=True)
        process.kill()
        process.wait()
