"""The checks that compare an axis with its reference and its effort."""

import math

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import load_rig
from gazed.rt_loop.bounds import bounds_of
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.tick import Mode, Part, Phase
from support.bare_loop import BareLoop

ELBOW, WRIST = 3, 5
delays = pytest.mark.parametrize("delay_ms", [0, 15, 100, 250])


def at_work(preset, phase, delay_ms=0):
    role = "wheels" if preset == "rover" else "joints"
    bare = BareLoop(preset, f"devices.{role}.link_delay_ms={delay_ms}").armed()
    bare.pilot.phase = phase
    bare.wait(0.3)
    return bare


def wait_alive(bare, duration_s, each_tick=lambda time_s: None):
    """The encoders flicker by a count, as those of sound motors do."""
    for tick in range(round(duration_s * bare.rig.loop.rate_hz)):
        bare.motors.position += 1e-5 * (-1) ** tick
        each_tick(tick * bare.rig.loop.period_s)
        bare.step()


@pytest.mark.parametrize(
    ("swing_nm", "speed_rad_s", "causes"), [(6, 0, [Cause.ENCODER_FROZEN]), (4.5, 0, []), (6, 0.001, [])]
)
def test_an_encoder_that_ignores_a_swing_of_torque_cuts(swing_nm, speed_rad_s, causes):
    bare = at_work("wam", Phase.TRACKING)
    bare.pilot.wish[ELBOW] -= swing_nm
    bare.motors.speed[ELBOW] = speed_rad_s
    bare.wait(0.1)
    assert (bare.causes, bare.supervisor.powered) == (causes, not causes)


def test_what_surely_turns_one_joint_of_a_differential_must_turn_both_its_motors():
    rig, coupling = load_rig("wam"), np.eye(7)
    coupling[4:6, 4:6] = [[0.5, -0.5], [0.5, 0.5]]
    bounds = bounds_of(rig, coupling)
    assert bounds["motor_breakaway_nm"] == pytest.approx(rig.mechanism.breakaway_nm)


def test_a_stuck_motor_of_the_head_is_let_go_and_the_arm_is_held():
    bare = at_work("wam", Phase.TRACKING)
    bare.pilot.wish[WRIST] += 3
    bare.wait(0.2)
    assert (bare.causes, bare.mode) == ([Cause.HEAD_MOTOR_STUCK], Mode.HOLD)
    assert bare.motors.driven.tolist() == [0.5] * WRIST + [0, 0.5]
    with pytest.raises(Refusal, match="switched off"):
        bare.supervisor.reset()
    bare.supervisor.estop(cut=True)
    bare.supervisor.reset()
    bare.step()
    assert bare.armed().motors.driven[WRIST] > 0


@pytest.mark.parametrize("delay_ms", [0, 15, 100])
@pytest.mark.parametrize(("braking_rad_s2", "causes"), [(0.0, [Cause.NOT_FOLLOWING]), (2.5, [])])
def test_a_joint_that_overshoots_is_blocked_only_if_the_torque_does_not_slow_it(
    delay_ms, braking_rad_s2, causes
):
    bare = at_work("wam", Phase.TRACKING, delay_ms)
    bare.motors.speed[ELBOW] = -0.7
    wait_alive(bare, 0.1 + delay_ms / 1e3)
    bare.pilot.off = 0.06
    bare.pilot.wish[ELBOW] += 12

    def brake(time_s):
        bare.motors.speed[ELBOW] = braking_rad_s2 * time_s - 0.7

    wait_alive(bare, 0.3 + 3 * delay_ms / 1e3, brake)
    assert bare.causes == causes


@delays
@pytest.mark.parametrize("phase", [Phase.UNFOLDING, Phase.TRACKING])
def test_a_joint_that_resists_a_push_is_blocked_unless_it_is_on_its_way(phase, delay_ms):
    for speed_rad_s, causes in ((0.0, [Cause.NOT_FOLLOWING]), (0.3, [])):
        bare = at_work("wam", phase, delay_ms)
        bare.pilot.off, bare.motors.speed[:] = 0.06, speed_rad_s
        wait_alive(bare, 0.1 + delay_ms / 1e3)
        bare.pilot.wish[ELBOW] += 9
        wait_alive(bare, 0.3 + 2 * delay_ms / 1e3)
        assert bare.causes == causes
        assert bare.supervisor.powered
        assert all("joint 4" in fault.detail and "5.00" in fault.detail for fault in bare.supervisor.faults)


def test_a_weight_that_changed_on_the_way_is_no_push():
    bare = at_work("wam", Phase.UNFOLDING, 100)
    bare.motors.speed[1] = 0.5
    wait_alive(bare, 0.6, lambda time_s: np.put(bare.pilot.wish, 1, -30 * time_s))
    bare.motors.speed[1], bare.pilot.off = 0.0, -0.12
    wait_alive(bare, 1.0)
    assert bare.causes == []


@pytest.mark.parametrize("delay_ms", [0, 100])
def test_a_move_that_never_arrives_is_noticed_and_a_late_joint_has_longer(delay_ms):
    bare = at_work("pantilt-serial", Phase.UNFOLDING, delay_ms)
    bare.pilot.off = 0.15
    bare.wait(0.9 + 20 * delay_ms / 1e3)
    assert bare.causes == []
    bare.wait(0.2 + 5 * delay_ms / 1e3)
    assert (bare.causes, bare.mode) == ([Cause.NOT_FOLLOWING], Mode.HOLD)


def test_a_joint_that_was_thrown_off_and_is_coming_back_is_not_stuck():
    bare = at_work("pantilt-serial", Phase.UNFOLDING)
    bare.pilot.off, bare.motors.speed[:] = 0.2, (-2.0, 0.2)
    wait_alive(bare, 0.2)
    bare.motors.speed[:] = 0.2
    wait_alive(bare, 1.5)
    assert bare.causes == []


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_stuck_joint_is_held_only_if_its_encoder_has_counted(is_frozen):
    bare = at_work("pantilt-serial", Phase.UNFOLDING)
    bare.pilot.off, bare.pilot.wish[1] = 0.15, 1.5
    bare.wait(0.1)
    bare.motors.position[1] += 0.0 if is_frozen else 0.0015
    bare.pilot.wish[1] = 0.5
    bare.wait(1.1)
    assert bare.causes == [Cause.NOT_FOLLOWING] + [Cause.HEAD_MOTOR_STUCK] * is_frozen
    assert (bare.motors.driven != 0).tolist() == [True, not is_frozen]


@pytest.mark.parametrize("phase", [Phase.UNFOLDING, Phase.TRACKING])
@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_blocked_joint_is_held_only_if_its_encoder_has_counted(phase, is_frozen):
    bare = at_work("pantilt-serial", phase)
    bare.pilot.off = np.array([0.0, 0.07])
    bare.wait(0.1)
    bare.pilot.wish[1] += 1.6
    (BareLoop.wait if is_frozen else wait_alive)(bare, 0.4)
    assert bare.causes == [Cause.NOT_FOLLOWING] + [Cause.HEAD_MOTOR_STUCK] * is_frozen


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_frozen_motor_of_a_differential_is_found_while_the_other_keeps_both_joints_going(is_frozen):
    bare = BareLoop("pantilt-serial", coupling=np.array([[1.0, -1.0], [1.0, 1.0]])).armed()
    bare.pilot.phase = Phase.UNFOLDING
    bare.wait(0.3)
    bare.pilot.off, bare.motors.speed[:] = np.array([0.4, -0.1]), [0.2, -0.2 if is_frozen else -0.19]
    bare.pilot.wish[:] += 0.3
    bare.wait(1.2)
    assert bare.causes == [Cause.HEAD_MOTOR_STUCK] * is_frozen


def test_dither_does_not_hide_a_frozen_encoder():
    bare = at_work("pantilt", Phase.UNFOLDING, 250)
    for tick in range(500):
        bare.pilot.wish[0] = 0.6 * math.sin(0.038 * tick)
        bare.step()
    assert bare.causes == [Cause.HEAD_MOTOR_STUCK]


@pytest.mark.parametrize("joint", [0, ELBOW, WRIST])
def test_a_held_joint_may_be_pushed_anywhere(joint):
    bare = at_work("wam", Phase.HOLDING)
    bare.supervisor.estop()
    bare.pilot.off, bare.motors.speed[joint] = -0.3, 1.8
    bare.pilot.wish[joint] = -0.5 * bare.rig.mechanism.torque_limit_nm[joint]
    bare.wait(2)
    assert (bare.causes, bare.mode) == ([Cause.ESTOP], Mode.HOLD)


@delays
@pytest.mark.parametrize(("slowness", "causes"), [(1, [Cause.RINGING]), (4, [])])
def test_ringing_is_noticed_at_every_delay_and_slow_swings_are_not_ringing(delay_ms, slowness, causes):
    bare = at_work("pantilt-serial", Phase.UNFOLDING, delay_ms)
    half_period_s = slowness * (0.04 + 3 * delay_ms / 1e3)

    def swing(time_s):
        size = math.sin(math.pi * time_s / half_period_s)
        bare.pilot.off, bare.pilot.wish[0] = (
            (0.3 * size, 0.5) if delay_ms > 20 else (0.01 * size, 0.5 + 1.5 * size)
        )

    wait_alive(bare, (6 if causes else 4) * half_period_s, swing)
    assert bare.causes == causes
    assert bare.ticks["has_rung"][0] == len(causes)


def test_the_dither_of_a_late_move_is_no_ringing():
    bare = at_work("pantilt-serial", Phase.UNFOLDING, 100)
    wait_alive(bare, 1, lambda time_s: bare.pilot.wish.fill(1.5 * math.sin(50 * time_s)))
    assert bare.causes == []


@pytest.mark.parametrize("hold_v", [0, 15])
def test_a_stalled_wheel_is_held_and_cut_only_if_it_does_not_obey_the_hold_either(hold_v):
    bare = at_work("rover", Phase.DRIVING)
    bare.pilot.off, bare.pilot.wish[1] = 3.0, 15
    while not bare.causes:
        bare.step()
        assert bare.clock.now_s < 101
    assert "left wheel" in bare.supervisor.faults[0].detail
    bare.pilot.wish[1] = hold_v
    bare.wait(0.5)
    assert bare.causes == [Cause.NOT_FOLLOWING] + [Cause.HOLD_FAILING] * bool(hold_v)
    assert bare.supervisor.powered != bool(hold_v)


@pytest.mark.parametrize("failed", list(Part))
@pytest.mark.parametrize("blow", ["silent", "error", "jump", "controller"])
def test_only_the_failed_part_is_cut(failed, blow):
    bare = BareLoop("scout").armed()
    motors = bare.devices[failed]
    motors.silent, motors.error = blow == "silent", OSError() if blow == "error" else None
    motors.position += 3.0 * (blow == "jump")
    bare.controllers[failed].error = KeyError() if blow == "controller" else None
    bare.wait(0.3)
    assert [np.any(bare.devices[part].driven) for part in Part] == [part != failed for part in Part]
    assert bare.ticks["mode"][0, 1 - failed] == Mode.HOLD
