"""Asks the camera process something, on its own socket. Imports nothing heavy."""

import json
import socket
import time
from pathlib import Path
from typing import Any

from ..config.errors import Refusal
from . import protocol
from .places import camera_socket, short_address
from .protocol import Document

TIMEOUT_S = 1.5


def ask_camera(control: Path, command: str, **fields: Any) -> Document:
    request = {"command": command, "expires_s": time.monotonic() + TIMEOUT_S, **fields}
    try:
        with socket.socket(socket.AF_UNIX) as link, short_address(camera_socket(control)) as address:
            link.settimeout(2 * TIMEOUT_S)
            link.connect(address)
            link.sendall(protocol.encode(request))
            with link.makefile("rb") as lines:
                reply = json.loads(lines.readline())
    except (OSError, ValueError):
        raise Refusal("The camera does not answer. See `gazed status`.") from None
    return protocol.raise_if_error(reply)
