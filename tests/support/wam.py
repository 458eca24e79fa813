"""A WAM driver wired to its emulator through a cable that a test can tamper with."""

import bisect
import importlib.util
import json
from pathlib import Path

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.drivers.context import DriverContext
from gazed.drivers.wam.backend import build_wam
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import DeviceError
from gazed.rt_loop.tick import TICK
from gazed.tools.sim.lockstep import Lockstep
from gazed.tools.sim.wam.world import WamWorld
from gazed.tools.sim.world import CanFrame, Emulator

VECTORS = json.loads(Path(__file__).with_name("wam_vectors.json").read_text())
TRANSCRIPTS = {transcript["name"]: transcript for transcript in VECTORS["transcripts"]}
POSITION_IDS = [0x403 | node << 5 for node in range(1, 8)]
needs_libbarrett = pytest.mark.skipif(
    importlib.util.find_spec("gazed_libbarrett") is None,
    reason="libbarrett's binding is not installed; see drivers/libbarrett/README.md",
)
BACKENDS = ["builtin", pytest.param("libbarrett", marks=needs_libbarrett)]


def frame(text):
    can_id, data = text.split("#")
    return CanFrame(int(can_id, 16), bytes.fromhex(data))


def text(packet):
    return f"{packet.can_id:03X}#{packet.data.hex().upper()}"


class Cable(Emulator):
    """`uplink` maps a frame to the frames that arrive; `downlink` does so for (time, frame) pairs."""

    def __init__(self, far_end):
        super().__init__()
        self.far_end = far_end
        self.sent = []
        """The host's frames, each with its time."""
        self.mend()

    def mend(self):
        self.uplink = lambda packet: [packet]
        self.downlink = lambda time_s, packet: [(time_s, packet)]

    def lose(self, share, seed):
        random = np.random.default_rng(seed)
        self.uplink = lambda packet: [packet] * (random.random() >= share)
        self.downlink = lambda time_s, packet: [(time_s, packet)] * (random.random() >= share)

    def texts(self, since_s=0.0):
        return [text(packet) for time_s, packet in self.sent if time_s >= since_s]

    def receive(self, packet, now_s):
        self.sent.append((now_s, packet))
        for arrived in self.uplink(packet):
            self.far_end.receive(arrived, now_s)
        self._carry()

    def advance(self, now_s):
        self.far_end.advance(now_s)
        self._carry()

    def _carry(self):
        while self.far_end.outbox:
            for entry in self.downlink(*self.far_end.outbox.popleft()):
                bisect.insort(self.outbox, entry, key=lambda entry: entry[0])


def tap(world):
    world.emulators["joints"] = cable = Cable(world.wam)
    return cable


class Bench:
    """Ticks the driver alone. The test sets `effort`; what the driver raises goes to `errors`."""

    def __init__(self, backend="builtin", preset="wam", settings=None, **world_options):
        self.rig = change(load_rig(preset), {"devices.joints.backend": backend} | (settings or {}))
        self.world = WamWorld(self.rig, "ideal", 1000, **world_options)
        self.wam, self.pendant, self.cable = self.world.wam, self.world.pendant, tap(self.world)
        self.lockstep = Lockstep(self.rig, self.world)
        self.context = DriverContext(self.rig, "joints", new_record(TICK), self.lockstep, self.lockstep)
        self.driver = build_wam(self.rig.devices.joints, self.context)
        self.position_rad, self.captured_s = map(self.context.per_axis, ("position_rad", "captured_s"))
        self.effort = np.zeros(self.rig.axes)
        self.errors = []

    @property
    def now_s(self):
        return self.lockstep.now()

    def tick(self, count=1):
        period_s = self.rig.loop.period_s
        for _ in range(count):
            self.lockstep.sleep_until((int(self.now_s / period_s + 1e-6) + 1) * period_s)
            try:
                self.driver.read(self.now_s)
                self.driver.write(self.now_s, self.effort.copy())
            except DeviceError as error:
                self.errors.append(error)

    def run(self, duration_s):
        self.tick(round(duration_s * self.rig.loop.rate_hz))

    def until(self, condition, timeout_s=5.0):
        """Returns how many ticks it took."""
        for count in range(round(timeout_s * self.rig.loop.rate_hz)):
            if condition():
                return count
            self.tick()
        raise AssertionError(f"timed out: {self.driver.note}; {self.errors}")

    def connect(self):
        self.until(lambda: self.driver.link == Link.READY, 10.0)
        return self

    def home(self):
        self.driver.home()
        self.until(lambda: self.driver.zeroed and self.driver.link == Link.READY)
        return self

    def power(self):
        self.connect().driver.power_on()
        self.until(lambda: self.driver.link == Link.POWERED)
        return self

    def error(self, timeout_s=3.0):
        self.until(lambda: self.errors, timeout_s)
        return self.errors.pop(0)

    def is_braked(self):
        return self.world.plant.braking_nm_s_rad.all() and not self.world.plant.torque_nm.any()

    def position_error_rad(self):
        return np.abs(self.position_rad - self.world.position_rad()).max()
