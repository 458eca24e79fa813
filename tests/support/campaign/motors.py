"""The emulators' side of each kind of motor: what it was really told, and the ways to break it."""

import math

import numpy as np

from gazed.config.devices.ratings import cuts_within_s
from gazed.tools.sim.pantilt import odrive, servo
from gazed.tools.sim.wam import puck
from gazed.tools.sim.wam.physics import MOTOR_FROM_JOINT

JAMMED_NM = 1e3


def obstruct(plant, joint, stiffness_nm_rad):
    """Unlike a seized motor, an obstacle and the drive train give a little."""
    step, met_rad = plant.step, plant.position_rad[joint]

    def obstructed_step():
        plant.push_nm[joint] = stiffness_nm_rad * (met_rad - plant.position_rad[joint])
        step()

    plant.step = obstructed_step


class Joints:
    role = "joints"
    rounding_nm = 0.0
    """What each motor may be sent in place of no torque, summed over the joints that it turns."""

    def __init__(self, rig, plant):
        self.plant, self.axes, self.count = plant, rig.joint_axes, rig.mechanism.joints
        self.coupling, self.watchdog_s = np.eye(self.count), cuts_within_s(rig.devices.joints)
        self.limit = np.array(rig.mechanism.torque_limit_nm)
        self.speed_limit_rad_s = np.array(rig.mechanism.speed_limit_rad_s)

    def jam(self, index):
        self.plant.coulomb_nm[index] = JAMMED_NM


class Pucks(Joints):
    sagging_v, flat_v = 33.0, 25.0
    reports_within_s = 1.2
    """Each health reading is polled in turn."""

    def __init__(self, rig, world):
        super().__init__(rig, world.plant)
        self.world, self.pucks, self.coupling = world, world.wam.pucks, MOTOR_FROM_JOINT
        self._nm_per_unit = MOTOR_FROM_JOINT / [[p.units_per_nm] for p in self.pucks]
        # The wire takes the floor, as Barrett's library does, so -1e-16 is one unit.
        self.rounding_nm = abs(self._nm_per_unit).sum(axis=1)

    def is_driven(self):
        return any(p.mode == puck.TORQUE for p in self.pucks)

    def told(self):
        return np.dot([p.command for p in self.pucks], self._nm_per_unit).tolist()

    def shift(self, index, turns):
        self.pucks[index].offset_counts += round(turns * self.pucks[index].counts_per_turn)

    def turns_for(self, index, joint_rad):
        return joint_rad * abs(MOTOR_FROM_JOINT[index]).sum() / math.tau

    def freeze(self, index):
        self.pucks[index].frozen = True

    def reverse(self, index):
        self.pucks[index].torque_sign = -1

    def reboot(self, index, now_s):
        self.world.wam.reboot_puck(index + 1)

    def supply(self, supply_v):
        self.world.pendant.supply_v = supply_v

    def heat(self, index):
        self.pucks[index].motor_temperature_c = 90

    def trip(self, index):
        self.world.pendant.press_estop()

    def mend(self):
        self.supply(48.0)
        self.world.pendant.release_estop()
        if not self.is_driven():
            self.world.pendant.press_idle()


class _Shafts(Joints):
    reports_within_s = 0.1

    def __init__(self, rig, head):
        super().__init__(rig, head.plant)
        self.shafts, self.emulator = head.shafts, head.emulators["joints"]

    def shift(self, index, turns):
        true_rad = self.shafts[index].angle_rad
        self.shafts[index].angle_rad = lambda time_s: true_rad(time_s) + math.tau * turns

    def turns_for(self, index, joint_rad):
        return joint_rad / math.tau

    def freeze(self, index):
        last_rad = self.shafts[index].angle_rad(self.plant.time_s)
        self.shafts[index].angle_rad = lambda time_s: last_rad

    def reverse(self, index):
        self.shafts[index].motor_sign = -1


class Odrives(_Shafts):
    sagging_v = 10.5

    def is_driven(self):
        return any(axis.state == odrive.CLOSED_LOOP for axis in self.emulator.axes)

    def told(self):
        return [axis.input_torque_nm for axis in self.emulator.axes]

    def freeze(self, index):
        super().freeze(index)
        # The board's own overspeed trip goes blind too.
        self.shafts[index].encoder_sign = 0

    def reboot(self, index, now_s):
        self.emulator.axes[index].boot(now_s)

    def supply(self, supply_v):
        for axis in self.emulator.axes:
            axis.supply_v = supply_v

    def heat(self, index):
        # Firmware 0.5.6 sends no temperature, and trips by itself.
        axis = self.emulator.axes[index]
        axis.temperature_c = 90.0 if axis.config.firmware == "0.6" else 130.0

    def trip(self, index):
        self.emulator.axes[index].fail("estop")

    def mend(self):
        self.supply(24.0)


class Servos(_Shafts):
    sagging_v = 9.0

    def __init__(self, rig, head):
        super().__init__(rig, head)
        self._nm_per_unit = servo.AMPERES_PER_UNIT * rig.devices.joints.torque_constant_nm_a[0]

    def is_driven(self):
        return any(s[servo.TORQUE] and s[servo.WATCHDOG] >= 0 for s in self.emulator.servos)

    def told(self):
        return [s[servo.TORQUE] * s[servo.GOAL_CURRENT] * self._nm_per_unit for s in self.emulator.servos]

    def reboot(self, index, now_s):
        self.emulator.servos[index].boot(now_s)

    def supply(self, supply_v):
        for each in self.emulator.servos:
            each[servo.VOLTAGE] = round(10 * supply_v)

    def heat(self, index):
        self.emulator.servos[index][servo.TEMPERATURE] = 78

    def trip(self, index):
        self.emulator.servos[index].fail(servo.OVERLOAD)

    def mend(self):
        self.supply(12.0)


class SpeedServos(Servos):
    """What they are told is their own loops' duty, as a torque. A tripped watchdog leaves them standing."""

    sagging_v = 8.0

    def told(self):
        servos = self.emulator.servos
        return [s[servo.TORQUE] * s.speed_loop.duty * s.speed_loop.stall_nm for s in servos]


class Wheels:
    role, watchdog_s, count = "wheels", 0.3, 2
    sagging_v, reports_within_s = 16.0, 0.1

    def __init__(self, rig, world):
        self.plant, self.roboclaw, self.axes = world.plant, world.roboclaw, rig.wheel_axes
        self.limit = np.full(2, rig.chassis.voltage_limit_v)
        self.speed_limit_rad_s = np.full(2, rig.chassis.speed_limit_rad_s)
        self._counts_per_turn = rig.devices.wheels.counts_per_turn
        self._duty, self._battery_v = self.plant.duty.data, self.plant["battery_v"]
        self._last_duty, self._told_v = [0.0, 0.0], [0.0, 0.0]

    def is_driven(self):
        return any(self._duty)

    def told(self):
        """Each duty, times the battery's voltage as it arrived. No driver bounds its later rebound."""
        for wheel, duty in enumerate(self._duty):
            if duty != self._last_duty[wheel]:
                self._last_duty[wheel], self._told_v[wheel] = duty, duty * float(self._battery_v[0])
        return list(self._told_v)

    def shift(self, index, turns):
        self.roboclaw._count_offsets[index] += round(turns * self._counts_per_turn)

    def turns_for(self, index, wheel_rad):
        return wheel_rad / math.tau

    def freeze(self, index):
        count = self.roboclaw._count
        last = count(index, 0)
        self.roboclaw._count = lambda channel, early_s: last if channel == index else count(channel, early_s)

    def reverse(self, index):
        self.roboclaw._motor_signs[index] *= -1
        self.plant.duty[index] *= -1

    def jam(self, index):
        self.plant["jammed"][index] = 1

    def reboot(self, index, now_s):
        self.roboclaw.reboot()

    def supply(self, supply_v):
        self.plant["open_circuit_v"][:] = supply_v

    def trip(self, index):
        self.roboclaw.status = 1

    def mend(self):
        self.supply(24.0)
        self.roboclaw.status = 0
