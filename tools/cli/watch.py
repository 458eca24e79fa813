"""`gazed watch`: the status, live. Imports nothing heavy."""

import argparse
import contextlib
import json
import shutil
import signal
import sys
import textwrap
import time
from collections.abc import Iterator

from ...config.errors import NoDaemon
from ...daemon.client import Client
from ...daemon.status import Status
from .common import bounded
from .status import describe, headline

_ENTER_SCREEN, _LEAVE_SCREEN = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
_HOME, _CLEAR_LINE, _CLEAR_BELOW, _PLAIN = "\x1b[H", "\x1b[K", "\x1b[J", "\x1b[0m"
_GREEN, _YELLOW, _RED, _BOLD = "\x1b[1;32m", "\x1b[1;33m", "\x1b[1;31m", "\x1b[1m"
_STATE_STYLES = {"armed": _GREEN, "fault": _RED, "disarmed": _BOLD}
_LABEL_WIDTH = 10


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "--interval", type=bounded(float, 0.01, 3600), default=0.1, metavar="S", help="time between updates"
    )
    parser.add_argument("--downlink", action="store_true", help="show the delayed telemetry instead")
    parser.add_argument(
        "--after", type=bounded(int, -1, 2**62), metavar="N", help="resume the downlink after sample N"
    )
    parser.add_argument("--count", type=bounded(int, 1, 2**62), metavar="N", help="exit after N updates")


def run(arguments: argparse.Namespace) -> int:
    is_screen = sys.stdout.isatty() and not arguments.json
    with Client() as client, contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        wants_downlink = arguments.downlink or arguments.after is not None
        updates = client.subscribe(arguments.after) if wants_downlink else _poll(client, arguments.interval)
        for count, status in enumerate(updates, 1):
            if is_screen and count == 1:
                stack.enter_context(_whole_screen())
            if is_screen:
                print(_frame(status), end="", flush=True)
            else:
                print(json.dumps(status) if arguments.json else "\n".join(_lines(status)) + "\n", flush=True)
            arguments.has_shown = True
            if count == arguments.count:
                return 0
        raise NoDaemon("The daemon has stopped, or the link to it is lost. `gazed status` says which.")
    return 0


def _poll(client: Client, interval_s: float) -> Iterator[Status]:
    yield client.status()
    with contextlib.suppress(NoDaemon):
        while True:
            time.sleep(interval_s)
            yield client.status()


@contextlib.contextmanager
def _whole_screen() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(_ENTER_SCREEN, end="")
    try:
        yield
    finally:
        print(_LEAVE_SCREEN, end="", flush=True)


def _lines(status: Status) -> list[str]:
    lines = describe(status)
    if captured_unix_s := status.get("captured_unix_s"):
        captured = time.strftime("%H:%M:%S", time.localtime(captured_unix_s))
        lines[0] = f"{headline(status)} (sample {status.get('sequence')}, captured at {captured})"
    return lines


def _frame(status: Status) -> str:
    width, height = shutil.get_terminal_size()
    wrapper = textwrap.TextWrapper(
        max(width - 1, 2 * _LABEL_WIDTH), subsequent_indent=" " * _LABEL_WIDTH, break_on_hyphens=False
    )
    rows = [row for line in _lines(status) for row in wrapper.wrap(line) or [""]][:height]
    rows[0] = _STATE_STYLES.get(status["state"], _YELLOW) + rows[0] + _PLAIN
    return _HOME + f"{_CLEAR_LINE}\n".join(rows) + _CLEAR_BELOW
