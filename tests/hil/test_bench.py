"""In the order of a first power-on: nothing powered, then wiring and watchdog, then stops, then work.

A fixture is one session at the robot, and the tests after it judge what it recorded.
"""

import math
import os
import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.rt_loop.safety.checks import POSITION_SLACK_RAD
from gazed.rt_loop.tick import Mode, Part, Phase, State
from gazed.tools.evaluation.measures import rms
from support.daemon import PAUSE_S, causes

WORK_S = 15.0
MAX_GAZE_ERROR_RAD, MAX_WHEEL_ERROR_SHARE = 0.03, 0.15
PARKED_WITHIN_RAD, HELD_WITHIN_RAD, STILL_RAD_S = 0.1, 0.05, 0.2
NARROW_RAD, ASIDE_RAD = 0.25, 1.0


def parts_of(rig):
    return [part for part, body in ((Part.GAZE, rig.mechanism), (Part.DRIVE, rig.chassis)) if body]


def judge_timing(trial, status, note):
    """Emulators share the computer with the loop, so their figures are only reported."""
    missed_share = status["missed_ticks"] / (status["ticks"] + status["missed_ticks"])
    wake_us, cpu_us = status["wake_latency_us"], status["tick_cpu_us"]
    note(
        wake_p99_us=wake_us["p99"], wake_max_us=wake_us["max"], cpu_p99_us=cpu_us["p99"], missed=missed_share
    )
    assert status["ticks"] > trial.rig.loop.rate_hz
    if trial.is_real:
        assert status["grants"]["priority"]
        assert missed_share < 0.001
        assert wake_us["p99"] + cpu_us["p99"] < 1e6 * trial.rig.loop.period_s


def assert_parked(rig, ticks, note):
    last = np.flatnonzero(ticks["mode"].any(axis=1))[-1]
    assert not ticks["effort"][last + 2 :].any()
    assert np.abs(ticks["speed_rad_s"][last, rig.wheel_axes]).max(initial=0) < STILL_RAD_S
    if rig.mechanism:
        off_rad = np.abs(ticks["position_rad"][last, rig.joint_axes] - rig.mechanism.rest_rad).max()
        note(from_rest_rad=off_rad)
        assert off_rad < PARKED_WITHIN_RAD


@pytest.fixture(scope="module")
def idled(trial):
    def session(robot):
        robot.start()
        robot.await_devices(within_s=20)
        time.sleep(3)
        return SimpleNamespace(status=robot.client.status(), ticks=robot.finish())

    return trial.conduct(session, moves=False)


def test_devices_answer_and_nothing_is_driven(idled, trial, note):
    note(**{role: device["note"] for role, device in idled.status["devices"].items()})
    assert (idled.status["state"], idled.status["powered"]) == ("disarmed", False)
    assert not idled.ticks["effort"].any()
    assert (np.ptp(idled.ticks["captured_s"][:, : trial.rig.axes], axis=0) > 1).all()


def test_timing_at_rest(idled, trial, note):
    judge_timing(trial, idled.status, note)


@pytest.fixture(scope="module")
def checked(trial):
    def session(robot):
        findings = robot.check("--move", "--yes")
        failed = [
            f"{name}: {f['detail']}. {f['remedy']}" for name, f in findings.items() if f["verdict"] == "fail"
        ]
        assert not failed, failed
        return findings

    return trial.conduct(session)


def test_wiring_and_delay(checked, trial, note):
    delays_ms = [
        finding["measured"]["delay_ms"] for name, finding in checked.items() if name.endswith("delay")
    ]
    note(longest_delay_ms=max(delays_ms))
    assert len(delays_ms) == sum(name.endswith("wiring") for name in checked) == trial.rig.axes


def test_watchdog_stops_a_silent_loop(checked, trial, note):
    for role in ("joints", "wheels"):
        if getattr(trial.rig.devices, role):
            note(**{role: checked[f"{role} watchdog"]["detail"]})
            assert checked[f"{role} watchdog"]["verdict"] == "pass"


@pytest.fixture(scope="module")
def stopped(trial):
    def session(robot):
        robot.start()
        robot.arm()
        robot.work(0.8)
        robot.client.estop()
        time.sleep(1.5)
        held = robot.client.status()
        with pytest.raises(Refusal, match="estop"):
            robot.client.arm()
        robot.client.reset()
        time.sleep(0.3)
        after_reset = robot.client.status()
        robot.arm()
        robot.work(0.8)
        last_goal_s = (
            robot.client.drive(0, robot.turn_rad_s, 0.2)["captured_s"] if trial.rig.chassis else None
        )
        time.sleep(1.5)
        robot.client.disarm()
        robot.until(lambda status: not status["powered"])
        return SimpleNamespace(
            held=held, after_reset=after_reset, last_goal_s=last_goal_s, ticks=robot.finish()
        )

    return trial.conduct(session)


def test_estop_holds_joints_and_brakes_wheels(stopped, trial, note):
    ticks, rig = stopped.ticks, trial.rig
    in_fault = np.flatnonzero(ticks["state"] == State.FAULT)
    settled = in_fault[len(in_fault) // 2 :]
    assert causes(stopped.held) == ["estop"]
    assert Mode.RUN not in ticks["mode"][in_fault[1:]]
    if rig.mechanism:
        drift_rad = np.ptp(ticks["position_rad"][settled, rig.joint_axes], axis=0).max()
        note(drift_rad=drift_rad)
        assert stopped.held["powered"] and drift_rad < HELD_WITHIN_RAD
    if rig.chassis:
        wheels_rad = ticks["position_rad"][:, rig.wheel_axes]
        note(run_on_rad=np.abs(wheels_rad[in_fault[-1]] - wheels_rad[in_fault[0]]).max())
        assert np.abs(ticks["speed_rad_s"][: in_fault[0], rig.wheel_axes]).max(axis=0).min() > STILL_RAD_S
        assert np.abs(ticks["speed_rad_s"][in_fault[-1], rig.wheel_axes]).max() < STILL_RAD_S
        assert not ticks["effort"][settled, rig.wheel_axes].any()


def test_reset_alone_moves_nothing(stopped):
    assert stopped.after_reset["state"] == "holding"
    assert stopped.after_reset["position_rad"] == pytest.approx(
        stopped.held["position_rad"], abs=HELD_WITHIN_RAD
    )


def test_wheels_stop_when_their_goal_expires(stopped, trial, note):
    if not trial.rig.chassis:
        pytest.skip("no wheels")
    ticks = stopped.ticks
    last = np.flatnonzero(ticks["effort"][:, trial.rig.wheel_axes].any(axis=1))[-1]
    note(driven_for_s=ticks["time_s"][last] - stopped.last_goal_s)
    assert ticks["state"][last] == State.ARMED and ticks["time_s"][last] > stopped.last_goal_s


def test_disarm_parks(stopped, trial, note):
    assert_parked(trial.rig, stopped.ticks, note)


def test_the_loop_parks_when_the_daemon_dies(trial, note):
    def session(robot):
        robot.start()
        robot.arm()
        os.kill(robot.work(0.8)["daemon_pid"], signal.SIGKILL)
        robot.make_safe()
        robot.start()
        robot.await_devices()
        status = robot.client.status()
        assert (causes(status)[:1], status["powered"]) == (["daemon_lost"], False)
        # Joints that lose their zero with the daemon cannot say where they are.
        if trial.rig.mechanism and status["devices"]["joints"]["zeroed"]:
            joints_rad, rest_rad = status["position_rad"][trial.rig.joint_axes], trial.rig.mechanism.rest_rad
            assert joints_rad == pytest.approx(rest_rad, abs=PARKED_WITHIN_RAD), status["faults"]

    trial.conduct(session)


@pytest.fixture(scope="module")
def worked(trial):
    def session(robot):
        robot.start()
        robot.arm()
        status = robot.work(WORK_S)
        ticks = robot.finish()
        running = np.flatnonzero(ticks["state"] == State.ARMED)
        late = running[ticks["time_s"][running] > status["captured_s"] - WORK_S / 2]
        return SimpleNamespace(status=status, ticks=ticks, late=late, state=robot.station.state)

    return trial.conduct(session)


def test_tracking(worked, trial, note):
    rig, errors = trial.rig, worked.ticks["error"][worked.late]
    # An emulated plant stands still while its host stalls, which looks like a burst of error.
    typical = rms if trial.is_real else np.median
    if rig.mechanism and not rig.mechanism.head_axes:
        off_rad = (worked.ticks["reference"] - worked.ticks["position_rad"])[worked.late, rig.joint_axes]
        note(joint_rms_mrad=1e3 * rms(off_rad))
        assert typical(np.abs(off_rad).max(axis=1)) < MAX_GAZE_ERROR_RAD
    elif rig.mechanism:
        note(gaze_rms_mrad=1e3 * rms(errors[:, Part.GAZE]), median_mrad=1e3 * np.median(errors[:, Part.GAZE]))
        assert (worked.ticks["phase"][worked.late, Part.GAZE] == Phase.TRACKING).all()
        assert typical(errors[:, Part.GAZE]) < MAX_GAZE_ERROR_RAD
    if rig.chassis:
        wanted_rad_s = rms(worked.ticks["reference"][worked.late, rig.wheel_axes])
        note(wheel_rms_rad_s=rms(errors[:, Part.DRIVE]), median_rad_s=np.median(errors[:, Part.DRIVE]))
        assert typical(errors[:, Part.DRIVE]) < MAX_WHEEL_ERROR_SHARE * wanted_rad_s


def test_learning_is_healthy_and_kept(worked, trial, note):
    ticks = worked.ticks
    learners = [part for part in parts_of(trial.rig) if np.ptp(ticks["learner_mse"][:, part]) != 0]
    if not learners:
        pytest.skip("no law of this rig learns")
    for part in learners:
        note(**{f"{part.name.lower()}_r2": np.median(ticks["learner_r2"][worked.late, part])})
        assert np.isfinite(ticks["learner_mse"][:, part]).all()
        assert 0 < ticks["learner_variance"][:, part].max() < math.inf
    if ticks["fallback"].any() and not trial.is_real and ticks["wake_latency_s"].max() > PAUSE_S:
        pytest.skip("the host stalled, and a learner handed over to plain feedback")
    assert not ticks["fallback"].any()
    assert list(worked.state.rglob("weights/*.npz"))


def test_timing_at_work(worked, trial, note):
    judge_timing(trial, worked.status, note)


def test_effort_keeps_to_its_limits(worked, trial, note):
    rig, ticks = trial.rig, worked.ticks
    rates = list(rig.joint_effort_rate_limits) if rig.mechanism else []
    rates += [rig.chassis.voltage_rate_limit_v_s] * 2 if rig.chassis else []
    effort = ticks["effort"][:, : rig.axes]
    steps = np.abs(np.diff(effort[worked.late], axis=0))[np.diff(ticks["index"][worked.late]) == 1]
    share = (np.abs(effort) / worked.status["effort_limit"]).max()
    note(largest_share=share)
    assert 0 < share <= 1
    assert (steps <= 1.001 * np.multiply(rates, rig.loop.period_s)).all()


def test_stop_parks(worked, trial, note):
    assert_parked(trial.rig, worked.ticks, note)


def test_goals_beyond_the_limits_are_not_followed(trial, note):
    """A joint's limits are narrowed for it, so that it stays far from its real ones."""
    rig, mechanism, settings = trial.rig, trial.rig.mechanism, []
    if has_head := bool(mechanism and mechanism.head_axes):
        joint, poses = mechanism.head.start, np.array([*mechanism.path_rad, mechanism.ready_rad])
        low, high = list(mechanism.position_min_rad), list(mechanism.position_max_rad)
        low[joint] = max(low[joint], float(poses[:, joint].min()) - NARROW_RAD)
        high[joint] = min(high[joint], float(poses[:, joint].max()) + NARROW_RAD)
        settings += [f"mechanism.position_min_rad={low}", f"mechanism.position_max_rad={high}"]
    elif not rig.chassis:
        pytest.skip("this rig takes no goal")

    def session(robot):
        robot.start(*settings)
        robot.arm()
        if rig.chassis:
            with pytest.raises(Refusal, match="turn_limit_rad_s"):
                robot.client.drive(0, 1.01 * rig.drive.turn_limit_rad_s, 0.05)
        robot.work(4, ASIDE_RAD)
        return robot.finish()

    ticks = trial.conduct(session)
    if has_head:
        angle_rad = ticks["position_rad"][ticks["phase"][:, Part.GAZE] == Phase.TRACKING, joint]
        beyond_rad = max(angle_rad.max() - high[joint], low[joint] - angle_rad.min())
        note(beyond_limit_rad=beyond_rad)
        assert -NARROW_RAD / 2 < beyond_rad < POSITION_SLACK_RAD
    if rig.chassis:
        assert np.abs(ticks["speed_rad_s"][:, rig.wheel_axes]).max() < rig.chassis.speed_limit_rad_s
