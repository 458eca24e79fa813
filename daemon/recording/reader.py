"""Reads a recording as a stream. The layout of a tick comes from the file, so old recordings open."""

import contextlib
import io
import json
import struct
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mcap.records import Attachment, Channel, Metadata, Schema
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from ...config.errors import InputError
from ...config.load import MAX_FILE_BYTES, parse_toml
from ...config.mechanism import RECORDED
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
        self._upgrade = _upgrader(TICK)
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
            self._unchecked_rig: Any = parse_toml(self.about.get("rig", "")[:MAX_FILE_BYTES])
            self.rig = _rig(self._unchecked_rig)
            """As at the start of the file."""
            self._closer = stack.pop_all()

    @property
    def is_cut(self) -> bool:
        """The file was not closed properly. Known once the items have run out."""
        return self._container.is_cut

    @property
    def fields(self) -> tuple[str, ...]:
        """Of the file's own ticks. Known once the first has been read."""
        return self._dtype.names or ()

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
                        self._upgrade = _upgrader(self._dtype)
                elif isinstance(entry, Attachment) and entry.name == layout.CHECKPOINT_NAME:
                    yield self._checkpoint(entry.data)

    def _checkpoint(self, data: bytes) -> Checkpoint:
        arrays = {name: array.tobytes() for name, array in read_archive(io.BytesIO(data)).items()}
        rig = json.loads(arrays.pop("rig"))
        # The first checkpoint repeats the rig under a checksum, which a file that is cut has no other of.
        if self._unchecked_rig not in (None, rig):
            raise ValueError("it is damaged: its two copies of the rig differ")
        self._unchecked_rig = None
        dtype = layout.tick_dtype(arrays.pop("tick_definition").decode())
        arrays["tick"] = _upgrader(dtype)(np.frombuffer(arrays["tick"], dtype, 1)).tobytes()
        return Checkpoint(_rig(rig), arrays)

    def _messages(self, messages: Messages) -> Iterator[Item]:
        topic = self._topics.get(messages.channel_id)
        payloads = messages.payloads[:, _HEADER_BYTES:]
        if topic == layout.TICK_TOPIC:
            if payloads.shape[1] != self._dtype.itemsize:
                raise ValueError("its ticks do not match their schema")
            self.began_ns = self.began_ns or messages.first_time_ns
            yield self._upgrade(np.ascontiguousarray(payloads).view(self._dtype)[:, 0])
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
    return Rig.model_validate(document, extra="ignore", context=RECORDED)


def _upgrader(old: np.dtype[Any]) -> Callable[[Ticks], Ticks]:
    """Takes ticks of a file's layout to today's, as two views that differ only in their offsets."""
    if old == TICK:
        return lambda ticks: ticks.view(TICK)
    names = [name for name in TICK.names or () if name in (old.names or ())]
    # Every value has eight bytes.
    counts = [min(old[name].itemsize, TICK[name].itemsize) // 8 for name in names]

    def shared(dtype: Any) -> np.dtype[Any]:
        formats = [(dtype[name].base, (count,)) for name, count in zip(names, counts, strict=True)]
        offsets = [dtype.fields[name][1] for name in names]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize})

    source, destination = shared(old), shared(TICK)

    def upgrade(ticks: Ticks) -> Ticks:
        upgraded = np.zeros(len(ticks), TICK)
        upgraded.view(destination)[...] = ticks.view(source)
        return upgraded

    return upgrade
