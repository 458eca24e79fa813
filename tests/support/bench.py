"""One driver wired to its emulator in lockstep, with no loop around it."""

from collections import deque

import numpy as np

from gazed.config.load import load_rig
from gazed.daemon.wiring import build_device
from gazed.drivers.context import DriverContext
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import DeviceError
from gazed.rt_loop.tick import TICK
from gazed.tools.sim.lockstep import Lockstep
from gazed.tools.sim.pantilt.motion import GeneratedMotion
from gazed.tools.sim.pantilt.world import PantiltWorld

STILL = GeneratedMotion(0, (0.0, 0.0, 0.0))
JAMMED_NM = 1e4


class Bench:
    def __init__(self, rig, world, role):
        self.rig, self.world, self.role = rig, world, role
        self.emulator = world.emulators[role]
        self.lockstep, self.ticks = Lockstep(rig, world), new_record(TICK)
        self.context = DriverContext(rig, role, self.ticks, self.lockstep, self.lockstep)
        self.device = build_device(getattr(rig.devices, role), self.context)
        self.effort = self.context.per_axis("effort")
        self.command = np.zeros(len(self.effort))
        self.errors = []

    @property
    def now_s(self):
        return self.lockstep.now()

    def applied(self):
        return np.array(self.world.effort())

    def tick(self):
        period_s = self.rig.loop.period_s
        self.ticks["index"] = index = int(self.now_s / period_s + 1e-6) + 1
        self.lockstep.sleep_until(index * period_s)
        try:
            self.device.read(self.now_s)
            self.effort[:] = self.command
            self.device.constrain(self.effort)
            self.device.write(self.now_s, self.effort)
        except DeviceError as error:
            self.errors.append(error)

    def ticking(self, duration_s):
        end_s = self.now_s + duration_s
        while self.now_s < end_s - 1e-9:
            self.tick()
            yield self.now_s

    def run(self, duration_s):
        """Returns the largest effort that any motor applied meanwhile."""
        return max(abs(self.applied()).max() for _ in self.ticking(duration_s))

    def until(self, condition, timeout_s=6.0):
        assert any(condition() for _ in self.ticking(timeout_s)), (self.device.note, self.errors)

    def go_silent(self, duration_s):
        self.lockstep.sleep_until(self.now_s + duration_s)

    def connect(self):
        self.until(lambda: self.device.link == Link.READY)
        return self

    def arm(self):
        self.connect()
        if not self.device.zeroed:
            self.device.home()
            self.connect()
        self.device.power_on()
        self.until(lambda: self.device.link == Link.POWERED or self.errors)
        return self

    def failure(self):
        """Runs until the driver raises, and returns the message."""
        self.until(lambda: self.errors)
        return str(self.errors.pop())

    def tamper(self, outgoing=None, incoming=None):
        """Each function returns the packet to deliver, or None to lose it."""
        emulator = self.emulator
        if outgoing:
            receive = type(emulator).receive
            emulator.receive = lambda packet, now_s: (
                (kept := outgoing(packet)) and receive(emulator, kept, now_s)
            )
        if incoming:
            emulator.outbox = _TamperedOutbox(emulator.outbox, incoming)


class SpeedBench(Bench):
    def applied(self):
        """The speed that each servo's own loop is working to."""
        motors = getattr(self.emulator, "axes", None) or self.emulator.servos
        ratios = getattr(self.rig.devices.joints, "motor_per_joint", 1.0)
        return self.world.plant.powered * [motor.speed_loop.goal_rad_s for motor in motors] / ratios


class _TamperedOutbox(deque):
    def __init__(self, entries, tamper):
        super().__init__(entries)
        self._tamper = tamper

    def append(self, entry):
        self.insert(len(self), entry)

    def insert(self, index, entry):
        if packet := self._tamper(entry[1]):
            super().insert(index, (entry[0], packet))


def pantilt_bench(preset, *settings, role="joints", jammed=True, motion=STILL, **options):
    rig = load_rig(preset, settings)
    world = PantiltWorld(rig, "ideal", 0, motion, **options)
    if jammed:
        world.plant.coulomb_nm[:] = JAMMED_NM
    return (SpeedBench if rig.takes_speeds else Bench)(rig, world, role)
