"""Writes one MCAP file."""

import dataclasses
import io
import json
import os
import platform
import time
from importlib.metadata import version
from typing import Any, BinaryIO

import numpy as np
from mcap.writer import Writer

from ...config.load import to_document, to_toml
from ...config.rig import Rig
from ...rt_loop.goals import GOALS
from ...rt_loop.tick import TICK
from ..protocol import unix_epoch_s
from . import layout
from .layout import Checkpoint, Faulted, Gap, Item, Settings, Ticks

_KINDS = {kind: name for name, kind in GOALS.items()} | {Faulted: "fault", Gap: "gap"}


class RecordingWriter:
    """The first item is a checkpoint, so that the file stands alone."""

    def __init__(self, file: BinaryIO, rig: Rig) -> None:
        self._file, self._mcap = file, Writer(file, enable_data_crcs=True)
        self._index, self._time_ns = 0, 0
        # Fixed once, so that a step of the wall clock cannot reorder the messages.
        self._epoch_ns = round(1e9 * unix_epoch_s())
        self._mcap.start("ros2", f"gazed {version('gazed')}")
        about = {name: version(name) for name in ("gazed", "numpy", "numba")}
        about |= {"python": platform.python_version(), "machine": platform.machine()}
        about |= {"kernel": platform.release(), "format": str(layout.FORMAT), "rig": to_toml(rig)}
        about["controllers"] = layout.controllers_digest()
        self._mcap.add_metadata(layout.METADATA_NAME, about)
        self._ticks = self._register(layout.TICK_TOPIC, layout.TICK_SCHEMA, layout.tick_definition(TICK))
        self._events = self._register(layout.EVENT_TOPIC, layout.EVENT_SCHEMA, layout.EVENT_DEFINITION)

    @property
    def size(self) -> int:
        return self._file.tell()

    def write(self, item: Item) -> None:
        if isinstance(item, np.ndarray):
            self._write_ticks(item)
        elif isinstance(item, Checkpoint):
            self._write_checkpoint(item)
        elif isinstance(item, Settings):
            self._write_event("settings", to_document(item.rig))
        else:
            self._write_event(_KINDS[type(item)], dataclasses.asdict(item))

    def sync(self) -> None:
        """All that was written now survives a power cut."""
        self._mcap.flush()
        os.fdatasync(self._file.fileno())

    def finish(self) -> None:
        self._mcap.finish()
        self.sync()

    def _register(self, topic: str, schema: str, definition: str) -> int:
        schema_id = self._mcap.register_schema(schema, "ros2msg", definition.encode())
        return self._mcap.register_channel(topic, "cdr", schema_id, layout.DEFAULT_QOS)

    def _write_ticks(self, ticks: Ticks) -> None:
        stamps_ns = ((1e9 * ticks["time_s"]).astype(np.int64) + self._epoch_ns).tolist()
        data, size = memoryview(ticks.tobytes()), ticks.itemsize
        for row, stamp_ns in enumerate(stamps_ns):
            message = layout.CDR_LITTLE_ENDIAN + data[row * size : (row + 1) * size]
            self._mcap.add_message(self._ticks, stamp_ns, message, stamp_ns)
        self._index, self._time_ns = int(ticks["index"][-1]), stamps_ns[-1]

    def _write_event(self, kind: str, detail: dict[str, Any]) -> None:
        message = layout.encode_event(self._index, kind, json.dumps(detail))
        stamp_ns = self._time_ns or time.time_ns()
        self._mcap.add_message(self._events, stamp_ns, layout.CDR_LITTLE_ENDIAN + message, stamp_ns)

    def _write_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._index = int(np.frombuffer(checkpoint.arrays["tick"], TICK)["index"][0])
        members = checkpoint.arrays | {"rig": json.dumps(to_document(checkpoint.rig)).encode()}
        members["tick_definition"] = layout.tick_definition(TICK).encode()
        arrays: dict[str, Any] = {name: np.frombuffer(data, np.uint8) for name, data in members.items()}
        archive = io.BytesIO()
        np.savez_compressed(archive, **arrays)
        # An attachment goes straight to the file: the messages before it must get there first.
        self._mcap.flush()
        stamp_ns = self._time_ns or time.time_ns()
        self._mcap.add_attachment(
            stamp_ns, stamp_ns, layout.CHECKPOINT_NAME, "application/zip", archive.getvalue()
        )
