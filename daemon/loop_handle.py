"""The daemon's end of the loop process: starts it, talks to it without waiting, and ends it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

from .messages import HEARTBEAT, MAX_PACKET_BYTES, Briefing
from .protocol import Document, encode

OnReply = Callable[[Document], None]
# Seconds of tick records, where the system allows as much.
_BUFFER_BYTES = 4 * 1024 * 1024
_PACKETS_AT_A_TIME = 8
_EXIT_WITHIN_S = 5.0


class LoopHandle:
    def __init__(self) -> None:
        self.link, self._loops_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._loops_end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self.link.setblocking(False)
        self.link_fd, self.memory_fd = self._loops_end.fileno(), os.memfd_create("gazed-snapshot")
        """For the `Briefing`."""
        self._process: subprocess.Popen[bytes] | None = None
        self._unsent: deque[bytes] = deque()
        self._awaiting: deque[OnReply] = deque()

    @property
    def pid(self) -> int:
        return self._process.pid if self._process else 0

    def start(self, briefing: Briefing, held_fds: Sequence[int]) -> None:
        """The loop keeps `held_fds` open for as long as it lives."""
        used_fds: list[int | None] = [briefing.link_fd, briefing.stop_fd, briefing.listener_fd]
        used_fds += [briefing.memory_fd, briefing.camera_fd]
        # A file, unlike a pipe, takes any briefing at once.
        with open(os.memfd_create("gazed-briefing"), "w+") as text, self._loops_end:
            json.dump(asdict(briefing), text)
            text.seek(0)
            # In its own session, so that a terminal's Ctrl-C, Ctrl-Z or hang-up reaches only the daemon.
            self._process = subprocess.Popen(
                [sys.executable, "-Pm", f"{__package__}.loop_process"],
                stdin=text,
                stdout=subprocess.DEVNULL,
                pass_fds=[fd for fd in (*used_fds, *held_fds) if fd is not None],
                start_new_session=True,
            )

    def ask(self, command: Document, on_reply: OnReply = lambda _: None) -> None:
        self._unsent.append(encode(command))
        self._awaiting.append(on_reply)
        self._flush()

    def take_reply(self, reply: Document) -> None:
        self._awaiting.popleft()(reply)
        self._flush()

    def beat(self) -> None:
        if not self._unsent:
            self._unsent.append(HEARTBEAT)
        self._flush()

    def packets(self) -> Iterator[bytes]:
        """A few of those that wait. An empty one says that the loop has gone."""
        for _ in range(_PACKETS_AT_A_TIME):
            try:
                yield self.link.recv(MAX_PACKET_BYTES)
            except BlockingIOError:
                return
            except ConnectionResetError:
                # It left heartbeats unread. What it sent before is still to come.
                continue

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def death(self) -> str:
        """How a loop that has hung up came to its end."""
        assert self._process is not None
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_WITHIN_S)
        code = self._process.returncode or 0
        return f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"

    def close(self) -> None:
        """A loop that still runs takes this for the daemon's death. Killing it would drop what it holds."""
        self.link.close()
        self._loops_end.close()
        os.close(self.memory_fd)
        if self._process:
            self._process.wait()

    def _flush(self) -> None:
        with contextlib.suppress(OSError):
            while self._unsent:
                self.link.send(self._unsent[0])
                self._unsent.popleft()
