"""Tells systemd how the service is doing. Does nothing outside a Type=notify unit."""

import contextlib
import math
import os
import socket
import time

_EXTENSION_US = 30_000_000
_FEED_EVERY_S = 0.1


class Notifier:
    def __init__(self) -> None:
        # Taken out of the environment, so that no child speaks for the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.under_systemd = bool(address)
        self._fed_s = -math.inf

    def still_starting(self, doing: str) -> None:
        self._send(f"EXTEND_TIMEOUT_USEC={_EXTENSION_US}\nSTATUS={doing}")

    def ready(self) -> None:
        self._send("READY=1")

    def status(self, text: str) -> None:
        self._send(f"STATUS={' '.join(text.split())}")

    def feed_watchdog(self) -> None:
        if time.monotonic() - self._fed_s >= _FEED_EVERY_S:
            self._fed_s = time.monotonic()
            self._send("WATCHDOG=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        if self.under_systemd:
            kind = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, kind) as sender:
                sender.sendto(message.encode(errors="replace"), self._address)
