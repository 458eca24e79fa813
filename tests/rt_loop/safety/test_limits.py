import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.rt_loop.faults import Cause
from gazed.rt_loop.tick import Mode, Phase
from support.bare_loop import BareLoop

RIGS = ["wam", "pantilt", "rover"]


@pytest.mark.parametrize("preset", RIGS)
@settings(max_examples=25)
@given(st.lists(st.floats(), min_size=1, max_size=30))
def test_no_command_gets_past_the_limits_and_they_add_nothing_to_it(preset, wishes):
    bare = BareLoop(preset).armed()
    joints, wheels = bare.rig.mechanism, bare.rig.chassis
    limit = np.array(joints.torque_limit_nm if joints else wheels.voltage_limit_v)
    step = np.array(joints.torque_rate_limit_nm_s if joints else wheels.voltage_rate_limit_v_s)
    for wish in np.repeat(wishes, 10):
        before = bare.motors.driven.copy()
        bare.pilot.wish[:] = wish
        bare.motors.position += 1e-5
        bare.step()
        assert (abs(bare.motors.driven) <= limit).all()
        was_cut = not bare.supervisor.powered
        wanted = wish if math.isfinite(wish) else before
        assert (
            was_cut
            or (np.sign(bare.motors.driven - before) * np.sign(bare.motors.driven - wanted) <= 0).all()
        )
        assert was_cut or (abs(bare.motors.driven - before) <= step * bare.rig.loop.period_s + 1e-9).all()


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_joint_that_stands_still_under_a_new_torque_gets_no_test_pulse(is_stopped):
    bare = BareLoop().armed()
    bare.wait(0.3)
    bare.pilot.wish += 0.2
    if is_stopped:
        bare.supervisor.estop()
    for _ in range(1000):
        bare.step()
        assert (bare.motors.driven == bare.pilot.wish).all()


@pytest.mark.parametrize("delay_ms", [0, 100])
@pytest.mark.parametrize("stall_s", [0.015, 0.05])
def test_the_gap_that_a_stall_of_the_host_leaves_is_no_lost_feedback(stall_s, delay_ms):
    """Nothing was asked during the stall, so nothing arrives one delay later. A real loss still shows."""
    bare = BareLoop("pantilt-serial", f"devices.joints.link_delay_ms={delay_ms}").armed()
    bare.motors.speed[0] = 2.0
    bare.wait(0.2)
    bare.clock.now_s += stall_s
    for _ in range(100):
        since_s = bare.clock.now_s - 100.2 - stall_s
        bare.motors.silent = delay_ms / 1e3 - stall_s < since_s < delay_ms / 1e3 + 0.012
        bare.step()
    assert bare.causes == [Cause.OVERRUN] * (stall_s > 0.02)
    assert bare.supervisor.powered
    bare.motors.silent = True
    bare.wait(0.03)
    assert bare.causes[-1] == Cause.FEEDBACK_LOST


@pytest.mark.parametrize("preset", RIGS)
def test_nothing_is_driven_while_disarmed(preset):
    bare = BareLoop(preset)
    bare.step(5)
    assert not bare.ticks["effort"].any()


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_command_that_is_no_number_holds_and_then_cuts(value):
    bare = BareLoop().armed()
    bare.pilot.wish[2] = value
    bare.step()
    assert bare.causes == [Cause.NOT_FINITE]
    assert bare.motors.driven[2] == 0.5
    bare.step()
    assert bare.causes == [Cause.NOT_FINITE, Cause.HOLD_FAILING]
    assert not bare.motors.driven.any()


def test_a_sample_that_is_no_number_never_reaches_a_controller():
    bare = BareLoop().armed()
    bare.motors.position[5] = math.nan
    bare.step()
    assert (bare.causes, bare.mode) == ([Cause.NOT_FINITE], Mode.HOLD)
    assert bare.ticks["position_rad"][0, 5] == bare.rig.mechanism.ready_rad[5]
    bare.wait(0.03)
    assert Cause.FEEDBACK_LOST in bare.causes


@pytest.mark.parametrize("preset", RIGS)
def test_one_lost_sample_is_ridden_through_and_silence_cuts(preset):
    bare = BareLoop(preset).armed()
    bare.motors.silent = True
    bare.step()
    assert bare.causes == []
    bare.wait((bare.rig.devices.joints or bare.rig.devices.wheels).stale_after_ms / 1e3)
    bare.step()
    assert bare.causes == [Cause.FEEDBACK_LOST]
    assert not bare.motors.driven.any()


@pytest.mark.parametrize("preset", RIGS)
def test_a_glitch_is_dropped_and_a_lasting_jump_cuts(preset):
    bare = BareLoop(preset).armed()
    before = bare.ticks["position_rad"].copy()
    bare.motors.position[0] += 1.0
    bare.step()
    assert (bare.ticks["position_rad"] == before).all()
    bare.motors.position[0] -= 1.0
    bare.step(5)
    assert bare.causes == []
    bare.motors.position[0] += 1.0
    bare.step(3)
    assert bare.causes == [Cause.ENCODER_JUMP]
    assert not bare.motors.driven.any()


@pytest.mark.parametrize("direction", [-1, 1])
def test_passing_a_position_limit_holds(direction):
    bare = BareLoop().armed()
    bare.motors.speed[0] = 1.5 * direction
    while not bare.causes:
        bare.step()
    assert (bare.causes, bare.mode) == ([Cause.POSITION_LIMIT], Mode.HOLD)
    assert 2.55 < direction * bare.motors.position[0] < 2.6
    assert "joint 1" in bare.supervisor.faults[0].detail


def test_from_beyond_a_limit_only_inward_motion_is_allowed():
    bare = BareLoop()
    bare.motors.speed[3] = 7.0
    bare.wait(0.3)
    bare.motors.speed[3] = 0.0
    bare.wait(0.05)
    bare.armed().motors.speed[3] = -0.5
    bare.wait(0.3)
    assert bare.causes == []
    bare.motors.speed[3] = 0.5
    bare.wait(0.1)
    assert bare.causes == [Cause.POSITION_LIMIT]


@pytest.mark.parametrize("phase", [Phase.PARKING, Phase.UNFOLDING])
@pytest.mark.parametrize(("reached_rad", "causes"), [(3.13, []), (3.25, [Cause.POSITION_LIMIT])])
def test_a_move_may_pass_a_limit_as_far_as_the_rest_pose(phase, reached_rad, causes):
    bare = BareLoop().armed()
    if phase == Phase.PARKING:
        bare.supervisor.disarm()
    else:
        bare.pilot.phase = phase
    bare.motors.speed[3] = 1.0
    bare.wait(reached_rad - bare.motors.position[3])
    assert bare.causes == causes


@pytest.mark.parametrize(("speed_rad_s", "cut_within_s"), [(2.5, 0.35), (-2.5, 0.35), (5.0, 0.02)])
def test_overspeed_holds_and_cuts_if_the_hold_does_not_slow_it(speed_rad_s, cut_within_s):
    bare = BareLoop().armed()
    bare.motors.speed[0] = speed_rad_s
    bare.wait(cut_within_s)
    assert bare.causes == [Cause.SPEED_LIMIT, Cause.HOLD_FAILING]
    assert not bare.motors.driven.any()


def test_overspeed_that_the_hold_ends_keeps_the_power_on():
    bare = BareLoop().armed()
    bare.motors.speed[0] = 2.5
    bare.wait(0.05)
    bare.motors.speed[0] = 0
    bare.wait(0.5)
    assert (bare.causes, bare.mode) == ([Cause.SPEED_LIMIT], Mode.HOLD)


def test_a_jump_while_disarmed_is_a_fault_but_a_new_zero_is_not():
    bare = BareLoop()
    bare.motors.home = lambda: None
    bare.supervisor.home()
    bare.motors.position[0] += 1.0
    bare.step(5)
    assert bare.causes == []
    bare.motors.position[0] += 1.0
    bare.step(5)
    assert bare.causes == [Cause.ENCODER_JUMP]
    assert bare.ticks["position_rad"][0, 0] == bare.motors.position[0]


@pytest.mark.parametrize("preset", RIGS)
def test_one_wrong_sample_of_any_size_is_ridden_through(preset):
    bare = BareLoop(preset).armed()
    for wrong_rad in np.geomspace(0.01, 1.0, 40):
        bare.motors.position[0] += wrong_rad
        bare.step()
        bare.motors.position[0] -= wrong_rad
        bare.step(15)
        assert bare.causes == [], wrong_rad
