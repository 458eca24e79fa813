"""Shares jobs whose results go to disk among the cores."""

import os
import signal
from collections.abc import Callable, Sequence

from .parent_death import signal_on_parents_death

MAX_WORKERS = 4
"""Each compiler takes about 200 MB, and the longest kernel leaves little for a fifth to gain."""
_INDEX_BYTES = 2


def share_out(jobs: Sequence[Callable[[], object]]) -> None:
    """Each job runs once, here or in a fork. A fork's job may fail unseen, so check the results."""
    queue, inlet = os.pipe()
    os.write(inlet, b"".join(index.to_bytes(_INDEX_BYTES) for index in range(len(jobs))))
    os.close(inlet)

    def work() -> None:
        while index := os.read(queue, _INDEX_BYTES):
            jobs[int.from_bytes(index)]()

    helpers: list[int] = []
    try:
        for _ in range(min(len(os.sched_getaffinity(0)), MAX_WORKERS, len(jobs)) - 1):
            helpers.append(_fork(work))
        work()
    finally:
        os.close(queue)
        for pid in helpers:
            os.waitpid(pid, 0)


def _fork(work: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        # It holds its parent's sockets.
        signal_on_parents_death(signal.SIGKILL)
        work()
    finally:
        os._exit(0)
