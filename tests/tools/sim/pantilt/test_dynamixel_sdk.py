"""The vendor's client against the emulator, on a pty."""

import threading
import time

import dynamixel_sdk as sdk
import pytest

from gazed.config.load import load_rig
from gazed.tools.sim.pantilt import servo
from gazed.tools.sim.pantilt.world import PantiltWorld
from gazed.tools.sim.server import PtyEndpoint, WorldClock, serve

PATIENCE_MS = 5000


@pytest.fixture
def bus(request):
    rig = load_rig(getattr(request, "param", "pantilt-serial"), ["devices.joints.zero_counts=[1021,2048]"])
    world = PantiltWorld(rig, "ideal")
    world.plant.coulomb_nm[:] = 1e4
    for each in world.emulators["joints"].servos:
        each[servo.MODEL], each[servo.DRIVE_MODE] = servo.XL430 if rig.takes_speeds else servo.XM430_W350, 0
    endpoint = PtyEndpoint(rig.devices.joints.link, world.emulators["joints"])
    stop = threading.Event()
    thread = threading.Thread(
        target=serve, args=(world, [endpoint], WorldClock(world), lambda: not stop.is_set())
    )
    thread.start()
    port = sdk.PortHandler(endpoint.link.port)
    try:
        assert port.setBaudRate(endpoint.link.baud)
        port.setPacketTimeout = lambda _: port.setPacketTimeoutMillis(PATIENCE_MS)
        yield sdk.PacketHandler(2.0), port, world
        port.closePort()
    finally:
        stop.set()
        thread.join()
        endpoint.close()


def test_set_up_drive_and_read(bus):
    client, port, world = bus
    for servo_id in (1, 2):
        assert client.ping(port, servo_id) == (1020, sdk.COMM_SUCCESS, 0)
        assert client.write1ByteTxRx(port, servo_id, servo.MODE, 0) == (sdk.COMM_SUCCESS, 0)
        assert client.read2ByteTxRx(port, servo_id, servo.GOAL_CURRENT) == (1193, sdk.COMM_SUCCESS, 0)
    goals, motion = (
        sdk.GroupSyncWrite(port, client, servo.GOAL_CURRENT, 2),
        sdk.GroupSyncRead(port, client, 126, 10),
    )
    for servo_id, goal in ((1, 100), (2, -100)):
        goals.addParam(servo_id, list(goal.to_bytes(2, "little", signed=True)))
        motion.addParam(servo_id)
    assert goals.txPacket() == sdk.COMM_SUCCESS
    for servo_id in (1, 2):
        assert client.write1ByteTxRx(port, servo_id, servo.TORQUE, 1) == (sdk.COMM_SUCCESS, 0)
    deadline_s = time.monotonic() + PATIENCE_MS / 1e3
    while not all(world.effort()) and time.monotonic() < deadline_s:
        time.sleep(0.005)
    assert motion.txRxPacket() == sdk.COMM_SUCCESS
    assert [motion.getData(i, servo.CURRENT, 2) for i in (1, 2)] == [100, 2**16 - 100]
    assert [motion.getData(i, servo.POSITION, 4) for i in (1, 2)] == [1021, 2048 + 782]
    assert world.effort() == pytest.approx([0.479, -0.479], abs=1e-3)


@pytest.mark.parametrize("bus", ["pantilt-speed"], indirect=True)
def test_an_xl430_by_the_addresses_of_its_manual(bus):
    client, port, _ = bus
    assert client.ping(port, 1) == (1060, sdk.COMM_SUCCESS, 0)
    assert client.write1ByteTxRx(port, 1, 11, 0)[1] == sdk.ERRNUM_DATA_RANGE
    assert client.write1ByteTxRx(port, 1, 11, 1) == (sdk.COMM_SUCCESS, 0)
    assert (client.read2ByteTxRx(port, 1, 36)[0], client.read4ByteTxRx(port, 1, 44)[0]) == (885, 265)
    assert client.write4ByteTxRx(port, 1, 104, 266)[1] == sdk.ERRNUM_DATA_LIMIT
    client.write2ByteTxRx(port, 1, 100, 354)
    client.write4ByteTxRx(port, 1, 104, 200)
    client.write1ByteTxRx(port, 1, 64, 1)
    deadline_s = time.monotonic() + PATIENCE_MS / 1e3
    while (load := client.read2ByteTxRx(port, 1, 126)[0]) < 399 and time.monotonic() < deadline_s:
        time.sleep(0.005)
    assert load == pytest.approx(400, abs=1)


def test_refusals_alerts_and_stuffing(bus):
    client, port, world = bus
    assert client.write2ByteTxRx(port, 1, servo.GOAL_CURRENT, 1194)[1] == sdk.ERRNUM_DATA_LIMIT
    client.write1ByteTxRx(port, 1, servo.TORQUE, 1)
    assert client.write1ByteTxRx(port, 1, servo.MODE, 0)[1] == sdk.ERRNUM_ACCESS
    client.write1ByteTxRx(port, 1, servo.WATCHDOG, 1)
    first, second = world.emulators["joints"].servos
    deadline_s = time.monotonic() + PATIENCE_MS / 1e3
    while first[servo.WATCHDOG] > 0 and time.monotonic() < deadline_s:
        time.sleep(0.005)
    assert client.read1ByteTxRx(port, 1, servo.WATCHDOG)[0] == 0xFF
    assert client.write2ByteTxRx(port, 1, servo.GOAL_CURRENT, 1)[1] == sdk.ERRNUM_DATA_RANGE
    second[servo.HOMING_OFFSET] = 0x00FDFFFF
    assert client.read4ByteTxRx(port, 2, servo.HOMING_OFFSET) == (0x00FDFFFF, sdk.COMM_SUCCESS, 0)
    second.fail(servo.OVERLOAD)
    assert client.read1ByteTxRx(port, 2, servo.HARDWARE_ERROR) == (0x20, sdk.COMM_SUCCESS, sdk.ERRBIT_ALERT)
    assert client.reboot(port, 2) == (sdk.COMM_SUCCESS, 0)
