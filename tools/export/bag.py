"""Writes an indexed MCAP file from arrays of messages.

The library's writer takes one message at a time, which is too slow for the millions in an hour.
"""

import struct
import zlib
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from .messages import Rows, Stamps

_PREFIX = np.dtype(
    [("opcode", "u1"), ("length", "<u8"), ("channel", "<u2"), ("sequence", "<u4"), ("times_ns", "<u8", 2)]
)
_OPCODE_AND_LENGTH_BYTES = 9


class Batch(NamedTuple):
    topic: str
    stamps_ns: Stamps
    rows: Rows


def _encoded(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return builder.end()


BEGINNING = MCAP0_MAGIC + _encoded(records.Header("ros2", "gazed export"))


class BagWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._schemas: list[records.Schema] = []
        self._channels: dict[str, records.Channel] = {}
        self._indexes: list[records.ChunkIndex] = []
        self.counts: dict[str, int] = {}
        file.write(BEGINNING)

    def add_topic(self, topic: str, kind: str, definition: str, metadata: dict[str, str]) -> None:
        number = len(self._channels) + 1
        schema = records.Schema(id=number, data=definition.encode(), encoding="ros2msg", name=kind)
        channel = records.Channel(number, topic, "cdr", metadata, number)
        self._schemas.append(schema)
        self._channels[topic], self.counts[topic] = channel, 0
        self._file.write(_encoded(schema, channel))

    def add_chunk(self, batches: Sequence[Batch]) -> None:
        """Its messages are put in order of time."""
        if not batches:
            return
        stamps_ns = np.concatenate([batch.stamps_ns for batch in batches])
        lengths = [len(batch.rows) for batch in batches]
        channels = np.repeat([self._channels[batch.topic].id for batch in batches], lengths)
        sizes = np.repeat([_PREFIX.itemsize + batch.rows.shape[1] for batch in batches], lengths)
        framed = [message for batch in batches for message in self._framed(batch)]
        order = np.argsort(stamps_ns, kind="stable")
        data = b"".join([framed[i] for i in order.tolist()])
        stamps_ns, channels, offsets = stamps_ns[order], channels[order], sizes[order].cumsum() - sizes[order]

        packed, start, index_offsets = zstandard.compress(data, 1), self._file.tell(), {}
        first_ns, last_ns = int(stamps_ns[0]), int(stamps_ns[-1])
        self._file.write(
            _encoded(records.Chunk("zstd", packed, last_ns, first_ns, zlib.crc32(data), len(data)))
        )
        end = self._file.tell()
        for channel in np.unique(channels).tolist():
            entries = np.column_stack([stamps_ns, offsets])[channels == channel].astype("<u8").tobytes()
            index_offsets[channel] = self._file.tell()
            head = struct.pack("<BQHI", Opcode.MESSAGE_INDEX, 6 + len(entries), channel, len(entries))
            self._file.write(head + entries)
        self._indexes.append(
            records.ChunkIndex(
                chunk_length=end - start,
                chunk_start_offset=start,
                compression="zstd",
                compressed_size=len(packed),
                message_end_time=last_ns,
                message_index_length=self._file.tell() - end,
                message_index_offsets=index_offsets,
                message_start_time=first_ns,
                uncompressed_size=len(data),
            )
        )

    def finish(self) -> None:
        file, channels = self._file, list(self._channels.values())
        file.write(_encoded(records.DataEnd(0)))
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(channels),
            channel_message_counts={channel.id: self.counts[channel.topic] for channel in channels},
            chunk_count=len(self._indexes),
            message_count=sum(self.counts.values()),
            message_end_time=max((index.message_end_time for index in self._indexes), default=0),
            message_start_time=min((index.message_start_time for index in self._indexes), default=0),
            metadata_count=0,
            schema_count=len(self._schemas),
        )
        groups = {Opcode.SCHEMA: self._schemas, Opcode.CHANNEL: channels, Opcode.STATISTICS: [statistics]}
        summary_start, offsets = file.tell(), []
        for opcode, group in (groups | {Opcode.CHUNK_INDEX: self._indexes}).items():
            offsets.append(records.SummaryOffset(opcode, file.tell(), file.write(_encoded(*group))))
        file.write(_encoded(*offsets, records.Footer(summary_start, file.tell(), 0)) + MCAP0_MAGIC)

    def _framed(self, batch: Batch) -> list[bytes]:
        count, size = len(batch.rows), _PREFIX.itemsize + batch.rows.shape[1]
        prefixes = np.zeros(count, _PREFIX)
        prefixes["opcode"], prefixes["length"] = Opcode.MESSAGE, size - _OPCODE_AND_LENGTH_BYTES
        prefixes["channel"], prefixes["times_ns"] = self._channels[batch.topic].id, batch.stamps_ns[:, None]
        self.counts[batch.topic] += count
        framed = np.hstack([prefixes.view(np.uint8).reshape(count, -1), batch.rows])
        return framed.view(f"V{size}").ravel().tolist()
