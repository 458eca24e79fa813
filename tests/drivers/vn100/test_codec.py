"""Driver and emulator are each held to bytes that the vendor's library made or accepted."""

import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.drivers.vn100 import codec
from gazed.drivers.vn100.clock import MAX_DRIFT, DeviceClock
from gazed.tools.sim.pantilt.imu import Reading
from gazed.tools.sim.pantilt.vn100 import Saved, ascii_line, binary_frame
from support.bench import pantilt_bench

FACING_EAST = bytes.fromhex(
    "FA 01 31 01 00 CA 9A 3B 00 00 00 00 00 00 00 00 00 00 00 00 F3 04 35 3F F3 04 35 3F 00 00 00 3F"
    "00 00 80 BE 00 00 00 3E 00 00 00 00 00 00 00 00 C3 F5 1C C1 44 E8"
)
YAW_PITCH_ROLL = bytes.fromhex("FA 01 08 00 93 50 2E 42 83 3E F1 3F 48 B5 04 BB 92 88")
COMMANDS = {
    "$VNASY,0*4F": codec.PAUSE,
    "$VNRRG,01*72": codec.READ_MODEL,
    "$VNWRG,06,0*6C": codec.ASCII_OFF,
    "$VNWRG,05,921600*53": codec.set_baud(921600),
    "$VNWRG,35,1,1,1,1*70": codec.RELATIVE_HEADING,
    "$VNWRG,75,1,2,1,131*75": codec.set_output(1, 400),
    "$VNASY,1*4E": codec.RESUME,
}
OTHER_COMMANDS = {
    "$VNWRG,75,2,2,1,131*76": codec.set_output(2, 400),
    "$VNWNV*57": "VNWNV",
    "$VNRST*4D": "VNRST",
}
HALF = math.sqrt(0.5)


def read(data):
    return list(codec.StreamReader().feed(data))


def test_golden_commands():
    for line, command in (COMMANDS | OTHER_COMMANDS).items():
        assert codec.encode(command) == line.encode() + b"\r\n"


def test_the_driver_sends_the_golden_set_up_and_saves_nothing():
    bench, sent = pantilt_bench("pantilt", role="imu"), []
    bench.emulator.start_with(Saved())
    bench.tamper(lambda packet: sent.append(packet.decode().strip()) or packet)
    bench.connect()
    settings_read = ["$VNRRG,26*77", "$VNRRG,76*72", "$VNRRG,77*73"]
    assert list(dict.fromkeys(sent)) == [*list(COMMANDS)[:4], *settings_read, *list(COMMANDS)[4:]]


def test_the_golden_frame_comes_out_with_z_up():
    (sample,) = read(FACING_EAST)
    assert sample.time_s == 1
    assert sample.attitude == pytest.approx((0, 0, -HALF, HALF))
    assert sample.rate_rad_s == (0.5, 0.25, -0.125)
    assert sample.acceleration_m_s2 == pytest.approx((0, 0, 9.81))
    assert binary_frame(10**9, Reading([HALF, 0, 0, -HALF], [0.5, 0.25, -0.125], [0, 0, 9.81])) == FACING_EAST


def test_the_manuals_frame_passes_the_check_and_is_skipped():
    assert codec.frame_is_sound(YAW_PITCH_ROLL)
    assert struct.unpack_from("<3f", YAW_PITCH_ROLL, 4) == pytest.approx(
        (43.578686, 1.88472, -0.002025), abs=1e-6
    )
    assert read(YAW_PITCH_ROLL + FACING_EAST) == read(FACING_EAST)


def test_error_codes_are_hexadecimal():
    (reply,) = read(b"$VNERR,0C*02\r\n")
    assert codec.error_in(reply) == "baud rate too low for the output"


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        (b"$VNRRG,01*E15F", b"$VNRRG,01,VN-100"),
        (b"$VNRRG,01*XX", b"$VNRRG,01,VN-100"),
        (b"$VNRRG,01*00", b"$VNERR,03"),
        (b"$VNWRG,75,1,2,1,131*75", b"$VNERR,0C*02\r\n"),
    ],
)
def test_the_emulator_answers_at_the_factory_baud(request_, reply):
    unit = pantilt_bench("pantilt", role="imu").emulator
    unit.start_with(Saved())
    unit.receive(request_ + b"\r\n", 0.0)
    assert unit.outbox[0][1].startswith(reply)


def test_any_flipped_bit_costs_that_frame_alone():
    for bit in range(8 * len(FACING_EAST)):
        damaged = (int.from_bytes(FACING_EAST) ^ 1 << bit).to_bytes(len(FACING_EAST))
        assert read(damaged + FACING_EAST) == read(FACING_EAST)


@pytest.mark.parametrize("attitude", [[0, 0, 0, 0], [math.nan, 0, 0, 0]])
def test_a_frame_without_an_attitude_is_dropped(attitude):
    assert read(binary_frame(1, Reading(attitude, [0, 0, 0], [0, 0, 0]))) == []


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from([b"$", b"$VN", b"\xfa", FACING_EAST[:9], b"*", b"\r\n"]), max_size=8),
    st.integers(1, 70),
)
def test_frames_and_replies_are_found_among_rubbish_however_the_stream_is_cut(rubbish, chunk):
    start_bytes_inside = binary_frame(
        int.from_bytes(b"$VN\xfa\x01\x31\x01\0", "little"), Reading([1, 0, 0, 0], *[[0, 0, 0]] * 2)
    )
    pieces = [ascii_line("VNASY,1"), start_bytes_inside, FACING_EAST]
    stream, reader = b"".join(b"".join(rubbish) + piece for piece in pieces), codec.StreamReader()
    found = [item for at in range(0, len(stream), chunk) for item in reader.feed(stream[at : at + chunk])]
    assert found == [read(piece)[0] for piece in pieces]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(-40e-6, 40e-6), st.floats(0, 1e6), st.lists(st.floats(0, 0.016), min_size=1, max_size=20))
def test_the_clock_follows_drift_through_uneven_arrivals(drift, uptime_s, latencies_s):
    clock, period_s = DeviceClock(), 0.05
    for index, latency_s in enumerate([0.0, *latencies_s] * 50):
        host_s = period_s * index
        error_s = clock.to_host_s(uptime_s + host_s * (1 + drift), host_s + latency_s) - host_s
        assert -1e-9 <= error_s <= 2 * MAX_DRIFT * period_s * (len(latencies_s) + 1)
