"""The real loop, state machine and limits around devices and controllers that a test dictates."""

import numpy as np

from gazed.config.load import load_rig
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.device import Device, Link
from gazed.rt_loop.loop import Loop
from gazed.rt_loop.safety.supervisor import ROLES
from gazed.rt_loop.tick import TICK, Mode, Phase


class Clock:
    now_s = 100.0

    def now(self):
        return self.now_s

    def sleep_until(self, deadline_s):
        self.now_s = max(self.now_s, deadline_s)


class Motors(Device):
    link = Link.READY
    silent = False
    takes_power = True
    error = None

    def __init__(self, ticks, axes):
        self._ticks, self._axes = ticks, axes
        self.position = np.zeros(axes.stop - axes.start)
        self.speed = np.zeros_like(self.position)
        self.driven = np.zeros_like(self.position)

    def read(self, now_s):
        if self.error:
            raise self.error
        if not self.silent:
            self.position += self.speed * min(now_s - self.heard_s, 0.1)
            self._ticks["position_rad"][0, self._axes] = self.position
            self._ticks["captured_s"][0, self._axes] = self.heard_s = now_s

    def write(self, now_s, effort):
        self.driven[:] = effort if self.link == Link.POWERED else 0

    def power_on(self):
        if self.takes_power:
            self.link = Link.POWERED

    def power_off(self):
        self.link = min(self.link, Link.READY)

    def close(self):
        self.power_off()
        self.driven[:] = 0


class Pilot:
    """Commands `wish` in every mode, and rests when told to."""

    error = None
    rests = False

    def __init__(self, ticks, parts):
        self.ticks, self.controllers = ticks, parts
        self.wish = np.full(ticks["command"].shape[1], 0.5)

    def control(self):
        if self.error:
            raise self.error
        self.ticks["command"] = self.wish
        stopping = self.ticks["mode"] >= Mode.HOLD
        self.ticks["phase"] = np.where(stopping & self.rests, Phase.RESTING, Phase.TRACKING)

    def learn(self):
        pass


class BareLoop:
    def __init__(self, preset="wam", *settings):
        self.rig = rig = load_rig(preset, settings)
        self.ticks, self.clock = new_record(TICK), Clock()
        part, role = next((p, r) for p, r in ROLES.items() if getattr(rig.devices, r))
        self.motors, self.pilot = Motors(self.ticks, rig.axes_of(role)), Pilot(self.ticks, [part])
        if rig.mechanism:
            self.motors.position[:] = rig.mechanism.ready_rad
        devices = {role: self.motors}
        if rig.devices.imu:
            self.imu = devices["imu"] = Motors(self.ticks, slice(0, 0))
        self.loop = Loop(rig, self.pilot, devices, self.clock)
        self.supervisor, self._part = self.loop.supervisor, part
        self.step(2)

    def armed(self):
        self.supervisor.arm()
        self.step(3)
        return self

    def step(self, ticks=1):
        for _ in range(ticks):
            self.loop.step()

    def wait(self, duration_s):
        self.step(round(duration_s * self.rig.loop.rate_hz))

    @property
    def mode(self):
        return Mode(self.ticks["mode"][0, self._part])

    @property
    def causes(self):
        return [fault.cause for fault in self.supervisor.faults]
