"""An operator who watches the simulated robot, and `gazed check --move` in lockstep."""

import re

import numpy as np
from scipy.spatial.transform import Rotation

from gazed.tools.bringup.check import check_rig
from gazed.tools.bringup.operator import Operator
from gazed.tools.bringup.pulses import on_its_stops
from gazed.tools.bringup.round_trip import TimedPorts
from gazed.tools.bringup.station import lockstep_station

VIEWS = {"the front": 0, "the left": 1, "above": 2}


def joint_axes(plant):
    """Where each joint's axis points, by how the camera turns with it."""
    pose_rad, rotations = plant.link_position_rad(), []
    for nudge_rad in [*(0.01 * np.eye(len(pose_rad))), 0]:
        plant.place(pose_rad + nudge_rad)
        rotations.append(plant.camera_pose()[1])
    return Rotation.from_matrix(rotations[:-1] @ rotations[-1].T).as_rotvec()


class Watcher(Operator):
    """Answers from the true motion. It knows a joint's axis from the plant, not from the rig file."""

    def __init__(self, rig, world):
        super().__init__(consents=True)
        self._world, self._names = world, [rig.axis_name(axis) for axis in range(rig.axes)]
        self._start_rad = self._before_rad = np.array(world.position_rad())
        self.furthest_rad = np.zeros(rig.axes)
        self._axes = joint_axes(getattr(world, "head", world).plant) if rig.mechanism else []

    def say(self, text):
        self._before_rad = np.array(self._world.position_rad())

    def poll(self):
        self.furthest_rad = np.maximum(self.furthest_rad, abs(self._world.position_rad() - self._start_rad))
        return False

    def ask(self, question):
        turned_rad = self._world.position_rad() - self._before_rad
        axis = int(abs(turned_rad).argmax())
        self.answer = self._names[axis] in question
        if way := re.search(r"turn (\w+)(?:, seen from (.*))?\?", question):
            sense = turned_rad[axis]
            if way[2]:
                sense *= self._axes[axis][VIEWS[way[2]]]
            self.answer &= (sense > 0) == (way[1] in ("forwards", "anticlockwise"))


def check(rig, world, operator=None, move=True):
    """The findings by name. Whatever they are, the robot has stayed near rest and ends undriven."""
    operator = operator or Watcher(rig, world)
    with lockstep_station(on_its_stops(rig), world, operator, wrap_ports=TimedPorts) as station:
        findings = check_rig(station, move)
    world.advance_to(world.time_s + 0.1)
    assert not np.any(world.effort())
    assert all(finding.remedy for finding in findings if finding.verdict in ("warn", "fail"))
    return {finding.check: finding for finding in findings}


def failures(findings):
    return {name: finding.detail for name, finding in findings.items() if finding.verdict == "fail"}
