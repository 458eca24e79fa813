"""Driver and emulator are each held to golden packets."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.drivers.dynamixel import codec
from gazed.tools.sim.pantilt import servo
from gazed.tools.sim.pantilt.dynamixel import status_packet
from support.bench import pantilt_bench


def golden(text):
    return bytes.fromhex("FF FF FD 00" + text)


PING, MODE_0 = golden("01 03 00 01 19 4E"), golden("01 06 00 03 0B 00 00 42 E3")
TORQUE_ON, WATCHDOG_5 = golden("01 06 00 03 40 00 01 DB 66"), golden("01 06 00 03 62 00 05 68 E4")
SYNC_WRITE = golden("FE 0D 00 83 66 00 02 00 01 64 00 02 9C FF E1 DB")
SYNC_READ, READ_70 = golden("FE 09 00 82 7E 00 0A 00 01 02 38 92"), golden("01 07 00 02 46 00 01 00 3C A3")
PONG, OK, OVERLOAD = map(
    golden, ["01 07 00 55 00 FC 03 2D 17 43", "01 04 00 55 00 A1 0C", "01 05 00 55 80 20 99 21"]
)
PLAIN = golden("01 0E 00 55 00 64 00 FB FF FF FF 00 08 00 00 81 35")
STUFFED = golden("02 0F 00 55 00 9C FF FF FF FF FF FD FD 03 00 00 1A B5")
STATUSES = {
    PONG: (1, 0, bytes.fromhex("FC 03 2D")),
    OK: (1, 0, b""),
    OVERLOAD: (1, 0x80, b"\x20"),
    PLAIN: (1, 0, bytes.fromhex("64 00 FB FF FF FF 00 08 00 00")),
    STUFFED: (2, 0, bytes.fromhex("9C FF FF FF FF FF FD 03 00 00")),
}
awkward_bytes = st.lists(
    st.sampled_from([b"\xff", b"\xfd", b"\0", b"\x55", b"\xff\xff\xfd"]), max_size=20
).map(b"".join)


def test_golden_requests():
    assert codec.crc16(b"123456789") == 0xFEE8
    assert codec.packet(1, 0x01) == PING
    assert codec.packet(1, 0x02, bytes([70, 0, 1, 0])) == READ_70
    writes = [(codec.MODE, 0, MODE_0), (codec.TORQUE_ENABLE, 1, TORQUE_ON), (codec.WATCHDOG, 5, WATCHDOG_5)]
    for item, value, packet in writes:
        assert codec.packet(1, 0x03, bytes([item.address, 0]) + item.layout.pack(value)) == packet
    assert codec.sync_write(codec.GOAL_CURRENT, [1, 2], [100, -100]) == SYNC_WRITE
    assert codec.sync_read(codec.MOTION, [1, 2]) == SYNC_READ


@pytest.mark.parametrize("packet", STATUSES)
def test_golden_replies(packet):
    assert list(codec.StatusReader().feed(packet)) == [STATUSES[packet]]
    assert status_packet(*STATUSES[packet]) == packet


def test_golden_motion():
    assert [codec.MOTION.layout.unpack(STATUSES[p][2]) for p in (PLAIN, STUFFED)] == [
        (100, 2048),
        (-100, 1021),
    ]


def test_the_emulator_obeys_golden_requests():
    bench = pantilt_bench("pantilt-serial")
    bus = bench.emulator
    bus.servos[0][servo.MODEL], bus.servos[0][servo.DRIVE_MODE] = servo.XM430_W350, 0

    def ask(request):
        bus.receive(request, bench.now_s)
        bench.go_silent(0.005)
        return [bus.outbox.popleft()[1] for _ in list(bus.outbox)]

    assert [ask(p) for p in (PING, MODE_0, SYNC_WRITE, WATCHDOG_5, TORQUE_ON)] == [
        [PONG],
        [OK],
        [],
        [OK],
        [OK],
    ]
    assert ask(SYNC_READ)[0] == status_packet(1, 0, bytes.fromhex("64 00 00 00 00 00 00 08 00 00"))
    assert bus.servos[1][servo.GOAL_CURRENT] == -100
    bus.servos[0].fail(servo.OVERLOAD)
    assert ask(READ_70) == [OVERLOAD]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(awkward_bytes, awkward_bytes), max_size=4), st.integers(1, 40))
def test_replies_are_found_among_rubbish_however_the_stream_is_cut(pieces, chunk):
    stream = b"".join(rubbish + status_packet(7, 0, data) for rubbish, data in pieces)
    reader = codec.StatusReader()
    found = [status for at in range(0, len(stream), chunk) for status in reader.feed(stream[at : at + chunk])]
    assert found == [(7, 0, data) for _, data in pieces]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(awkward_bytes)
def test_both_sides_stuff_alike(data):
    assert codec.packet(3, codec.STATUS, b"\0" + data) == status_packet(3, 0, data)


def test_any_flipped_bit_costs_that_reply_alone():
    for bit in range(8 * len(STUFFED)):
        damaged = (int.from_bytes(STUFFED) ^ 1 << bit).to_bytes(len(STUFFED))
        assert list(codec.StatusReader().feed(damaged + PLAIN)) == [STATUSES[PLAIN]]


def test_an_echo_of_the_request_is_no_reply():
    assert list(codec.StatusReader().feed(SYNC_WRITE + SYNC_READ + PLAIN)) == [STATUSES[PLAIN]]
