import math
import threading
import time

import pytest
from basicmicro import Basicmicro

from gazed.tools.sim.rover.world import RoverWorld
from gazed.tools.sim.server import PtyEndpoint, WorldClock, serve
from support.roboclaw_vectors import READS, WRITES
from support.rover import rover_rig

FORWARD = bytes.fromhex(WRITES[0][2])


def ask(world, packet):
    world.roboclaw.receive(packet, world.time_s)
    world.advance_to(world.time_s + 0.002)
    reply = b"".join(data for _, data in world.roboclaw.outbox)
    world.roboclaw.outbox.clear()
    return reply


@pytest.fixture
def world():
    return RoverWorld(rover_rig())


def test_the_vendors_writes_are_carried_out(world):
    assert [ask(world, bytes.fromhex(packet)) for _, _, packet in reversed(WRITES)] == [b"\xff"] * len(WRITES)
    assert world.plant.duty == pytest.approx([0.5, -0.25], abs=1e-4)
    assert (world.roboclaw.timeout_s, world.roboclaw.current_limits_a[0]) == (0.2, 5.0)


@pytest.mark.parametrize(("command", "reply"), [(command, reply) for command, _, reply in READS])
def test_replies_are_the_bytes_that_the_vendor_accepts(world, command, reply):
    assert ask(world, bytes.fromhex("80 14 49 2D")) == b"\xff"
    board, plant = world.roboclaw, world.plant
    board.timeout_s, board.status, plant.current_noise_a = 0.2, 0x00080001, 0.0
    plant["battery_v"][:], plant["current_a"][:] = 12.4, (1.5, -0.75)
    plant["motor_rad"][:] = [counts * math.tau / 4096 for counts in (100000.5, -1.5)]
    assert ask(world, bytes((0x80, command))) == bytes.fromhex(reply)


@pytest.mark.parametrize("packet", [FORWARD[:-1] + b"\0", b"\x81" + FORWARD[1:], b"\x80\xfe"])
def test_an_invalid_packet_gets_no_answer(world, packet):
    assert ask(world, packet) == b""
    assert not world.plant.duty.any()


@pytest.mark.parametrize(("gap_s", "reply"), [(0.005, b"\xff"), (0.015, b"")])
def test_a_long_gap_drops_a_packet(world, gap_s, reply):
    ask(world, FORWARD[:3])
    world.advance_to(gap_s)
    assert ask(world, FORWARD[3:]) == reply


def test_the_timeout_is_off_until_set_and_reads_feed_it(world):
    ask(world, FORWARD)
    world.advance_to(1.0)
    assert world.plant.duty.all()
    ask(world, bytes.fromhex(WRITES[2][2]))
    for time_s in (1.15, 1.3, 1.45):
        world.advance_to(time_s)
        assert world.plant.duty.all()
        ask(world, b"\x80\x18")
    world.advance_to(1.66)
    assert not world.plant.duty.any()


def test_the_vendors_client_drives_it_over_a_pty(world):
    endpoint, done = PtyEndpoint(rover_rig().devices.wheels.link, world.roboclaw), threading.Event()
    server = threading.Thread(
        target=serve, args=(world, [endpoint], WorldClock(world), lambda: not done.is_set())
    )
    world.plant.step()
    server.start()
    client = Basicmicro(endpoint.link.port, 460800, timeout=5.0)
    try:
        assert client.Open()
        assert "Roboclaw" in client.ReadVersion(0x80)[1]
        assert client.ResetEncoders(0x80)
        assert client.ReadMainBatteryVoltage(0x80) == (True, 240)
        assert client.DutyM1M2(0x80, 16384, -8192)
        until_s, deadline_s = world.time_s + 1.0, time.monotonic() + 60
        while world.time_s < until_s and time.monotonic() < deadline_s:
            time.sleep(0.02)
        _, right, left = client.GetEncoders(0x80)
        assert 3000 < right < 2**31 < left
        assert client.GetISpeeds(0x80)[1] == pytest.approx(world.plant.wheel_rad_s[0] * 652, abs=400)
        assert client.ReadPWMs(0x80) == (True, 16384, -8192)
        assert client.ReadCurrents(0x80)[1] > 10
        assert client.SetTimeout(0x80, 0.2)
        assert client.GetTimeout(0x80) == (True, pytest.approx(0.2))
    finally:
        client.close()
        done.set()
        server.join()
        endpoint.close()
