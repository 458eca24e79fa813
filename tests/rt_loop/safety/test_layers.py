"""Safety checks that another layer hides from the other tests, each on its own."""

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import change, load_rig
from gazed.drivers.dynamixel.servo import Servo
from gazed.rt_loop.faults import Cause
from gazed.tools.sim.pantilt.servo import WATCHDOG, WATCHDOG_UNIT_S
from support.bare_loop import BareLoop
from support.bench import pantilt_bench


@pytest.mark.parametrize("sign", [-1, 1])
def test_effort_rises_at_its_rate_to_its_limit(sign):
    bare = BareLoop().armed()
    bare.pilot.wish[0] = sign * 1e3
    bare.step()
    assert bare.motors.driven[0] == 0.5 + sign * 8
    bare.step(10)
    assert bare.motors.driven[0] == sign * 40


def test_the_device_has_the_last_word_on_effort():
    bare = BareLoop()
    bare.motors.constrain = lambda effort: effort.clip(max=0.2, out=effort)
    assert bare.armed().motors.driven.max() == 0.2


def test_a_cause_that_cuts_does_not_hide_behind_one_that_holds():
    bare = BareLoop().armed()
    bare.motors.position[[0, 4]] += [np.nan, 1.0]
    bare.step(3)
    assert bare.causes == [Cause.NOT_FINITE, Cause.ENCODER_JUMP]


def test_a_jump_voids_the_zero():
    bench, bare = pantilt_bench("pantilt-serial").arm(), BareLoop("pantilt-serial").armed()
    bare.motors.doubt_zero = bench.device.doubt_zero
    bare.motors.position[0] += 1.0
    bare.step(3)
    assert not bench.device.zeroed


@pytest.mark.parametrize("stop", ["disarm", "shut_down"])
def test_a_stopping_robot_is_not_armed(stop):
    supervisor = BareLoop().armed().supervisor
    getattr(supervisor, stop)()
    with pytest.raises(Refusal, match="stopping"):
        supervisor.arm()


def test_a_fault_forbids_parking():
    supervisor = BareLoop().armed().supervisor
    supervisor.trip(Cause.OVERRUN, "a test")
    with pytest.raises(Refusal, match="holding"):
        supervisor.disarm()


def test_a_powered_arm_is_not_zeroed():
    bare = BareLoop()
    bare.motors.takes_power = False
    with pytest.raises(Refusal, match="powered"):
        bare.armed().supervisor.home()


def test_an_odrive_is_never_sent_more_than_the_limit():
    effort = np.array([5.0, -5.0])
    pantilt_bench("pantilt").device.constrain(effort)
    assert effort.tolist() == [2.0, -2.0]


def test_a_servos_watchdog_is_set():
    servos = pantilt_bench("pantilt-serial").connect().emulator.servos
    assert all(0 < servo[WATCHDOG] * WATCHDOG_UNIT_S <= 0.1 for servo in servos)


def test_a_servos_goal_is_clamped():
    rig = change(load_rig("pantilt-serial"), {"devices.joints.torque_constant_nm_a": [1 / 0.269] * 2})
    servo = Servo(rig.devices.joints, 0, 3.0)
    servo.limit = 3.005
    assert [servo.goal(torque_nm) for torque_nm in (9.0, -9.0, np.nan)] == [300, -300, 0]
