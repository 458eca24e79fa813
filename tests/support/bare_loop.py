"""The real loop, state machine and limits around devices and controllers that a test dictates."""

import numpy as np

from gazed.config.load import load_rig
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.device import Device, Link
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.loop import Loop
from gazed.rt_loop.pilot import Pilot
from gazed.rt_loop.tick import ROLES, TICK, Mode, Phase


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

    def __init__(self, ticks, axes, delay_s=0.0):
        self._ticks, self._axes, self._delay_s = ticks, axes, delay_s
        self.position = np.zeros(axes.stop - axes.start)
        self.speed = np.zeros_like(self.position)
        self.driven = np.zeros_like(self.position)

    def read(self, now_s):
        if self.error:
            raise self.error
        if not self.silent:
            self.position += self.speed * min(now_s - self.heard_s, 0.1)
            self._ticks["position_rad"][0, self._axes] = self.position
            self._ticks["captured_s"][0, self._axes], self.heard_s = now_s - self._delay_s, now_s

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


class Controller:
    """Commands `wish` in every mode, and rests when told to. Its reference is `off` from the position."""

    error = None
    rests = False
    off = 0.0
    phase = Phase.TRACKING

    def __init__(self, ticks, part, axes):
        self.ticks, self._part, self._axes = ticks, part, axes
        self.wish = np.full(axes.stop - axes.start, 0.5)

    def control(self):
        if self.error:
            raise self.error
        tick, part, axes = self.ticks[0], self._part, self._axes
        tick["command"][axes] = self.wish
        tick["reference"][axes] = tick["speed_rad_s" if part else "position_rad"][axes] + self.off
        tick["phase"][part] = Phase.RESTING if self.rests and tick["mode"][part] >= Mode.HOLD else self.phase

    def learn(self):
        pass


class BarePilot(Pilot):
    def __init__(self, rig, ticks, controllers):
        self.rig, self.ticks, self.controllers = rig, ticks, controllers


def lose_daemon(supervisor):
    """As the loop's server does."""
    supervisor.trip(Cause.DAEMON_LOST, "it died")
    supervisor.shut_down()


class BareLoop:
    """`motors` and `pilot` are the device and the controller of the first part."""

    def __init__(self, preset="wam", *settings, coupling=None):
        self.rig = rig = load_rig(preset, settings)
        self.ticks, self.clock = new_record(TICK), Clock()
        axes = {part: rig.axes_of(role) for part, role in ROLES.items() if getattr(rig.devices, role)}
        self.devices = {
            part: Motors(self.ticks, its, rig.link_delays_s()[its.start]) for part, its in axes.items()
        }
        self.controllers = {part: Controller(self.ticks, part, its) for part, its in axes.items()}
        self._part = min(axes)
        self.motors, self.pilot = self.devices[self._part], self.controllers[self._part]
        if rig.mechanism:
            self.motors.position[:], self.motors.coupling = rig.mechanism.ready_rad, coupling
        devices = {ROLES[part]: device for part, device in self.devices.items()}
        if rig.devices.imu:
            self.imu = devices["imu"] = Motors(self.ticks, slice(0, 0))
        self.loop = Loop(rig, BarePilot(rig, self.ticks, self.controllers), devices, self.clock)
        self.supervisor = self.loop.supervisor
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
