import os
import signal

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import change, load_rig
from gazed.daemon.claims import Claims
from gazed.daemon.client import signal_stop
from gazed.daemon.places import control_socket
from gazed.rt_loop.faults import Cause
from gazed.tools.bringup.calibrate.guide import Guide
from gazed.tools.bringup.operator import Operator
from gazed.tools.bringup.station import Stopped, lockstep_station, open_station
from gazed.tools.sim.rigs import Setting, build_world
from support.bringup import Watcher, check, failures

HEAD = load_rig("pantilt-serial", ["gaze.law=pd"])


@pytest.fixture
def unplugged_rig(tmp_path):
    return load_rig("rover", [f"devices.wheels.link.port={tmp_path / 'port'}"])


def rover():
    rig = load_rig("rover")
    return rig, build_world(rig, Setting(), with_camera=False)


def unfolded(station):
    station.get_consent("It unfolds.")
    station.arm()
    assert station.run_until(lambda: station.world.position_rad()[1] < 0.6, 10)


def test_a_check_without_move_never_powers_anything():
    rig, world = rover()
    watcher = Watcher(rig, world)
    findings = check(rig, world, watcher, move=False)
    assert not watcher.furthest_rad.any()
    assert failures(findings) == {}
    assert "Roboclaw" in findings["wheels identity"].detail
    assert findings["wheels rate"].measured["rate_hz"] == pytest.approx(100, abs=1)
    assert 0.1 < findings["wheels round trip"].measured["round_trip_ms"] < 1


@pytest.mark.parametrize(
    ("setting", "failing"),
    [
        ("devices.imu.rpy_deg=[180, 0, 0]", "imu mounting"),
        ("daemon.joints_supply_v=[20, 30]", "joints supply"),
        ("devices.joints.ids=[1, 7]", "joints identity"),
    ],
)
def test_a_failed_check_forbids_motion(setting, failing):
    world = build_world(HEAD, Setting())
    findings = check(load_rig("pantilt-serial", [setting]), world)
    assert list(failures(findings)) == [failing]
    assert findings["motion"].verdict == "skip"


@pytest.mark.parametrize("ending", [KeyboardInterrupt, ZeroDivisionError, Stopped])
def test_however_a_tool_ends_the_head_is_parked(ending):
    world = build_world(HEAD, Setting())
    with pytest.raises(ending), lockstep_station(HEAD, world, Operator(consents=True)) as station:
        unfolded(station)
        station.interrupted = ending is KeyboardInterrupt
        if ending is Stopped:
            station.supervisor.trip(Cause.TRACKING_ERROR, "a test")
        station.step()
        raise ZeroDivisionError
    assert world.position_rad() == pytest.approx(HEAD.mechanism.rest_rad, abs=0.05)
    world.advance_to(world.time_s + 0.1)
    assert not np.any(world.effort())


def test_an_emergency_stop_holds_until_the_operator_says_more():
    class Patient(Operator):
        def poll(self):
            if station.now_s > 9 and not held:
                held.append(station.world.position_rad()[1])
                station.interrupt(signal.SIGINT)
            elif station.supervisor.faults and not held:
                station.interrupt(signal.SIGHUP if station.now_s < 7 else signal.SIGTERM)
            return False

    held, world = [], build_world(HEAD, Setting())
    with lockstep_station(HEAD, world, Patient(consents=True)) as station:
        unfolded(station)
        station.supervisor.estop()
    assert held[0] < 0.7
    assert world.position_rad() == pytest.approx(HEAD.mechanism.rest_rad, abs=0.05)


def test_a_tool_runs_under_the_slow_limits():
    world = build_world(HEAD, Setting())
    weak = change(HEAD, {"mechanism.sustained_torque_nm": [0.01, 0.01]})
    with pytest.raises(Stopped, match="sustained"), lockstep_station(weak, world, Operator(True)) as station:
        Guide(station)
        unfolded(station)
        station.run_for(20)


def test_devices_that_a_daemon_holds_are_refused(unplugged_rig):
    with Claims() as daemon, pytest.raises(Refusal, match="Another daemon already drives"):
        daemon.take_devices(unplugged_rig)
        open_station(unplugged_rig, Operator(), with_camera=False).__enter__()


@pytest.mark.slow
def test_signals_and_estop_reach_a_tool(unplugged_rig):
    before = signal.getsignal(signal.SIGTERM)
    with open_station(unplugged_rig, Operator(), with_camera=False) as station:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGTSTP):
            signal.raise_signal(number)
            with pytest.raises(KeyboardInterrupt):
                station.step()
        assert signal_stop(control_socket(), cut=False)
        with pytest.raises(Stopped, match="estop"):
            station.step()
    assert signal.getsignal(signal.SIGTERM) == before
    assert os.sched_getparam(0).sched_priority == 0
