"""Reads an IMU's samples from an MCAP file: a ROS bag, or a recording of gazed."""

import struct
from array import array
from pathlib import Path

import numpy as np
from mcap.exceptions import EndOfFile
from mcap.records import Channel, Message, Metadata, Schema
from mcap.stream_reader import StreamReader

from ....config.errors import InputError
from ....daemon.recording.layout import METADATA_NAME
from ....daemon.recording.reader import read_columns
from ...table_file import MAX_ROWS
from .imu_log import ImuLog, is_a_clock

IMU_SCHEMAS = ("sensor_msgs/msg/Imu", "sensor_msgs/Imu")
MAX_RECORD_BYTES = 512_000_000
_COLUMNS = 8  # Time of logging, stamp, rates, accelerations.


def read_imu_mcap(path: Path) -> ImuLog:
    schemas: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    samples: dict[str, array[float]] = {}
    notes = []
    try:
        with path.open("rb") as file:
            for record in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
                if isinstance(record, Metadata) and record.name == METADATA_NAME:
                    return _from_recording(path)
                if isinstance(record, Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, Channel):
                    channels[record.id] = record
                elif isinstance(record, Message):
                    channel = channels[record.channel_id]
                    if schemas.get(channel.schema_id) in IMU_SCHEMAS:
                        rows = samples.setdefault(channel.topic, array("d"))
                        rows.extend((1e-9 * record.log_time, *_decode(record.data, channel.message_encoding)))
                        if len(rows) > MAX_ROWS * _COLUMNS:
                            raise InputError(f"{path}: the limit is {MAX_ROWS:,} samples. Cut it shorter.")
    except InputError:
        raise
    except Exception as error:  # The library passes on whatever its decompressors raise.
        if not (samples and isinstance(error, EndOfFile | struct.error)):
            raise InputError(f"{path}: it is damaged ({error!r:.80}). Try `mcap recover` on it.") from None
        notes.append("it is cut short; read it as far as it goes")
    if not samples:
        topics = ", ".join(sorted({channel.topic[:60] for channel in channels.values()})[:12]) or "none"
        raise InputError(f"{path}: no topic has {IMU_SCHEMAS[0]} messages. Its topics: {topics}.")
    tables = {topic: np.array(rows).reshape(-1, _COLUMNS) for topic, rows in samples.items()}
    # Some cameras publish the gyro and the accelerometer apart, each with zeros for the other.
    topic = max(tables, key=lambda name: (np.nan_to_num(tables[name][:, 2:5]).any(), len(tables[name])))
    if len(tables) > 1:
        notes.append(
            f"read {topic[:60]}; left out {', '.join(name[:60] for name in tables if name != topic)}"
        )
    logged_s, stamps_s, rate_rad_s, acceleration_m_s2 = np.hsplit(tables[topic], [1, 2, 5])
    if not is_a_clock(stamps_s[:, 0]):
        stamps_s = logged_s
        notes.append("the stamps do not advance; took the times at which the messages were logged")
    return ImuLog(
        "message", 1 + np.arange(len(stamps_s)), stamps_s[:, 0], rate_rad_s, acceleration_m_s2, notes
    )


def _decode(data: bytes, encoding: str) -> tuple[float, ...]:
    """The stamp, rates and accelerations. A covariance that begins with -1 marks a vector as not measured."""
    if encoding not in ("cdr", "ros1"):
        raise ValueError(f"its IMU messages are encoded as {encoding}, not as in ROS")
    # Four bytes come first: CDR's header, or the sequence number of ROS 1.
    order = ">" if encoding == "cdr" and not data[1] & 1 else "<"
    seconds, nanoseconds, name_bytes = struct.unpack_from(f"{order}III", data, 4)
    padding = -(12 + name_bytes) % (4 if data[1] > 3 else 8) if encoding == "cdr" else 0
    values = struct.unpack_from(f"{order}37d", data, 16 + name_bytes + padding)
    rate, acceleration = (values[at : at + 3] if values[at + 3] != -1 else (np.nan,) * 3 for at in (13, 25))
    return seconds + 1e-9 * nanoseconds, *rate, *acceleration


def _from_recording(path: Path) -> ImuLog:
    rig, columns = read_columns(path, ["imu_captured_s", "imu_rate_rad_s", "imu_acceleration_m_s2"])
    if not rig.devices.imu:
        raise InputError(f"{path}: it was recorded on {rig.name}, which has no IMU. Give another file.")
    # A tick repeats the newest sample until another arrives.
    fresh = np.flatnonzero(np.diff(columns["imu_captured_s"], prepend=0))
    times_s, rate_rad_s, acceleration_m_s2 = (column[fresh] for column in columns.values())
    return ImuLog("tick", fresh, times_s, rate_rad_s, acceleration_m_s2, [])
