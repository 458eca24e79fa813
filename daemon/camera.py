"""Keeps a camera process running, and judges it from outside, since camera libraries hang."""

import os
import select
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from typing import Any

import structlog

from ..config.rig import Rig

FIRST_FRAME_TIMEOUT_S = 30.0
FIRST_BACK_OFF_S, MAX_BACK_OFF_S = 0.25, 8.0
HEALTHY_AFTER_S = 10.0
EXIT_GRACE_S = 1.0
POLL_S = 0.05
RATE_WINDOW_S = 2.0

log = structlog.get_logger()


class CameraSupervisor:
    """Sightings go straight from the process to `loop_end`, which outlives every restart."""

    def __init__(self, rig: Rig, listener: socket.socket | None = None) -> None:
        """The process answers requests on `listener`."""
        assert rig.devices.camera is not None
        self._rig, self._hung_after_s = rig, rig.devices.camera.restart_after_s
        self.loop_end, self._camera_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._listener, self._closing = listener, threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        self._frames_s: deque[float] = deque(maxlen=1024)
        self._state, self._note, self._restarts = "starting", "", 0
        self._pid: int | None = None

    def start(self) -> None:
        self._thread.start()

    def status(self) -> dict[str, Any]:
        since_s = time.monotonic() - RATE_WINDOW_S
        rate_hz = sum(time_s > since_s for time_s in self._frames_s.copy()) / RATE_WINDOW_S
        return {
            "state": self._state,
            "pid": self._pid,
            "restarts": self._restarts,
            "rate_hz": rate_hz,
            "note": self._note,
        }

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        self.loop_end.close()
        self._camera_end.close()

    def _supervise(self) -> None:
        back_off_s = FIRST_BACK_OFF_S
        while True:
            started_s = time.monotonic()
            try:
                reason = self._run_once()
            except OSError as error:
                reason = f"the camera process cannot start: {error}."
            if self._closing.is_set():
                return
            if reason != self._note:
                log.warning("camera lost", reason=reason)
            self._state, self._note, self._pid = "restarting", reason, None
            if self._frames_s and self._frames_s[-1] - started_s > HEALTHY_AFTER_S:
                back_off_s = FIRST_BACK_OFF_S
            if self._closing.wait(back_off_s):
                return
            back_off_s = min(2 * back_off_s, MAX_BACK_OFF_S)
            self._restarts += 1

    def _run_once(self) -> str:
        """Returns why the process ended."""
        reading, writing = os.pipe()
        with open(reading, "rb", buffering=0) as reports:
            fds = (self._camera_end.fileno(), writing, *([self._listener.fileno()] if self._listener else []))
            command = [
                sys.executable,
                "-P",
                "-m",
                f"{__package__}.camera_process",
                *map(str, (os.getpid(), *fds)),
            ]
            try:
                # Camera libraries print on stdout, which `--json` needs. Ctrl-C is for the daemon.
                process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, pass_fds=fds, process_group=0
                )
            finally:
                os.close(writing)
            self._pid = process.pid
            try:
                assert process.stdin is not None
                with process.stdin:
                    process.stdin.write(self._rig.model_dump_json().encode())
                reason = self._watch(reports)
            finally:
                _end(process)
        return reason or f"the camera process ended with status {process.returncode}. Read the daemon's log."

    def _watch(self, reports: Any) -> str:
        deadline_s = time.monotonic() + FIRST_FRAME_TIMEOUT_S
        while not self._closing.is_set():
            if not select.select([reports], [], [], POLL_S)[0]:
                if time.monotonic() > deadline_s:
                    return "the camera hung. If that goes on, unplug it and plug it in again."
                continue
            lines: bytes = reports.read(4096)
            if not lines or lines.strip():
                return lines.strip().decode(errors="replace")
            if self._state != "streaming":
                log.info("camera streaming", pid=self._pid)
            self._state, self._note = "streaming", ""
            self._frames_s.extend([time.monotonic()] * len(lines))
            deadline_s = time.monotonic() + self._hung_after_s
        return ""


def _end(process: subprocess.Popen[bytes]) -> None:
    """Asks first: a Kinect that is not closed may need replugging."""
    for stop in (process.terminate, process.kill):
        stop()
        try:
            process.wait(EXIT_GRACE_S)
            return
        except subprocess.TimeoutExpired:
            continue
