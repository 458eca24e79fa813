"""The joints' controller, as Python sees it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...config.errors import Refusal
from ...config.rig import Rig
from ..compiler import Boxed, bind
from ..kinematics.chain import new_chain, rpy_rotation
from ..tick import Phase
from .motion import CARRIERS, Motion, move_joints
from .path import set_up_path, start_leg
from .servo import set_up_servo
from .speeds import command_speeds, new_speeds
from .sway import new_sines

# A move is slowed until the joints go at most this far before their samples show it.
UNSEEN_RAD = 0.06
_TRACKING = Phase.TRACKING.value


class JointController:
    """Obeys the gaze part's mode. It raises no fault: the safety layer watches it from outside."""

    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        assert rig.mechanism
        self._mechanism = mechanism = rig.mechanism
        self.state = Motion.new()
        self._motion = motion = self.state[0]
        for j in range(mechanism.joints):
            joint = motion.joint[j]
            set_up_servo(joint.servo, rig, j)
            joint.low_rad, joint.high_rad = mechanism.position_min_rad[j], mechanism.position_max_rad[j]
            joint.speed_limit_rad_s = mechanism.speed_limit_rad_s[j]
            motion.lag_s = max(motion.lag_s, joint.servo.lag_s)
            motion.adaptation_s = max(motion.adaptation_s, joint.servo.adaptation_s)
        set_up_path(motion.path, mechanism, min(mechanism.move_speed_rad_s, UNSEEN_RAD / motion.lag_s))
        motion.carrier_joints = mechanism.carrier_axes.stop
        sway_rms_rad = mechanism.sway.rms_rad[: motion.carrier_joints]
        for j, sines in enumerate(new_sines(sway_rms_rad, mechanism.sway.seed, rig.loop.period_s)):
            motion.joint[j].sines[:] = sines
        motion.chain, motion.up[2] = new_chain(mechanism)[0], 1.0
        motion.imu_rotation[:] = rpy_rotation(rig.devices.imu.rpy_deg) if rig.devices.imu else np.eye(3)
        motion.period_s, motion.park_after_s = rig.loop.period_s, rig.loop.park_after_s
        self.configure(rig)
        self._move_joints = bind(move_joints, self.state, ticks)
        self._command_speeds = None
        if rig.takes_speeds:
            self._command_speeds = bind(command_speeds, new_speeds(rig, motion), self.state, ticks)
        self._start_leg = bind(start_leg, motion.path)
        self._phase = self.state["phase"].data

    @property
    def has_arrived(self) -> bool:
        """At the ready pose or that of the last `move_to`, and at work there."""
        return self._phase[0] == _TRACKING

    def control(self) -> int:
        """Commands every joint, except the head while the phase is TRACKING. Returns the phase."""
        phase = self._move_joints()
        if self._command_speeds:
            self._command_speeds()
        return phase

    def configure(self, rig: Rig) -> None:
        assert rig.mechanism
        self._motion.carrier = CARRIERS.index(rig.mechanism.carrier)

    def move_to(self, pose_rad: ArrayLike, speed_rad_s: float = math.inf) -> None:
        """Starts a straight move of every joint, never faster than unfolding. Call it between two ticks.

        The phase is UNFOLDING until it has arrived. A change of mode ends the move, and parking takes the
        rig file's path from wherever that is.
        """
        mechanism, motion, pose_rad = self._mechanism, self._motion, np.array(pose_rad, float)
        if pose_rad.shape != (mechanism.joints,):
            raise Refusal(f"A pose needs {mechanism.joints} angles, one for each joint.")
        if not all((mechanism.position_min_rad <= pose_rad) & (pose_rad <= mechanism.position_max_rad)):
            raise Refusal("The pose lies outside the joints' limits.")
        if not speed_rad_s > 0:
            raise Refusal("The speed of a move must be above 0.")
        if not self.has_arrived:
            raise Refusal("The joints are not at work yet. Arm them, and wait until the last move has ended.")
        for j in range(mechanism.joints):
            servo = motion.joint[j].servo
            is_tracked = j >= motion.carrier_joints
            motion.path.from_rad[j] = servo.position_rad if is_tracked else servo.reference_rad
        motion.path.direction, motion.phase = 0, Phase.UNFOLDING
        self._start_leg(pose_rad, min(speed_rad_s, motion.path.speed_rad_s))
