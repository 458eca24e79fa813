"""The file that makes a daemon come back in `fault`: written before arming, removed after a clean stop."""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue

import structlog

from ..rt_loop.faults import Cause
from .disk import replace_file, sync_directory
from .places import last_words
from .status import FaultReport

FORMAT = 1
_EARLIER = " (in an earlier run)"

_log = structlog.get_logger()


class Marker:
    """Every method waits for the disk."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "armed.json"

    def exists(self) -> bool:
        return self._path.exists()

    def inherited_faults(self) -> list[tuple[str, str]]:
        """The name of each cause and its detail. A marker that cannot be read still counts."""
        try:
            faults = json.loads(self._path.read_bytes())["faults"]
            named = [(Cause[fault["cause"].upper()].name, str(fault["detail"])) for fault in faults]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            named = []
        named = [(cause, detail.removesuffix(_EARLIER) + _EARLIER) for cause, detail in named]
        return named or [(Cause.UNCLEAN_EXIT.name, "the daemon ended without a clean stop" + _EARLIER)]

    def write(self, faults: Sequence[FaultReport]) -> None:
        replace_file(self._path, json.dumps({"format": FORMAT, "faults": faults}).encode())

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
        sync_directory(self._path.parent)


def leave_last_words(control: Path, faults: Sequence[FaultReport]) -> None:
    """Lets `gazed status` name the cause when there is no daemon to ask."""
    causes = "; ".join(f"{fault['cause']}: {fault['detail']}" for fault in faults)
    last_words(control).write_text(f"The last one ended in fault ({causes}).", encoding="utf-8")


class MarkerWriter:
    """Brings the marker up to date on a thread of its own, in the order asked."""

    def __init__(self, marker: Marker) -> None:
        self._marker = marker
        self._wanted: Sequence[FaultReport] | None = [] if marker.exists() else None
        self._on_disk: Future[None] = Future()
        self._on_disk.set_result(None)
        self._orders: SimpleQueue[tuple[Sequence[FaultReport] | None, Future[None]]] = SimpleQueue()
        threading.Thread(target=self._work, name="marker", daemon=True).start()

    def want(self, faults: Sequence[FaultReport] | None, retry: bool = False) -> Future[None]:
        """A marker that names `faults`, or with None no marker. The result is there once the disk has it."""
        if faults != self._wanted or (retry and self._on_disk.done() and self._on_disk.exception()):
            self._wanted, self._on_disk = faults, Future()
            self._on_disk.set_running_or_notify_cancel()
            self._orders.put((faults, self._on_disk))
        return self._on_disk

    def _work(self) -> None:
        while True:
            faults, on_disk = self._orders.get()
            try:
                if faults is None:
                    self._marker.remove()
                else:
                    self._marker.write(faults)
                on_disk.set_result(None)
            except OSError as error:
                _log.warning("marker not updated", reason=str(error))
                on_disk.set_exception(error)
