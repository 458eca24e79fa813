"""Safety checks that another layer hides from the other tests, each on its own."""

import math

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import load_rig
from gazed.drivers.dynamixel.servo import Servo
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.joints.motion import new_journey, travel
from gazed.rt_loop.tick import TICK, Mode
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


def test_a_fault_forbids_parking_and_a_shutdown_forbids_reset():
    supervisor = BareLoop().armed().supervisor
    supervisor.estop()
    with pytest.raises(Refusal, match="holding"):
        supervisor.disarm()
    supervisor.shut_down()
    with pytest.raises(Refusal, match="stopping"):
        supervisor.reset()


def test_a_powered_arm_is_not_zeroed():
    bare = BareLoop()
    bare.motors.takes_power = False
    with pytest.raises(Refusal, match="powered"):
        bare.armed().supervisor.home()


def alarm_of(mode, offset_rad, pan_kp):
    return tick_after(160, mode, offset_rad, pan_kp)["alarm"][0]


def held_pan_nm(after_ticks):
    return tick_after(after_ticks, Mode.HOLD, 0.003, 20)["command"][0]


def tick_after(count, mode, offset_rad, pan_kp, start_rad=0.0):
    """The pan is found this far off, or as far as a function of the tick says, once under way."""
    rig = load_rig("pantilt", [f"mechanism.servo_kp_nm_rad=[{pan_kp}, 16]", "loop.rate_hz=400"])
    journey, ticks = new_journey(rig), new_record(TICK)
    ticks["mode"] = mode
    for index in range(count):
        off_rad = offset_rad(index) if callable(offset_rad) else offset_rad
        ticks["index"], ticks["time_s"] = index, index / 400
        ticks["position_rad"][0, 0] = start_rad + off_rad * (index > 50)
        travel(journey, ticks)
    return ticks[0]


def test_a_hold_that_slips_gives_up():
    assert (alarm_of(Mode.HOLD, 0.5, 20), alarm_of(Mode.HOLD, 0.7, 20)) == (0, Cause.HOLD_FAILING)


@pytest.mark.parametrize(
    ("offset_rad", "pan_kp", "alarm"),
    [(0.7, 0.1, Cause.NOT_FOLLOWING), (0.1, 20, Cause.NOT_FOLLOWING), (0.1, 1, 0)],
)
def test_a_move_gives_up_on_a_joint_that_lags_or_strains(offset_rad, pan_kp, alarm):
    assert alarm_of(Mode.RUN, offset_rad, pan_kp) == alarm


def test_a_hold_stops_squeezing_what_pins_it_but_gives_way_only_so_far():
    assert tick_after(200, Mode.HOLD, 0.2, 20)["command"][0] == pytest.approx(-1)
    later = tick_after(300, Mode.HOLD, 0.2, 20)
    assert (later["command"][0], later["alarm"][0]) == (pytest.approx(0), 0)
    assert tick_after(1000, Mode.HOLD, lambda index: index / 1000, 20)["alarm"][0] == Cause.HOLD_FAILING


@pytest.mark.parametrize("side", [-1, 1])
def test_a_hold_that_cannot_pull_a_joint_off_its_stop_gives_up(side):
    assert tick_after(300, Mode.HOLD, side * 0.3, 20, side * 2.7)["alarm"][0] == Cause.HOLD_FAILING


@pytest.mark.parametrize(("half_period_ticks", "alarm"), [(20, Cause.RINGING), (1, 0), (160, 0)])
def test_a_joint_that_rings_is_held_on_softer_gains(half_period_ticks, alarm):
    tick = tick_after(400, Mode.HOLD, lambda index: 0.08 * math.cos(math.pi * index / half_period_ticks), 20)
    assert tick["alarm"][0] == alarm
    assert half_period_ticks > 20 or (abs(tick["command"][0]) < 0.3) == bool(alarm)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_hold_does_not_brake_to_a_place_beyond_a_limit(side):
    journey, ticks = new_journey(load_rig("pantilt")), new_record(TICK)
    ticks["mode"], ticks["position_rad"][0, 0], ticks["speed_rad_s"][0, 0] = Mode.HOLD, side * 2.7, side * 9
    for _ in range(200):
        travel(journey, ticks)
    assert ticks["reference"][0, 0] == side * 2.8


def test_a_hold_does_not_wind_up_on_a_count_that_never_changes():
    assert held_pan_nm(after_ticks=400) == held_pan_nm(after_ticks=100)


def test_an_odrive_is_never_sent_more_than_the_limit():
    effort = np.array([5.0, -5.0])
    pantilt_bench("pantilt").device.constrain(effort)
    assert effort.tolist() == [2.0, -2.0]


def test_a_servos_watchdog_is_set():
    servos = pantilt_bench("pantilt-serial").connect().emulator.servos
    assert all(0 < servo[WATCHDOG] * WATCHDOG_UNIT_S <= 0.1 for servo in servos)


def test_a_servos_goal_is_clamped():
    servo = Servo(0, 1, 100.0)
    servo.limit_nm = 3.0
    assert [servo.goal_current(torque_nm) for torque_nm in (9.0, -9.0, np.nan)] == [300, -300, 0]
