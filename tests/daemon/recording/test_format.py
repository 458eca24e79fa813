import contextlib
import struct
import time
from pathlib import Path

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import MCAP0_MAGIC, Writer
from mcap_ros2.decoder import DecoderFactory

from gazed.config.errors import InputError
from gazed.config.load import change, load_rig
from gazed.daemon.recording import layout, reader
from gazed.daemon.recording.layout import Checkpoint, Faulted, Gap, Settings
from gazed.daemon.recording.reader import Recording, read_columns
from gazed.rt_loop.goals import Dock, Drive, Follow, Look
from gazed.rt_loop.tick import TICK
from support.recordings import contents, made_up_ticks, write_recording

RIG = load_rig("wam")
EVENTS = [
    Look((1.0, 0.1 + 0.2, -3e-17)),
    Drive(0.25, -0.5, 0.3),
    Follow(((1.0, 2.0, 3.0, 4.0), (2.0, 0.0, 0.0, 0.0))),
    Dock(teach=True),
    Settings(change(RIG, {"gaze.law": "pid"})),
    Faulted("estop", "größer als\n5 µs", "Reset.", 100.5),
    Gap(7),
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    items = [made_up_ticks(1, 20), *EVENTS, made_up_ticks(21, 20), made_up_ticks(41, 20)]
    return write_recording(tmp_path_factory.mktemp("format") / "sound.mcap", RIG, items)


def all_ticks():
    return np.concatenate([made_up_ticks(first, 20) for first in (1, 21, 41)])


def test_everything_comes_back_exactly(sound):
    ticks, (checkpoint, *events) = contents(sound)
    assert ticks.tobytes() == all_ticks().tobytes()
    assert events == EVENTS
    assert isinstance(checkpoint, Checkpoint) and checkpoint.arrays["weights"] == b"12345678"
    assert checkpoint.rig == RIG


def test_an_independent_ros_decoder_reads_it_through_the_index(sound):
    with sound.open("rb") as file:
        library = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        ticks = [message for *_, message in library.iter_decoded_messages(["/tick"])]
        events = [message for *_, message in library.iter_decoded_messages(["/event"])]
        assert library.get_summary().statistics.message_count == 60 + len(EVENTS)
        assert all("offered_qos_profiles" in c.metadata for c in library.get_summary().channels.values())
        assert next(library.iter_metadata()).metadata.keys() >= {"format", "gazed", "numba", "rig"}
    for name in TICK.names:
        np.testing.assert_array_equal([getattr(tick, name) for tick in ticks], all_ticks()[name])
    assert [event.kind for event in events] == ["look", "drive", "follow", "dock", "settings", "fault", "gap"]
    assert {event.after_index for event in events} == {20}


def test_a_long_run_between_many_goals_keeps_its_order(tmp_path):
    lengths, items = [1, 2, 31, 32, 33, 1500, 1], []
    for first, length in zip(np.cumsum([1, *lengths]), lengths, strict=False):
        items += [made_up_ticks(first, length), Drive(float(first + length) / 64, 0.0, 1.0)]
    following = 1
    for item in list(Recording(write_recording(tmp_path / "a.mcap", RIG, items)))[1:]:
        if isinstance(item, Drive):
            assert 64 * item.speed_m_s == following
        else:
            assert item["index"].tolist() == list(range(following, following + len(item)))
            following += len(item)
    assert following == 1 + sum(lengths)


@pytest.mark.parametrize("padding", [b"", bytes(4096), b"\xff" * 4096])
def test_a_cut_file_opens_up_to_its_last_whole_chunk(sound, tmp_path, padding):
    with sound.open("rb") as file:
        last = make_reader(file).get_summary().chunk_indexes[-1]
    cut = tmp_path / "cut.mcap"
    cut.write_bytes(sound.read_bytes()[: last.chunk_start_offset + last.chunk_length // 2] + padding)
    recording = Recording(cut)
    assert sum(len(item) for item in recording if isinstance(item, np.ndarray)) == 40
    assert recording.is_cut


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_anywhere_gives_true_ticks_or_a_clear_error(sound, place, flip, cut):
    data = bytearray(sound.read_bytes())
    at = int(place * len(data))
    data[at] ^= flip
    damaged = sound.with_name("damaged.mcap")
    damaged.write_bytes(data[:at] if cut else data)
    try:
        ticks, _ = contents(damaged)
    except InputError as error:
        assert str(damaged) in str(error)
    else:
        assert all_ticks().tobytes().startswith(ticks.tobytes())
        assert cut or len(ticks) == 60


def _everything(path):
    recording = Recording(path)
    items = [item.tobytes() if isinstance(item, np.ndarray) else item for item in recording]
    return recording.rig, items, recording.is_cut


def _flips(source, folder, data, count):
    """What comes of single flipped bits, in the first bytes of each record and at random, unless refused."""
    starts = [len(MCAP0_MAGIC)]
    while starts[-1] + 9 < len(data):
        starts.append(starts[-1] + 9 + struct.unpack_from("<Q", data, starts[-1] + 1)[0])
    bits = [8 * at + bit for at in starts[:8] for bit in range(4)]
    for bit in bits + np.random.default_rng(0).integers(0, 8 * len(data), count).tolist():
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        (folder / source.name).write_bytes(damaged)
        with contextlib.suppress(InputError):
            yield _everything(folder / source.name)


def test_no_flipped_bit_goes_unnoticed(tmp_path_factory, tmp_path):
    short = write_recording(tmp_path_factory.mktemp("flips") / "a.mcap", RIG, [made_up_ticks(1, 2), Gap(7)])
    assert all(is_cut for *_, is_cut in _flips(short, tmp_path, short.read_bytes(), 150))


def test_no_flipped_bit_changes_a_released_recording_or_one_that_is_cut(tmp_path):
    released = Path(__file__).parents[1] / "formats/recording-1.mcap"
    rig, items, _ = _everything(released)
    for data in (released.read_bytes(), released.read_bytes()[:-100]):
        for found_rig, found_items, is_cut in _flips(released, tmp_path, data, 60):
            assert found_items == (items[: len(found_items)] if is_cut else items)
            assert found_rig == rig or not found_items


def _foreign(path, sound):
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        writer.add_message(writer.register_channel("/tick", "json", 0), 0, b"{}", 0)
        writer.finish()


def _with_record(opcode, body, length=None):
    def make(path, sound):
        data = sound.read_bytes()
        with sound.open("rb") as file:
            first_chunk = make_reader(file).get_summary().chunk_indexes[0].chunk_start_offset
        path.write_bytes(
            data[:first_chunk] + struct.pack("<BQ", opcode, length or len(body)) + body + MCAP0_MAGIC
        )

    return make


def _bomb():
    packed = zstandard.compress(bytes(20_000_000))
    return struct.pack("<QQQII4sQ", 0, 0, 10, 0, 4, b"zstd", len(packed)) + packed


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path, _: None, "No such file"),
        (lambda path, _: path.mkdir(), "not a regular file"),
        (lambda path, _: path.touch(), "empty"),
        (lambda path, _: path.write_text("t,x\n1,2\n"), "not an MCAP file"),
        (_foreign, "does not begin as a recording"),
        (_with_record(6, b"", length=2**62), "claims"),
        (_with_record(6, _bomb()), "holds more than"),
        (
            lambda path, sound: path.write_bytes(
                sound.read_bytes().replace(b"format\1\0\0\0001", b"format\1\0\0\0009")
            ),
            "Upgrade",
        ),
    ],
)
def test_a_file_that_is_no_recording_is_refused(sound, tmp_path, make, cause):
    make(tmp_path / "file", sound)
    with pytest.raises(InputError, match=cause):
        contents(tmp_path / "file")


def test_a_later_tick_with_more_and_wider_fields_still_reads_it(sound, monkeypatch):
    later = np.dtype([("novel", "f8"), ("effort", "f8", (12,)), ("index", "i8")])
    monkeypatch.setattr(reader, "TICK", later)
    _, columns = read_columns(sound, later.names)
    assert columns["index"].tolist() == list(range(1, 61))
    np.testing.assert_array_equal(columns["effort"][:, :8], all_ticks()["effort"])
    assert not columns["novel"].any() and not columns["effort"][:, 8:].any()


def test_the_schema_describes_the_record():
    assert layout.tick_dtype(layout.tick_definition(TICK)) == TICK


@pytest.mark.parametrize("waited_s", [0, 30])
def test_a_tick_has_the_time_at_which_it_ran_however_late_it_is_written(tmp_path, waited_s):
    ticks = made_up_ticks(0, 1)
    ticks["time_s"], ran_unix_s = time.monotonic() - waited_s, time.time() - waited_s
    recording = Recording(write_recording(tmp_path / "a.mcap", RIG, [ticks]))
    assert list(recording) and recording.began_ns / 1e9 == pytest.approx(ran_unix_s, rel=0, abs=1)
