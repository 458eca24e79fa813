import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.drivers.roboclaw import codec
from gazed.drivers.roboclaw.codec import Command
from support.roboclaw_vectors import READS, WRITES

quick = settings(derandomize=True, max_examples=100, deadline=None)


def request_for(command):
    return codec.read(0x80, Command(command), ">I" if command == Command.STATUS else None)


@pytest.mark.parametrize(("command", "fields", "packet"), WRITES)
def test_writes_match_the_vendors_bytes(command, fields, packet):
    assert codec.write(0x80, Command(command), *fields).packet == bytes.fromhex(packet)


@pytest.mark.parametrize(("command", "fields", "reply"), READS)
def test_replies_decode_and_no_flipped_bit_or_wrong_length_does(command, fields, reply):
    request, reply = request_for(command), bytes.fromhex(reply)
    assert request.packet == bytes((0x80, command))
    assert request.decode(reply) == fields
    for bit in range(8 * len(reply)):
        assert request.decode((int.from_bytes(reply) ^ 1 << bit).to_bytes(len(reply))) is None
    assert request.decode(reply[:-1]) is None
    assert request.decode(reply + b"\0") is None


def test_only_ff_acknowledges():
    request = codec.write(0x80, Command.SET_DUTIES, 0, 0)
    assert [byte for byte in range(256) if request.decode(bytes((byte,))) is not None] == [0xFF]


@quick
@given(st.floats(), st.floats(0, 6553.5))
def test_a_duty_always_fits_and_never_has_the_wrong_sign(voltage_v, battery_v):
    duty = codec.duty(voltage_v, battery_v)
    assert abs(duty) <= 32767
    assert duty == 0 or math.copysign(1, duty) == math.copysign(1, voltage_v)


def test_voltage_is_a_share_of_the_battery():
    assert [codec.duty(v, 12.0) for v in (6.0, -3.0, 40.0, math.nan)] == [16384, -8192, 32767, 0]


@quick
@given(st.integers(0, 2**32 - 1), st.integers(-(2**31), 2**31 - 1))
def test_counts_survive_wrapping(start, moved):
    assert codec.counts_between(start, (start + moved) % 2**32) == moved


@quick
@given(st.binary(max_size=60))
def test_garbage_is_no_version(reply):
    assert codec.decode_version(b"\x80\x15", reply) is None
