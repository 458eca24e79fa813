"""structlog for a terminal or the journal. Logging is rate-limited, and never waits for either."""

import contextlib
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator

import structlog
from structlog.typing import EventDict, Processor

BURST = 10
REFILL_PER_S = 1.0
_MAX_WAITING_LINES = 1000
_FLUSH_S = 2.0
_SYSLOG_PRIORITIES = {"error": 3, "warning": 4}
_SYSLOG_INFO = 6


class RateLimit:
    """Each event's name has a burst and a rate. The next line let through counts those that were not."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._buckets: dict[str, tuple[float, float, int]] = {}

    def __call__(self, _logger: object, _level: str, event: EventDict) -> EventDict:
        name, now_s = event["event"], self._now()
        tokens, then_s, suppressed = self._buckets.get(name, (BURST, now_s, 0))
        tokens = min(BURST, tokens + REFILL_PER_S * (now_s - then_s))
        if tokens < 1:
            self._buckets[name] = (tokens, now_s, suppressed + 1)
            raise structlog.DropEvent
        self._buckets[name] = (tokens - 1, now_s, 0)
        return {**event, "suppressed": suppressed} if suppressed else event


class _Writer(threading.Thread):
    """A paused terminal or a stalled disk holds up this thread alone."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(name="log", daemon=True)
        self._descriptor = descriptor
        self._lines: queue.Queue[str | None] = queue.Queue(_MAX_WAITING_LINES)

    def put(self, line: str | None) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    debug = info = warning = error = critical = put

    def run(self) -> None:
        while (line := self._lines.get()) is not None:
            with contextlib.suppress(OSError):
                os.write(self._descriptor, line.encode(errors="replace") + b"\n")


@contextlib.contextmanager
def logging_to(descriptor: int = 2, quiet: bool = False) -> Iterator[None]:
    """With `quiet`, only warnings and errors."""
    writer = _Writer(descriptor)
    writer.start()
    structlog.configure(
        processors=[RateLimit(), *_layout(descriptor)],
        wrapper_class=structlog.make_filtering_bound_logger("warning" if quiet else "info"),
        logger_factory=lambda *_: writer,
    )
    try:
        yield
    finally:
        writer.put(None)
        writer.join(_FLUSH_S)
        # Looked up for each line: a stream kept from now could be closed, and logging would then raise.
        structlog.configure(logger_factory=lambda *_: structlog.PrintLogger(sys.stderr))


def _layout(descriptor: int) -> list[Processor]:
    stream = os.fstat(descriptor)
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        return [structlog.processors.format_exc_info, _journal_line]
    is_terminal = os.isatty(descriptor)
    return [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%H:%M:%S" if is_terminal else "%Y-%m-%d %H:%M:%S", utc=False),
        structlog.dev.ConsoleRenderer(
            18,
            colors=is_terminal and "NO_COLOR" not in os.environ,
            sort_keys=False,
            exception_formatter=structlog.dev.plain_traceback,
        ),
    ]


def _journal_line(logger: object, level: str, event: EventDict) -> str:
    """The journal stamps the time itself, and takes the priority from the prefix."""
    name = event.pop("event")
    fields = structlog.processors.LogfmtRenderer(bool_as_flag=False)(logger, level, event)
    return f"<{_SYSLOG_PRIORITIES.get(level, _SYSLOG_INFO)}>{name} {fields}".rstrip()
