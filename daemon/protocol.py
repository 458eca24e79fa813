"""The control socket's protocol: one JSON object on each line, each way. Imports nothing heavy.

docs/client.md describes it.
"""

import json
import time
from typing import Any, TypeAlias

from ..config.errors import GazedError, InputError, NoDaemon, Refusal

Document: TypeAlias = dict[str, Any]

VERSION = 1
MAX_REQUEST_BYTES = 64 * 1024
MAX_CLIENTS = 64
MAX_REQUESTS_PER_S = 1000
MAX_SETTINGS = 32
HISTORY_S, DEFAULT_BACKLOG_S, MAX_EVERY = 60.0, 2.0, 100_000
# A client that has begun a request, or is sent an answer, has this long to finish with it.
CLIENT_TIMEOUT_S = 5.0
DEFAULT_LIFETIME_S = 2.0
DEFAULT_TIMEOUT_S = 10.0
EXPIRED = "The command arrived after its expiry, so nothing was changed. Send it again."
LOCKED = (
    "The robot keeps holding, since only an operator may move it after this fault. Make sure that it is "
    "clear, then run `gazed reset` and `gazed stop` to park it. `gazed estop --cut` drops it instead."
)
WOULD_ROLL = (
    "The wheels keep holding, since they would roll. Chock them and run `gazed stop` again, or "
    "`gazed estop --cut` to let them go."
)
HELD = "The robot is holding. `gazed stop` parks it, and `gazed estop --cut` drops it."

# Datagrams for the stop socket.
HOLD, CUT = b"estop", b"cut"

_ERRORS: dict[str, type[GazedError]] = {"refused": Refusal, "invalid": InputError, "gone": NoDaemon}


def unix_epoch_s() -> float:
    """Unix time less monotonic time. A thread that is suspended between the two readings gets too little."""
    return max(time.time() - time.monotonic() for _ in range(3))


def encode(document: Document) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode() + b"\n"


def error_reply(error: GazedError) -> Document:
    kind = next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), "refused")
    return {"error": kind, "message": str(error)}


def raise_if_error(reply: Document) -> Document:
    if "error" in reply:
        raise _ERRORS[reply["error"]](reply["message"])
    return reply
