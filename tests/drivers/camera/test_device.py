import socket

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.drivers.camera.device import CameraDevice
from gazed.drivers.camera.frame import ArrivalClock
from gazed.drivers.camera.sighting import SIGHTING
from gazed.drivers.context import DriverContext
from gazed.drivers.ports import SystemPorts
from gazed.rt_loop.clock import MonotonicClock
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.device import Link
from gazed.rt_loop.tick import TICK


@pytest.fixture
def wired():
    rig, ticks = load_rig("rover"), new_record(TICK)
    loop_end, camera_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with loop_end, camera_end:
        context = DriverContext(rig, "camera", ticks, SystemPorts(loop_end.fileno()), MonotonicClock())
        yield CameraDevice(rig.devices.camera, context), ticks, camera_end


def test_the_newest_sighting_fills_its_own_fields_only(wired):
    device, ticks, camera = wired
    for value in (1, 2):
        camera.send(np.full((), value, SIGHTING).tobytes())
    device.read(5.0)
    assert device.link == Link.READY
    for name in TICK.names:
        assert (ticks[name] == (2 if name.startswith("sighting_") else 0)).all()


def test_damage_is_counted_and_silence_is_no_error(wired):
    device, ticks, camera = wired
    sighting = np.ones((), SIGHTING)
    camera.send(sighting.tobytes())
    sighting["depth_m"] = np.nan
    for message in (sighting.tobytes(), b"short", bytes(5000)):
        camera.send(message)
    device.read(5.0)
    camera.close()
    device.read(6.0)
    assert (device.bad_frames, device.link, ticks["sighting_depth_m"][0]) == (3, Link.CONNECTING, 1)


def test_the_cameras_counter_removes_jitter_across_its_wrap_and_a_restart():
    clock, random = ArrivalClock(0.125e-3), np.random.default_rng(0)
    for count in range(300):
        ticks = 2**32 - 267 * 50 + 267 * count if count < 150 else 267 * (count - 150)
        true_s = 100 + count * 267 * 0.125e-3
        steady_s = clock.steady(ticks % 2**32, true_s + random.uniform(0, 0.02))
        assert 0 <= steady_s - true_s < (0.003 if count % 150 > 30 else 0.021)
