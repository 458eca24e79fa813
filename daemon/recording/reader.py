"""Reads a recording as a stream. The layout of a tick comes from the file, so old recordings open."""

import contextlib
import io
import json
import struct
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mcap.records import Attachment, Channel, Metadata, Schema
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from ...config.errors import InputError
from ...config.load import MAX_FILE_BYTES
from ...config.rig import Rig
from ...rt_loop.goals import GOALS
from ...rt_loop.tick import TICK
from ..disk import read_archive
from . import layout
from .container import Container, Messages
from .layout import Checkpoint, Faulted, Gap, Item, Settings, Ticks

MAX_COLUMN_BYTES = 4_000_000_000
_EVENTS = {kind: TypeAdapter(cls) for kind, cls in (GOALS | {"fault": Faulted, "gap": Gap}).items()}
_HEADER_BYTES = len(layout.CDR_LITTLE_ENDIAN)


class Recording:
    """Iterate once for its items in order. Ticks come as `TICK` arrays; fields that the file lacks are 0."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.began_ns = 0
        """Wall-clock time of the first tick, once it has been read."""
        self._schemas: dict[int, Schema] = {}
        self._topics: dict[int, str] = {}
        self._dtype = TICK
        with contextlib.ExitStack() as stack, self._explained():
            if path.exists() and not path.is_file():
                raise ValueError("it is not a regular file")
            self._container = Container(stack.enter_context(path.open("rb")))
            self._entries = iter(self._container)
            first = next(self._entries, None)
            if not isinstance(first, Metadata) or first.name != layout.METADATA_NAME:
                raise ValueError("it does not begin as a recording of gazed does")
            self.about = dict(first.metadata)
            """Versions of the format, the software and the machine, and the rig file."""
            if self.about.get("format") != str(layout.FORMAT):
                raise InputError(
                    f"{path}: its format is {self.about.get('format', '')[:20]!r}, "
                    f"and this gazed reads {layout.FORMAT}. Upgrade gazed."
                )
            self.rig = _rig(tomllib.loads(self.about.get("rig", "")[:MAX_FILE_BYTES]))
            """As at the start of the file."""
            self._closer = stack.pop_all()

    @property
    def is_cut(self) -> bool:
        """The file was not closed properly. Known once the items have run out."""
        return self._container.is_cut

    def __iter__(self) -> Iterator[Item]:
        with self._closer, self._explained():
            for entry in self._entries:
                if isinstance(entry, Messages):
                    yield from self._messages(entry)
                elif isinstance(entry, Schema):
                    self._schemas[entry.id] = entry
                elif isinstance(entry, Channel):
                    self._topics[entry.id] = entry.topic
                    if entry.topic == layout.TICK_TOPIC:
                        self._dtype = layout.tick_dtype(self._schemas[entry.schema_id].data.decode())
                elif isinstance(entry, Attachment) and entry.name == layout.CHECKPOINT_NAME:
                    yield _checkpoint(entry.data)

    def _messages(self, messages: Messages) -> Iterator[Item]:
        topic = self._topics.get(messages.channel_id)
        payloads = messages.payloads[:, _HEADER_BYTES:]
        if topic == layout.TICK_TOPIC:
            if payloads.shape[1] != self._dtype.itemsize:
                raise ValueError("its ticks do not match their schema")
            self.began_ns = self.began_ns or messages.first_time_ns
            yield _upgraded(np.ascontiguousarray(payloads).view(self._dtype)[:, 0])
        elif topic == layout.EVENT_TOPIC:
            for payload in payloads:
                kind, detail = layout.decode_event(payload.tobytes())
                if kind == "settings":
                    yield Settings(_rig(json.loads(detail)))
                else:
                    yield _EVENTS[kind].validate_json(detail)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        remedy = "Give a file that `gazed run` recorded."
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}. {remedy}") from None
        except ValidationError as error:
            first = error.errors()[0]
            reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            raise InputError(f"{self.path}: it holds a bad value, {reason}. {remedy}") from None
        except ValueError as error:
            raise InputError(f"{self.path}: {error}. {remedy}") from None
        except (KeyError, RecursionError, struct.error) as error:
            raise InputError(f"{self.path}: it is damaged ({error!r:.80}). {remedy}") from None


def read_fields(path: Path, names: Sequence[str]) -> tuple[Rig, NDArray[Any]]:
    """A record with the named fields of `TICK` for each tick."""
    recording, names = Recording(path), list(names)
    dtype = TICK if tuple(names) == TICK.names else np.dtype([(name, TICK[name]) for name in names])
    # It grows in place, where joining pieces would take twice the memory.
    records = bytearray()
    for item in recording:
        if isinstance(item, np.ndarray):
            records += item[names].astype(dtype).tobytes()
            if len(records) > MAX_COLUMN_BYTES:
                raise InputError(f"{path}: over {MAX_COLUMN_BYTES / 1e9:g} GB of ticks. Use a shorter one.")
    return recording.rig, np.frombuffer(records, dtype)


def read_columns(path: Path, names: Sequence[str]) -> tuple[Rig, dict[str, NDArray[Any]]]:
    """Whole fields of `TICK`, with one row for each tick."""
    rig, records = read_fields(path, list(dict.fromkeys(names)))
    return rig, {name: np.ascontiguousarray(records[name]) for name in names}


def _rig(document: Any) -> Rig:
    # A key that a later gazed dropped must not lock its recordings away.
    return Rig.model_validate(document, extra="ignore")


def _checkpoint(data: bytes) -> Checkpoint:
    arrays = {name: array.tobytes() for name, array in read_archive(io.BytesIO(data)).items()}
    rig = _rig(json.loads(arrays.pop("rig")))
    dtype = layout.tick_dtype(arrays.pop("tick_definition").decode())
    arrays["tick"] = _upgraded(np.frombuffer(arrays["tick"], dtype, 1)).tobytes()
    return Checkpoint(rig, arrays)


def _upgraded(ticks: Ticks) -> Ticks:
    if ticks.dtype == TICK:
        return ticks.view(TICK)
    upgraded = np.zeros(len(ticks), TICK)
    for name in set(TICK.names or ()) & set(ticks.dtype.names or ()):
        new, old = upgraded[name], ticks[name]
        if new.ndim == old.ndim == 2:
            width = min(new.shape[-1], old.shape[-1])
            new, old = new[:, :width], old[:, :width]
        new[...] = old
    return upgraded
