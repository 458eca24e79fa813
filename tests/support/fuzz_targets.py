"""What must hold of every decoder and reader for any bytes, and sound inputs for a fuzzer to start from."""

import binascii
import contextlib
import functools
import json
import math
import os
import struct
import tempfile
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import can
import numpy as np

from gazed.config.errors import InputError
from gazed.config.load import change, load_rig, preset_names, read_rig_text, to_toml
from gazed.daemon import requests
from gazed.daemon.commands import checked_settings
from gazed.daemon.marker import Marker
from gazed.drivers.camera.device import CameraDevice
from gazed.drivers.camera.sighting import SIGHTING
from gazed.drivers.can_port import CanPort
from gazed.drivers.context import DriverContext
from gazed.drivers.dynamixel import codec as dynamixel
from gazed.drivers.odrive.driver import OdriveDriver
from gazed.drivers.roboclaw import codec as roboclaw
from gazed.drivers.slcan import SlcanBus
from gazed.drivers.vn100 import codec as vn100
from gazed.drivers.wam.bus import PuckBus
from gazed.drivers.wam.supervisor import Supervisor
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import DeviceError
from gazed.rt_loop.tick import TICK
from gazed.tools.sim.pantilt.motion import RecordedMotion
from gazed.tools.sim.pantilt.motion_file import read_motion

TARGETS = {}
SPLIT = b"\xa5\x5a"
preset = functools.cache(load_rig)


def target(*seeds):
    def register(check):
        TARGETS[check.__name__] = check, seeds
        return check

    return register


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="gazed-fuzz-")


def saved(data, name="input"):
    path = Path(_scratch().name, name)
    path.write_bytes(data)
    return path


def context_of(name, role, **ports):
    clock = SimpleNamespace(now=lambda: 1.0)
    return DriverContext(preset(name), role, new_record(TICK), SimpleNamespace(**ports), clock)


def can_context(name, data):
    """Each piece of `data` is a frame: two bytes of id, then up to eight of data."""
    frames = deque(
        can.Message(1.0, int.from_bytes(piece[:2]) & 0x7FF, False, data=piece[2:10])
        for piece in data.split(SPLIT)
    )
    bus = SimpleNamespace(recv=lambda _: frames.popleft() if frames else None, send=lambda *_: None)
    return context_of(name, "joints", open_can=lambda link: bus)


def is_finite(ticks):
    return all(np.isfinite(ticks[name]).all() for name in TICK.names)


def frames(*texts):
    return SPLIT.join(map(bytes.fromhex, texts))


@target(frames("0423800010", "0546 88000200", "0546 AB0049926F0E", "0426 95003000"))
def wam(data):
    context = can_context("wam", data)
    bus = PuckBus(context.rig.devices.joints, context, 7)
    bus.open()
    supervisor = Supervisor(bus, context.rig.devices.joints, context, 197)
    bus.missing = bus.all_motors
    bus.drain()
    for tick in range(8):
        supervisor.poll(0.1 * tick, False)
        supervisor.update(0.1 * tick, True)
    assert not supervisor.driving, "one burst of frames must not activate the arm"
    assert is_finite(context.ticks)


@target(
    frames("0000 0204043A00060A00", "0001 0000000008000000", "0029 0000803F00000000", "0015 00000C420000C07F")
)
def odrive(data):
    context = can_context("pantilt", data)
    driver = OdriveDriver(context.rig.devices.joints, context)
    driver._port.open()
    driver.now_s, driver.link = 1.0, Link.POWERED
    with contextlib.suppress(DeviceError):
        driver.listen()
    assert is_finite(context.ticks)


def assert_cuts_do_not_matter(reader, data):
    whole, pieces = reader(), reader()
    found = list(whole.feed(data.replace(SPLIT, b"")))
    assert found == [item for piece in data.split(SPLIT) for item in pieces.feed(piece)]
    return found


@target(dynamixel.packet(1, dynamixel.STATUS, b"\0\xff\xff\xfd\x01") + SPLIT + dynamixel.HEADER)
def dynamixel_status(data):
    assert_cuts_do_not_matter(dynamixel.StatusReader, data)
    # A fuzzer seldom hits on a checksum, so the same bytes also go as a sound packet.
    body = data[:40].ljust(1, b"\0")
    (status,) = dynamixel.StatusReader().feed(dynamixel.packet(1, dynamixel.STATUS, body))
    assert status == (1, body[0], body[1:])


def sealed_sample(payload):
    body = b"\x01\x31\x01" + payload[:48].ljust(48, b"\0")
    return b"\xfa" + body + binascii.crc_hqx(body, 0).to_bytes(2)


_SAMPLE = struct.pack("<Q10f", 10**9, 0, 0, 0, 1, 0, 0, 0, 0, 0, -9.81)


@target(_SAMPLE, sealed_sample(_SAMPLE) + SPLIT + vn100.encode("VNERR,0C"))
def vn100_stream(data):
    found = assert_cuts_do_not_matter(vn100.StreamReader, data)
    for item in [*found, *vn100.StreamReader().feed(sealed_sample(data) + vn100.encode(f"VN{data[:30]!r}"))]:
        if isinstance(item, str):
            vn100.error_in(item)
            vn100.answers(item, vn100.READ_MODEL)
        else:
            assert math.isfinite(sum(item.rate_rad_s + item.acceleration_m_s2))
            assert abs(math.hypot(*item.attitude) - 1) < 0.02


@target(b"USB Roboclaw 2x15a v4.2.8\n\0", bytes(8), b"\xff")
def roboclaw_replies(data):
    Command = roboclaw.Command
    reads = [roboclaw.read(128, c) for c in (Command.ENCODERS, Command.CURRENTS, Command.BATTERY)]
    reads += [roboclaw.read(128, Command.STATUS, form.layout) for form in roboclaw.STATUS_FORMATS]
    for request in reads:
        sealed = data + binascii.crc_hqx(request.packet + data, 0).to_bytes(2)
        assert (request.decode(sealed) is None) == (len(sealed) != request.reply_bytes)
        assert request.decode(data) is None or binascii.crc_hqx(request.packet + data, 0) == 0
        assert (roboclaw.decode_version(request.packet, sealed) or "").isprintable()
    assert (roboclaw.write(128, Command.SET_DUTIES, 0, 0).decode(data) is None) == (data != b"\xff")


@target(b"t4233800010\r\az\rT000004230\rr0098\r")
def slcan(data):
    idle, writer = os.pipe()
    bus = SlcanBus.__new__(SlcanBus)
    can.BusABC.__init__(bus, "fuzz")
    bus._port, bus._received, bus._is_shutdown = idle, bytearray(data), True
    try:
        port = CanPort(SimpleNamespace(open_can=lambda link: bus), preset("wam").devices.joints.link, float)
        port.open()
        while count := port.receive():
            assert (port.inbox["can_id"][:count] <= 0x7FF).all()
            assert (port.inbox["length"][:count] <= 8).all()
    finally:
        os.close(idle)
        os.close(writer)


@target(bytes(SIGHTING.itemsize))
def sighting(data):
    pieces = iter(data.split(SPLIT))
    context = context_of(
        "rover", "camera", open_camera=lambda: SimpleNamespace(poll=lambda: next(pieces, b""))
    )
    CameraDevice(context.rig.devices.camera, context).read(1.0)
    assert is_finite(context.ticks)


def _request(command, **fields):
    return json.dumps({"command": command, "expires_s": 1.5} | fields).encode()


@target(
    _request("estop", cut=True),
    _request("look", target_m=[1, 0, 0.5], is_direction=True),
    _request("drive", speed_m_s=0.3, turn_rad_s=-1e-3, lasts_s=1),
    _request("follow", waypoints=[[1, 0, 0, 0]]),
    _request("set", settings=["gaze.law=pid", "gaze.target_m=[1, 0, 0]", "drive={law='pi'}"]),
)
def control_request(data):
    with contextlib.suppress(InputError):
        request = requests.parse_request(data)
        json.dumps(request.model_dump(), allow_nan=False)


@target(b"gaze.law=pid\ngaze.target_m=[1, 0, 0.5]", b"drive={law='pi'}", b"devices.joints.driver=odrive")
def live_setting(data):
    with contextlib.suppress(InputError):
        values = checked_settings(preset("scout"), data.decode(errors="replace").split("\n"))
        json.dumps(values, allow_nan=False)
        change(preset("scout"), values)


@target(*(read_rig_text(name).encode() for name in preset_names()))
def rig_file(data):
    try:
        rig = load_rig(saved(data))
    except InputError:
        return
    assert load_rig(saved(to_toml(rig).encode())) == rig


@target(
    b"time,wx,wy,wz\n0,0,0,0\n0.2,0.1,0,0\n0.4,0,1e-1,0\n0.6,0,0,0\n",
    b"Log\r\ntime (ms);wx [deg/s];wy;wz;ax;ay;az\r\n"
    + b"".join(b"%d;0,5;0;0;0;0;9,8\r\n" % (200 * i) for i in range(5)),
)
def motion_file(data):
    try:
        motion = RecordedMotion(read_motion(saved(data)))
    except InputError:
        return
    assert all(np.isfinite(part).all() for part in motion.poses(np.array([0.0, 0.3, 7.0])))


@target(b'{"format": 1, "faults": [{"cause": "estop", "detail": "x"}]}')
def marker(data):
    assert Marker(saved(data, "armed.json").parent).inherited_faults()
