"""Every row of the stop table, with real processes and shipped deadlines, judged by the emulators' trace.

How many ticks each stop takes is in test_loop_server.py, where the clock is virtual.
"""

import os
import re
import signal
import time

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.daemon.client import signal_stop
from support.daemon import GENTLE_WAM, causes, eventually, with_station

pytestmark = pytest.mark.slow
both_rigs = pytest.mark.parametrize("rig", ["wam", "rover"])

REST_RAD = np.array(load_rig("wam").mechanism.rest_rad)
PARK_AFTER_S = 1.0


def set_to_work(station, rig, *settings):
    short = [f"--set=loop.park_after_s={PARK_AFTER_S}", *(GENTLE_WAM if rig == "wam" else [])]
    station.simulate(rig, *short, is_patient=False)
    station.run(*settings)
    if rig == "pantilt":
        station.gazed("home")
    station.gazed("arm")
    if rig != "rover":
        status = station.until(lambda s: s["parts"]["gaze"]["phase"] == "tracking")
    else:
        station.client.drive(0.3, 0, lasts_s=60)
        status = station.until(lambda s: min(s["speed_rad_s"]) > 3)
    assert station.is_driven()
    return status


def assert_parked(station, rig):
    """The arm was still driven when it reached rest; the wheels had been braked."""
    eventually(lambda: not station.is_driven())
    cut_s, position_rad = station.last_driven()
    if rig == "wam":
        assert position_rad[:4] == pytest.approx(REST_RAD[:4], abs=0.06)
    else:
        times_s, _, positions_rad = station.trace(cut_s)
        assert np.abs(positions_rad[-1] - positions_rad[0]).max() < 0.5, times_s


def assert_held(station, from_s, for_s, rig="wam"):
    time.sleep(max(from_s + for_s - time.monotonic(), 0))
    times_s, efforts, positions_rad = station.trace(from_s)
    during = times_s < from_s + for_s
    assert np.ptp(positions_rad[during, :4], axis=0).max() < 0.05
    if mechanism := load_rig(rig).mechanism:
        assert efforts[during].any(axis=1).all()
        assert np.abs(positions_rad[during][-1] - mechanism.rest_rad)[:4].max() > 0.3


def assert_cut(station, rig):
    eventually(lambda: not station.is_driven())
    if rig == "wam":
        assert np.abs(station.last_driven()[1] - REST_RAD)[:4].max() > 0.15, "it was parked, not cut"


def assert_stop_leaves_nothing(station):
    station.gazed("stop")
    station.assert_nothing_left()


def assert_comes_back_in_fault(station, cause):
    eventually(lambda: cause in station.gazed("status", expect=3).stderr)
    status = station.run("--arm")
    assert (status["state"], causes(status)[0]) == ("fault", cause)
    assert cause in station.gazed("arm", expect=1).stderr
    assert not station.is_driven()
    assert_stop_leaves_nothing(station)


@both_rigs
@with_station
def test_disarm_parks_and_the_daemon_stays(station, rig):
    set_to_work(station, rig)
    station.gazed("disarm")
    assert_parked(station, rig)
    assert station.client.status()["state"] == "disarmed"
    eventually(lambda: not list(station.state.rglob("armed.json")))
    assert_stop_leaves_nothing(station)


@pytest.mark.parametrize(
    ("rig", "how"),
    [
        ("wam", "stop"),
        ("wam", "daemon_pid"),
        ("rover", "stop"),
        ("rover", "daemon_pid"),
        ("rover", "loop_pid"),
    ],
)
@with_station
def test_stop_and_sigterm_park_and_exit_cleanly(station, rig, how):
    status = set_to_work(station, rig)
    if how == "stop":
        station.gazed("stop")
        assert station.daemon.poll() == 0
    else:
        os.kill(status[how], signal.SIGTERM)
    assert station.daemon.wait(60) == 0
    assert_parked(station, rig)
    assert not list(station.state.rglob("armed.json"))
    station.assert_nothing_left()


@both_rigs
@with_station
def test_estop_holds_or_brakes_and_with_cut_drops_the_power(station, rig):
    set_to_work(station, rig)
    station.gazed("estop")
    if rig == "wam":
        assert_held(station, time.monotonic(), 2 * PARK_AFTER_S)
    else:
        assert_parked(station, rig)
    assert "estop" in station.gazed("status").stdout
    if rig == "rover":
        station.gazed("reset")
        station.gazed("arm")
        station.client.drive(0.3, 0, lasts_s=60)
        eventually(station.is_driven)
    station.gazed("estop", "--cut")
    assert_cut(station, rig)
    assert "estop_cut" in causes(station.client.status())
    assert_stop_leaves_nothing(station)


@both_rigs
@with_station
def test_a_slow_limit_holds_or_brakes(station, rig):
    if rig == "wam":
        set_to_work(station, rig, "--set=daemon.joint_error_limit_rad=1e-9", "--set=daemon.error_for_s=2")
    else:
        set_to_work(station, rig, "--set=daemon.wheel_error_limit_rad_s=1e-9", "--set=daemon.error_for_s=3")
    assert causes(station.until(causes)) == ["tracking_error"]
    if rig == "wam":
        assert_held(station, time.monotonic(), 1.0)
    else:
        assert_parked(station, rig)
    station.gazed("estop", "--cut")
    assert_stop_leaves_nothing(station)


@with_station
def test_a_hold_that_overheats_is_cut(station):
    station.simulate("wam", *GENTLE_WAM, is_patient=False)
    limits = "--set=mechanism.sustained_torque_nm=[25, 0.5, 20, 18, 3, 3, 0.8]"
    station.run("--arm", limits, "--set=daemon.sustained_for_s=1")
    eventually(lambda: causes(station.client.status()) == ["sustained_effort", "overheating"])
    eventually(lambda: not station.is_driven())
    assert_stop_leaves_nothing(station)


@both_rigs
@with_station
def test_lost_feedback_cuts(station, rig):
    set_to_work(station, rig)
    station.simulator.send_signal(signal.SIGSTOP)
    status = station.until(causes)
    station.simulator.send_signal(signal.SIGCONT)
    assert (causes(status)[0], status["powered"]) == ("feedback_lost", False)
    eventually(lambda: not station.is_driven())
    assert_stop_leaves_nothing(station)


@with_station
def test_the_wheels_brake_when_their_goal_expires(station):
    set_to_work(station, "rover")
    station.gazed("drive", "0.3", "0", "--for", "0.2")
    status = station.until(lambda s: max(map(abs, s["speed_rad_s"])) < 0.05)
    assert status["state"] == "armed"
    assert_stop_leaves_nothing(station)


@with_station
def test_the_head_keeps_its_last_target_and_a_floating_arm_holds_before_it_parks(station):
    set_to_work(station, "wam")
    station.gazed("look", "1.5", "-0.25", "0.5", "--expires-in", "1")
    time.sleep(1.5)
    station.gazed("set", "mechanism.carrier=float")
    status = station.client.status()
    assert (status["target_m"], status["parts"]["gaze"]["phase"]) == ([1.5, -0.25, 0.5], "tracking")
    asked_s = time.monotonic()
    station.client.disarm()
    assert_held(station, asked_s, PARK_AFTER_S)
    assert_parked(station, "wam")
    assert_stop_leaves_nothing(station)


@pytest.mark.parametrize("rig", ["wam", "pantilt", "rover"])
@with_station
def test_after_estop_no_signal_moves_the_robot_and_its_operator_still_can(station, rig):
    loop_pid, daemon = set_to_work(station, rig)["loop_pid"], station.daemon
    station.gazed("estop")
    time.sleep(0.7)
    held_s = time.monotonic()
    assert "gazed reset" in station.gazed("stop", expect=1).stderr
    for blow in ("SIGSTOP", "SIGCONT", "SIGTERM", "SIGHUP", "SIGINT"):
        daemon.send_signal(getattr(signal, blow))
        time.sleep(0.6 if blow == "SIGSTOP" else 0.1)
    time.sleep(PARK_AFTER_S)
    assert (daemon.poll(), causes(station.client.status())) == (None, ["estop"])
    assert re.search("keeps holding.*gazed reset", station.log.read_text())
    daemon.kill()
    daemon.wait()
    for blow in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGABRT):
        os.kill(loop_pid, blow)
    assert "powered and holding" in station.gazed("status").stdout
    assert "gazed reset" in station.gazed("run", station.rig_file, expect=1).stderr
    station.gazed("reset")
    assert_held(station, held_s, time.monotonic() - held_s + 1.5 * PARK_AFTER_S, rig)
    station.gazed("stop")
    if rig != "pantilt":
        assert_parked(station, rig)
    station.assert_nothing_left()


@both_rigs
@with_station
def test_the_robot_holds_while_its_daemon_is_late_and_then_works_on(station, rig):
    set_to_work(station, rig)
    station.daemon.send_signal(signal.SIGSTOP)
    time.sleep(0.8)
    assert_held(station, time.monotonic(), 1.5 * PARK_AFTER_S, rig)
    station.daemon.send_signal(signal.SIGCONT)
    station.until(lambda s: (s["state"], s["pauses"]) == ("armed", 1))
    assert_stop_leaves_nothing(station)


@both_rigs
@with_station
def test_without_its_daemon_the_loop_holds_parks_and_exits(station, rig):
    loop_pid = set_to_work(station, rig)["loop_pid"]
    struck_s = time.monotonic()
    station.daemon.kill()
    if rig == "wam":
        assert_held(station, struck_s, PARK_AFTER_S)
    assert_parked(station, rig)
    eventually(lambda: loop_pid not in station.processes())
    assert_comes_back_in_fault(station, "daemon_lost")


@both_rigs
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "silent"])
@with_station
def test_without_its_loop_the_device_cuts_and_the_daemon_fails(station, rig, blow):
    loop_pid = set_to_work(station, rig)["loop_pid"]
    os.kill(loop_pid, blow)
    assert_cut(station, rig)
    assert station.daemon.wait(30) == 1
    assert loop_pid not in station.processes()
    assert_comes_back_in_fault(station, "loop_lost")


@with_station
def test_estop_reaches_a_loop_that_has_lost_its_daemon(station):
    set_to_work(station, "wam", "--set=loop.park_after_s=60")
    station.daemon.kill()
    station.daemon.wait()
    assert signal_stop(station.socket, cut=True)
    assert_cut(station, "wam")
    station.assert_nothing_left()
