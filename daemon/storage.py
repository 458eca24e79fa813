"""Feeds the recorder and the saved weights, and asks the loop for the snapshots that they need."""

import math
from pathlib import Path

from ..config.rig import Rig
from .loop_handle import LoopHandle
from .messages import LEARNED, STATE
from .recording.recorder import Recorder
from .snapshot import SnapshotReader
from .weights import WeightSaver

CHECKPOINT_INTERVAL_S = 1.0


class Storage:
    """No method waits for the disk, except `close`."""

    def __init__(self, rig: Rig, directory: Path, record: Path | None) -> None:
        self.recorder = Recorder(rig, directory, record)
        self._weights = WeightSaver(rig, directory)
        self._snapshots: SnapshotReader | None = None
        self._awaiting_snapshot, self._save_soon = True, False
        self._asked_s = -math.inf

    def attach(self, snapshots: SnapshotReader) -> None:
        self._snapshots = snapshots

    def add_ticks(self, records: bytes) -> None:
        self.recorder.add_ticks(records)
        self._weights.observe(records)

    def save_weights_soon(self) -> None:
        self._save_soon = True

    def ask_if_due(self, loop: LoopHandle, now_s: float) -> None:
        wants_checkpoint = self.recorder.wants_checkpoint and now_s - self._asked_s >= CHECKPOINT_INTERVAL_S
        if not self._awaiting_snapshot and (wants_checkpoint or self._save_soon or self._weights.due):
            self._awaiting_snapshot = True
            loop.ask({"command": "snapshot"})

    def take_snapshot(self, now_s: float, is_last: bool) -> None:
        assert self._snapshots is not None
        self._awaiting_snapshot, self._asked_s = False, now_s
        if self.recorder.wants_checkpoint and not is_last:
            self.recorder.add_checkpoint(self._snapshots.read(STATE))
        if self._save_soon or self._weights.due or is_last:
            self._save_soon = False
            self._weights.save(self._snapshots.read(LEARNED))

    def close(self) -> None:
        self.recorder.close()
        self._weights.close()
