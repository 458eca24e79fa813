"""The control socket's protocol: one JSON object on each line, each way. Imports nothing heavy.

docs/client.md describes it.
"""

import json
from typing import Any, TypeAlias

from ..config.errors import GazedError, InputError, NoDaemon, Refusal

Document: TypeAlias = dict[str, Any]

VERSION = 1
MAX_REQUEST_BYTES = 64 * 1024
MAX_CLIENTS = 64
MAX_REQUESTS_PER_S = 1000
MAX_WAYPOINTS = 512
MAX_SETTINGS = 32
# A client that has begun a request, or is sent an answer, has this long to finish with it.
CLIENT_TIMEOUT_S = 5.0
DEFAULT_LIFETIME_S = 2.0
DEFAULT_TIMEOUT_S = 10.0
DEFAULT_DRIVE_S = 0.5
MAX_DRIVE_S = 60.0
EXPIRED = "The command arrived after its expiry, so nothing was changed. Send it again."

# Datagrams for the stop socket.
HOLD, CUT = b"estop", b"cut"

_ERRORS: dict[str, type[GazedError]] = {"refused": Refusal, "invalid": InputError, "gone": NoDaemon}


def encode(document: Document) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode() + b"\n"


def error_reply(error: GazedError) -> Document:
    kind = next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), "refused")
    return {"error": kind, "message": str(error)}


def raise_if_error(reply: Document) -> Document:
    if "error" in reply:
        raise _ERRORS[reply["error"]](reply["message"])
    return reply
