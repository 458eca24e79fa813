import pytest

from gazed.config.errors import Refusal
from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import Cause, DeviceError
from gazed.rt_loop.goals import Drive
from gazed.rt_loop.tick import Mode, State
from support.bare_loop import BareLoop, lose_daemon


def test_it_is_born_disarmed_and_arms_on_request():
    bare = BareLoop()
    assert (bare.supervisor.state, bare.motors.link) == (State.DISARMED, Link.READY)
    assert bare.armed().supervisor.state == State.ARMED
    assert bare.motors.driven.all()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda bare: setattr(bare.motors, "zeroed", False), "gazed home"),
        (lambda bare: setattr(bare.motors, "link", Link.CONNECTING), "not ready"),
        (lambda bare: setattr(bare.imu, "link", Link.CONNECTING), "imu is not ready"),
        (lambda bare: setattr(bare.supervisor, "arming_ban", "no priority"), "no priority"),
        (lambda bare: bare.ticks["temperature_c"].fill(90), "90 °C, joint 1"),
        (lambda bare: bare.supervisor.estop(), "gazed reset"),
        (lambda bare: bare.supervisor.shut_down(), "stopping"),
    ],
)
def test_arming_is_refused_with_the_reason(spoil, reason):
    bare = BareLoop("pantilt")
    spoil(bare)
    with pytest.raises(Refusal, match=reason):
        bare.supervisor.arm()
    bare.step(3)
    assert not bare.motors.driven.any()


@pytest.mark.parametrize("cancel", ["disarm", "estop", "shut_down", None])
def test_arming_when_ready_waits_and_any_stop_cancels_it(cancel):
    bare = BareLoop()
    bare.motors.link = Link.CONNECTING
    bare.supervisor.arm(when_ready=True)
    bare.step(3)
    if cancel:
        getattr(bare.supervisor, cancel)()
    bare.motors.link = Link.READY
    bare.step(3)
    assert bare.motors.driven.any() == (cancel is None)


def test_arming_gives_up_when_the_power_never_comes():
    bare = BareLoop("wam", "loop.arming_timeout_s=1")
    bare.motors.takes_power = False
    assert bare.armed().supervisor.state == State.ARMING
    bare.wait(1.1)
    assert (bare.causes, bare.supervisor.powered) == ([Cause.ARMING_TIMEOUT], False)


def test_a_fault_latches_with_its_first_cause():
    bare = BareLoop().armed()
    bare.supervisor.trip(Cause.OVERRUN, "why")
    bare.supervisor.estop()
    bare.step()
    assert (bare.supervisor.state, bare.ticks["fault"][0]) == (State.FAULT, Cause.OVERRUN)
    assert bare.causes == [Cause.OVERRUN, Cause.ESTOP]


def test_reset_neither_drops_nor_moves_a_held_arm():
    bare = BareLoop().armed()
    bare.supervisor.estop()
    with pytest.raises(Refusal, match="reset"):
        bare.supervisor.disarm()
    bare.supervisor.reset()
    bare.wait(3)
    assert (bare.supervisor.state, bare.mode) == (State.HOLDING, Mode.HOLD)
    assert bare.armed().mode == Mode.RUN


@pytest.mark.parametrize("stop", ["disarm", "shut_down"])
def test_wheels_that_would_roll_stay_held_until_they_are_parked_again(stop):
    bare = BareLoop("rover").armed()
    getattr(bare.supervisor, stop)()
    bare.wait(10)
    assert (bare.supervisor.state, bare.mode) == (State.HOLDING, Mode.HOLD)
    bare.pilot.rests = True
    bare.supervisor.disarm()
    bare.step(10)
    assert (bare.supervisor.state, bare.supervisor.finished) == (State.DISARMED, stop == "shut_down")


def test_without_its_daemon_the_loop_holds_then_parks_then_ends():
    bare = BareLoop().armed()
    lose_daemon(bare.supervisor)
    bare.wait(bare.rig.loop.park_after_s - 0.1)
    assert bare.mode == Mode.HOLD
    bare.wait(0.2)
    assert (bare.mode, bare.supervisor.finished) == (Mode.PARK, False)
    bare.pilot.rests = True
    bare.step(10)
    assert bare.supervisor.finished and not bare.motors.driven.any()


def test_an_emergency_stop_ends_a_shutdown_and_holds():
    bare = BareLoop().armed()
    bare.supervisor.shut_down()
    bare.step(3)
    bare.supervisor.estop()
    bare.wait(5)
    assert (bare.mode, bare.supervisor.exiting) == (Mode.HOLD, False)


def test_drive_that_drops_out_is_a_fault_and_does_not_come_back_by_itself():
    bare = BareLoop().armed()
    bare.motors.link = Link.READY
    bare.step()
    bare.motors.link = Link.POWERED
    bare.step()
    assert bare.causes == [Cause.POWER_LOST]
    assert not bare.motors.driven.any()


@pytest.mark.parametrize("error", [DeviceError("broken"), KeyError("a bug")])
def test_a_failing_driver_cuts_and_the_loop_lives(error):
    bare = BareLoop().armed()
    bare.motors.error = error
    bare.step(2)
    assert bare.causes == [Cause.DEVICE_FAULT]
    assert not bare.motors.driven.any()


def test_a_failing_controller_holds_and_cuts_if_the_hold_fails_too():
    bare = BareLoop().armed()
    bare.pilot.error = ZeroDivisionError()
    bare.step(2)
    assert bare.causes == [Cause.SOFTWARE_ERROR, Cause.HOLD_FAILING]
    assert not bare.motors.driven.any()


def test_a_silent_imu_holds():
    bare = BareLoop("pantilt").armed()
    bare.imu.silent = True
    bare.wait(bare.rig.devices.imu.stale_after_ms / 1e3 + 0.005)
    assert (bare.causes, bare.mode) == ([Cause.SENSOR_LOST], Mode.HOLD)


@pytest.mark.parametrize(("stall_s", "causes"), [(0.0091, []), (0.0251, [Cause.OVERRUN])])
def test_missed_ticks_are_skipped_and_counted_not_run_back_to_back(stall_s, causes):
    bare = BareLoop().armed()
    bare.clock.now_s += stall_s
    bare.step()
    late_s = bare.clock.now_s
    bare.step(2)
    assert bare.loop.missed_ticks == int(stall_s / 0.002) - 1
    assert bare.clock.now_s - late_s > 0.002
    assert bare.causes == causes


def test_whatever_ends_the_loop_leaves_nothing_driven():
    bare = BareLoop().armed()

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bare.loop.run(interrupt, lambda: None)
    assert not bare.motors.driven.any()


def test_a_disarmed_rover_takes_no_goal_and_a_powered_arm_no_zero():
    with pytest.raises(Refusal, match="not armed"):
        BareLoop("rover").loop.pursue(Drive(0.1, 0, 1))
    with pytest.raises(Refusal, match="disarm"):
        BareLoop().armed().supervisor.home()


def test_a_goal_that_a_fault_forbids_names_the_fault():
    bare = BareLoop("rover").armed()
    bare.supervisor.estop()
    with pytest.raises(Refusal, match=r"estop.*gazed reset"):
        bare.loop.pursue(Drive(0.1, 0, 1))


def test_a_head_can_be_parked_while_its_imu_keeps_failing():
    bare = BareLoop("pantilt").armed()
    bare.imu.error = DeviceError("unplugged", Cause.SENSOR_LOST)
    bare.step(3)
    assert (bare.causes, bare.mode) == ([Cause.SENSOR_LOST], Mode.HOLD)
    bare.supervisor.reset()
    bare.supervisor.disarm()
    bare.wait(0.1)
    assert (bare.causes, bare.mode) == ([], Mode.PARK)
