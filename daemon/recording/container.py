"""Walks an MCAP file from its start, with no need for the index that a power cut leaves out.

The library's reader makes an object of every message, which takes minutes for an hour of ticks. Here a run
of equal-sized messages is one strided view of its chunk.
"""

import io
import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Chunk, Metadata, Schema
from mcap.writer import MCAP0_MAGIC
from numpy.typing import NDArray

MAX_RECORD_BYTES = 64_000_000
MAX_CHUNK_BYTES = 16_000_000
# A robot at rest compresses about 50 times.
MAX_EXPANSION = 500
# A power cut can garble only what was not yet synced.
MAX_TORN_BYTES = 8_000_000
_PREFIX = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<BQHIQQ")
# Opcode, length and channel: what the messages of a run have in common.
_SHARED_BYTES = 11
_DEFINITIONS = {Opcode.SCHEMA: Schema, Opcode.CHANNEL: Channel}
_CRC = struct.Struct("<I")
_MESSAGE_INDEX = struct.Struct("<HI")
_BROKEN = (ValueError, OverflowError, struct.error, McapError, zstandard.ZstdError)


@dataclass(frozen=True)
class Messages:
    channel_id: int
    first_time_ns: int
    payloads: NDArray[np.uint8]
    """One row for each message."""


Entry = Schema | Channel | Metadata | Attachment | Messages


class Container:
    """Raises ValueError for a file that is not MCAP or is damaged."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size
        self.is_cut = False
        """Known once the entries have run out."""
        if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            raise ValueError("it is not an MCAP file" if self._size else "it is empty")
        tail = os.pread(file.fileno(), len(MCAP0_MAGIC), self._size - len(MCAP0_MAGIC))
        self._was_finished = tail == MCAP0_MAGIC and self._size > len(MCAP0_MAGIC)

    def __iter__(self) -> Iterator[Entry]:
        expanded, crc = 0, zlib.crc32(MCAP0_MAGIC)
        while True:
            offset = self._file.tell()
            try:
                opcode, length = _PREFIX.unpack(prefix := self._file.read(_PREFIX.size))
                if length > MAX_RECORD_BYTES or len(body := self._file.read(length)) < length:
                    raise ValueError(f"a record claims {length} bytes")
                if opcode == Opcode.DATA_END:
                    self._check_end(body, crc)
                    return
                crc = zlib.crc32(body, zlib.crc32(prefix, crc))
                stream = ReadDataStream(io.BytesIO(body))
                if opcode == Opcode.CHUNK:
                    chunk = _expand(Chunk.read(stream))
                    expanded += len(chunk)
                    if expanded > MAX_CHUNK_BYTES + MAX_EXPANSION * offset:
                        raise ValueError(f"it expands more than {MAX_EXPANSION} times")
                    yield from _chunk_entries(chunk)
                elif opcode == Opcode.METADATA:
                    yield Metadata.read(stream)
                elif opcode == Opcode.ATTACHMENT:
                    _check_crc(body[-_CRC.size :], zlib.crc32(body[: -_CRC.size]), "an attachment")
                    yield Attachment.read(stream)
                elif not _is_skipped(opcode, body, offset):
                    raise ValueError(f"a record has the unexpected type {opcode}")
            except _BROKEN as error:
                if self._was_finished or self._size - offset > MAX_TORN_BYTES:
                    raise ValueError(
                        f"it is damaged at byte {offset} ({error}); `head -c {offset}` gives the sound part"
                    ) from None
                self.is_cut = True
                return

    def _check_end(self, data_end: bytes, data_crc: int) -> None:
        """These checksums cover every byte, also those that only other programs read."""
        _check_crc(data_end, data_crc, "what comes before")
        if not self._was_finished:
            raise ValueError("its index is cut short")
        crc, left = 0, self._size - self._file.tell() - _CRC.size - len(MCAP0_MAGIC)
        while left > 0 and (block := self._file.read(min(left, MAX_CHUNK_BYTES))):
            crc, left = zlib.crc32(block, crc), left - len(block)
        _check_crc(self._file.read(_CRC.size), crc, "its index")


def _check_crc(stored: bytes, crc: int, what: str) -> None:
    """0 stands for a checksum that the writer left out."""
    if _CRC.unpack(stored)[0] not in (0, crc):
        raise ValueError(f"{what} fails its checksum")


def _is_skipped(opcode: int, body: bytes, offset: int) -> bool:
    """One flipped bit turns a chunk or an attachment into these, so each must look its part."""
    if opcode == Opcode.MESSAGE_INDEX:
        return _MESSAGE_INDEX.size + _MESSAGE_INDEX.unpack_from(body)[1] == len(body)
    return opcode == Opcode.HEADER and offset == len(MCAP0_MAGIC)


def _expand(chunk: Chunk) -> bytes:
    data = chunk.data
    if chunk.compression == "zstd":
        if max(chunk.uncompressed_size, zstandard.frame_content_size(data)) > MAX_CHUNK_BYTES:
            raise ValueError(f"a chunk holds more than {MAX_CHUNK_BYTES} bytes")
        data = zstandard.decompress(data, chunk.uncompressed_size)
    if len(data) != chunk.uncompressed_size or chunk.uncompressed_crc not in (0, zlib.crc32(data)):
        raise ValueError("a chunk fails its checksum")
    return data


def _chunk_entries(chunk: bytes) -> Iterator[Entry]:
    offset = 0
    while offset < len(chunk):
        opcode, length = _PREFIX.unpack_from(chunk, offset)
        size = _PREFIX.size + length
        room = (len(chunk) - offset) // size
        if room and opcode == Opcode.MESSAGE and size >= _MESSAGE.size:
            _, _, channel_id, _, time_ns, _ = _MESSAGE.unpack_from(chunk, offset)
            rows = np.frombuffer(chunk, np.uint8, room * size, offset).reshape(room, size)
            count = _run_length(rows[:, :_SHARED_BYTES])
            yield Messages(channel_id, time_ns, rows[:count, _MESSAGE.size :])
            offset += count * size
        elif room and opcode in _DEFINITIONS:
            body = chunk[offset + _PREFIX.size : offset + size]
            yield _DEFINITIONS[opcode].read(ReadDataStream(io.BytesIO(body)))
            offset += size
        else:
            raise ValueError("a chunk holds something that is not a record")


def _run_length(heads: NDArray[np.uint8]) -> int:
    """How many rows equal the first. Looks further only while they do, as goals may part every two ticks."""
    for reach in (32, 1024):
        differs = (heads[:reach] != heads[0]).any(axis=1)
        if differs.any():
            return int(differs.argmax())
    return min(len(heads), 1024)
