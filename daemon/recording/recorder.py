"""Takes what the loop did and writes it on a thread of its own, so that no disk can hold up the caller."""

import contextlib
import math
import queue
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import structlog

from ...config.rig import Rig
from ...rt_loop.goals import Goal
from ...rt_loop.tick import TICK
from .layout import Checkpoint, Faulted, Gap, Item, Settings, Ticks, ticks_run
from .store import NamedFile, Rotation
from .writer import RecordingWriter

# Half a minute of ticks at 1 kHz.
MAX_QUEUED_BYTES = 40_000_000
EVENT_BYTES = 1000
SYNC_EVERY_S = 0.5
# Writing in small batches keeps each hold of the interpreter lock short.
WRITE_EVERY_S = 0.02
RETRY_AFTER_S = 5.0
CLOSE_TIMEOUT_S = 10.0

_log = structlog.get_logger()


class Recorder:
    """One thread calls the `add_` methods, in the order in which things happened in the loop."""

    def __init__(self, rig: Rig, state_directory: Path, file: Path | None = None) -> None:
        self._rig, self._enabled = rig, rig.recording.enabled or file is not None
        store = NamedFile(rig, file) if file else Rotation(rig, state_directory / "recordings")
        self._disk = _Disk(store)
        self._queue: queue.SimpleQueue[tuple[Item | bytes, int]] = queue.SimpleQueue()
        # Each counter has one writer, so neither needs a lock.
        self._bytes_in = self._bytes_out = 0
        self._event_lost = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    @property
    def wants_checkpoint(self) -> bool:
        return self._enabled and self._disk.wants_checkpoint()

    def add_ticks(self, records: bytes) -> None:
        """Whole `TICK` records. Lost ones are noticed from their numbers."""
        self._put(bytes(records), len(records))

    def add_goal(self, goal: Goal) -> None:
        self._put_event(goal)

    def add_settings(self, rig: Rig) -> None:
        self._rig = rig
        self._put_event(Settings(rig))

    def add_fault(self, fault: Mapping[str, Any]) -> None:
        """`fault` is a `Fault.describe()`. It may go past a full queue, as it is what a reader looks for."""
        faulted = Faulted(fault["cause"], fault["detail"], fault["remedy"], fault["time_s"])
        self._put(faulted, EVENT_BYTES, 2 * MAX_QUEUED_BYTES)

    def add_checkpoint(self, arrays: Mapping[str, Any]) -> None:
        """`Pilot.arrays()` as they were between two ticks, as arrays or as their bytes."""
        members = {name: a.tobytes() if isinstance(a, np.ndarray) else bytes(a) for name, a in arrays.items()}
        self._put(Checkpoint(self._rig, members), sum(map(len, members.values())))

    def status(self) -> dict[str, Any]:
        disk = self._disk
        state = "off" if not self._enabled else "stopped" if disk.trouble else "recording"
        file = str(disk.store.path) if disk.store.path else None
        return {"state": state, "file": file, "dropped_ticks": disk.lost_ticks, "note": disk.trouble}

    def close(self) -> None:
        """Writes what is queued, but does not wait for a dead disk."""
        self._closing.set()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _put_event(self, event: Item) -> None:
        if not self._put(event, EVENT_BYTES):
            self._event_lost = True

    def _put(self, item: Item | bytes, size: int, limit: int = 0) -> bool:
        if not self._enabled or self._bytes_in - self._bytes_out + size > (limit or MAX_QUEUED_BYTES):
            return False
        if self._event_lost:
            self._event_lost = False
            self._queue.put((Gap(0), 0))
        self._bytes_in += size
        self._queue.put((item, size))
        return True

    def _run(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(WRITE_EVERY_S)
            records = bytearray()
            for _ in range(self._queue.qsize()):
                item, size = self._queue.get()
                self._bytes_out += size
                if isinstance(item, bytes):
                    records += item
                else:
                    self._disk.write_ticks(np.frombuffer(records, TICK))
                    self._disk.write(item)
                    records = bytearray()
            self._disk.write_ticks(np.frombuffer(records, TICK))
            self._disk.sync_if_due()
        self._disk.close()


class _Disk:
    """Marks gaps, rotates files and outlives a failing disk."""

    def __init__(self, store: Rotation | NamedFile) -> None:
        self.store, self.trouble, self.lost_ticks = store, "", 0
        self._file: BinaryIO | None = None
        self._writer: RecordingWriter | None = None
        self._last_run: int | None = None
        self._replayable = self._full = False
        self._synced_s, self._retry_s = time.monotonic(), -math.inf

    def wants_checkpoint(self) -> bool:
        return (self._full or not self._replayable) and time.monotonic() >= self._retry_s

    def write_ticks(self, ticks: Ticks) -> None:
        if len(ticks):
            for unbroken in np.split(ticks, np.flatnonzero(np.diff(ticks_run(ticks)) != 1) + 1):
                self._expect(int(ticks_run(unbroken)[0]) - 1)
                self.write(unbroken)
                self._last_run = int(ticks_run(unbroken)[-1])

    def write(self, item: Item) -> None:
        if isinstance(item, Checkpoint):
            self._expect(int(ticks_run(np.frombuffer(item.arrays["tick"], TICK))[0]))
        try:
            if isinstance(item, Checkpoint) and time.monotonic() >= self._retry_s:
                if self._full or not self._writer:
                    self._start_file(item.rig)
                self._replayable = True
            elif isinstance(item, Gap):
                self._replayable = False
            if self._writer:
                self._writer.write(item)
            elif isinstance(item, np.ndarray):
                self.lost_ticks += len(item)
        except Exception as error:
            self._give_up(error)

    def sync_if_due(self) -> None:
        if self._writer and time.monotonic() - self._synced_s >= SYNC_EVERY_S:
            self._synced_s = time.monotonic()
            try:
                self._writer.sync()
                self.store.make_room()
                self._full = self._writer.size >= self.store.file_bytes
            except Exception as error:
                self._give_up(error)

    def close(self) -> None:
        try:
            self._finish_file()
        except OSError as error:
            _log.warning("the recording could not be finished", reason=error.strerror)
        self.store.discard_if_unused()

    def _expect(self, last_run: int) -> None:
        """What comes next follows the tick that `last_run` counts."""
        if self._last_run is not None and last_run != self._last_run:
            lost = max(last_run - self._last_run, 0)
            self.lost_ticks += lost
            self.write(Gap(lost))
        self._last_run = last_run

    def _start_file(self, rig: Rig) -> None:
        self._finish_file()
        self._file = self.store.create()
        self._writer, self.trouble = RecordingWriter(self._file, rig), ""
        _log.info("recording", file=str(self.store.path))

    def _finish_file(self) -> None:
        file, writer = self._file, self._writer
        self._file, self._writer, self._full, self._replayable = None, None, False, False
        if file:
            with file:
                if writer:
                    writer.finish()

    def _give_up(self, error: Exception) -> None:
        may_resume = isinstance(self.store, Rotation)
        self._retry_s = time.monotonic() + RETRY_AFTER_S if may_resume else math.inf
        if not self.trouble:
            remedy = "It resumes when the disk can be written." if may_resume else "Control goes on."
            reason = error.strerror if isinstance(error, OSError) else repr(error)
            self.trouble = f"Recording stopped: {reason}. {remedy}"
            _log.warning(self.trouble)
        with contextlib.suppress(OSError):
            self._finish_file()
        self.store.discard_if_unused()
