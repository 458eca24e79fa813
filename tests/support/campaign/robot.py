"""A whole rig in lockstep, with a cable on each link and a log of what its motors really do."""

from collections import deque
from pathlib import Path

import gazed.config
from gazed.config.errors import InputError
from gazed.config.load import change, load_rig
from gazed.rt_loop.goals import Drive
from gazed.rt_loop.tick import State
from gazed.tools.evaluation.gaze import stage
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world, scenario_of
from support.wam import Cable

from .motors import Odrives, Pucks, Servos, SpeedServos, Wheels

RIGS = {
    "scout": ("scout", {"devices.camera": None}),
    "wam-late": ("wam", {"devices.joints.link_delay_ms": [0.0] * 4 + [100.0] * 3}),
    "pantilt": ("pantilt", {}),
    "pantilt-late": ("pantilt", {"devices.joints.link_delay_ms": [50.0]}),
    "pantilt-serial": ("pantilt-serial", {}),
    "pantilt-speed": ("pantilt-speed", {}),
    "gimbal": ("gimbal", {}),
    "wam": ("wam", {"loop.inject_delay_ms": 100.0}),
    "rover": ("rover", {"devices.camera": None}),
}
PRESETS = sorted(path.stem for path in Path(gazed.config.__file__).with_name("presets").glob("*.toml"))


def real_setting(rig, seed):
    """The scenario `real`, for every rig that has one."""
    try:
        return Setting(scenario_of(rig, Setting("real")), seed)
    except InputError:
        return Setting(seed=seed)


class Wire(Cable):
    """For CAN frames or serial bytes. It can also hold back what the host sends."""

    def __init__(self, far_end):
        super().__init__(far_end)
        self.sent = deque(maxlen=0)
        self.held = deque()

    def receive(self, packet, now_s):
        self.far_end.host_baud = self.host_baud
        super().receive(packet, now_s)

    def advance(self, now_s):
        self.far_end.host_baud = self.host_baud
        while self.held and self.held[0][0] <= now_s:
            self.far_end.receive(self.held.popleft()[1], now_s)
        super().advance(now_s)


class Robot(Run):
    def __init__(self, name, seed, changes=None):
        preset, settings = RIGS[name]
        rig = change(load_rig(preset), settings | (changes or {}))
        rig = rig if rig.chassis else stage(rig, seed)
        world = build_world(rig, real_setting(rig, seed), with_camera=False)
        self.motors = {}
        if joints := rig.devices.joints:
            kind = {"wam": Pucks, "odrive": Odrives, "dynamixel": Servos}[joints.driver]
            kind = SpeedServos if rig.takes_speeds else kind
            self.motors["joints"] = kind(rig, getattr(world, "head", world))
        if rig.chassis:
            self.motors["wheels"] = Wheels(rig, world)
        self.wires = world.emulators = {role: Wire(far_end) for role, far_end in world.emulators.items()}
        super().__init__(rig, world)
        self.log = []
        """For each step of the plant: time, and which motors are driven, their commands and true angles."""
        self._wants_goal = bool(rig.chassis)

    def start_log(self):
        world, step, motors = self.world, self.world.step, list(self.motors.values())

        def logged_step():
            told = [value for each in motors for value in each.told()]
            self.log.append((world.time_s, [each.is_driven() for each in motors], told, world.position_rad()))
            step()

        world.step = logged_step

    def tick(self):
        """With one goal for the wheels."""
        self.loop.step()
        if self._wants_goal and self.supervisor.state == State.ARMED:
            self.send_goal()

    def send_goal(self):
        self._wants_goal = False
        self.loop.pursue(Drive(0.5, 0.3, 60.0))

    def tick_until(self, condition, timeout_s):
        end_s = self.now_s + timeout_s
        while not condition() and self.now_s < end_s:
            self.tick()
        return bool(condition())

    def tick_for(self, duration_s):
        self.tick_until(lambda: False, duration_s)

    def is_connected(self):
        return all(device.link for device in self.loop.devices.values())

    def mend(self):
        self.lockstep.unplugged.clear()
        for each in (*self.wires.values(), *self.motors.values()):
            each.mend()
