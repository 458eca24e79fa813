import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.tick import Mode
from support.bare_loop import BareLoop

ELBOW, WRIST = 3, 5


def swung(joint, swing_nm, *settings):
    """A WAM whose encoders stand still, just after a joint's torque has changed."""
    bare = BareLoop("wam", *settings).armed()
    bare.wait(0.3)
    bare.pilot.wish[joint] += swing_nm
    return bare


def torques_nm(bare, joint, duration_s):
    """While the loop is at work."""
    torques = []
    while len(torques) < duration_s * bare.rig.loop.rate_hz and not bare.causes:
        torques.append(bare.motors.driven[joint])
        bare.step()
    return np.array(torques[1:])


@pytest.mark.parametrize(
    ("swing_nm", "speed_rad_s", "causes"), [(6, 0, [Cause.ENCODER_FROZEN]), (4.5, 0, []), (6, 0.001, [])]
)
def test_an_encoder_that_ignores_a_swing_of_torque_cuts(swing_nm, speed_rad_s, causes):
    bare = swung(ELBOW, -swing_nm)
    bare.motors.speed[ELBOW] = speed_rad_s
    bare.wait(0.1)
    assert (bare.causes, bare.supervisor.powered) == (causes, not causes)


def test_a_small_lasting_swing_is_tested_with_taps_that_add_up_to_nothing():
    bare = swung(ELBOW, 0.5)
    taps_nm = torques_nm(bare, ELBOW, 1.0) - bare.pilot.wish[ELBOW]
    assert bare.causes == [Cause.ENCODER_FROZEN]
    assert (taps_nm.min(), taps_nm.max(), abs(taps_nm.mean())) == pytest.approx((-5, 5, 0), abs=0.05)


def test_the_first_count_ends_the_taps_and_friction_that_is_usual_gets_none():
    bare = swung(ELBOW, 0.5)
    bare.step()
    while bare.motors.driven[ELBOW] == bare.pilot.wish[ELBOW]:
        bare.step()
    bare.motors.position[ELBOW] += 1e-4
    bare.pilot.wish[ELBOW] -= 0.5
    assert np.ptp(torques_nm(bare, ELBOW, 0.4)) == 0
    assert bare.causes == []


@pytest.mark.parametrize(
    "setting", ["loop.rate_hz=20", "mechanism.torque_rate_limit_nm_s=[50,50,50,50,50,50,50]"]
)
def test_a_rig_that_cannot_shape_a_tap_gives_none(setting):
    bare = swung(ELBOW, 0.5, setting, "loop.overrun_after_ms=200", "devices.joints.stale_after_ms=200")
    assert torques_nm(bare, ELBOW, 2.0).max() == 1
    assert bare.causes == []


def test_taps_show_through_a_saturated_command_and_stay_within_the_limit():
    bare = BareLoop()
    bare.pilot.wish[ELBOW] = 24
    bare.armed().wait(0.3)
    bare.pilot.wish[ELBOW] = 100
    tapped_nm = torques_nm(bare, ELBOW, 1.0)
    assert (tapped_nm.min(), tapped_nm.max()) == (20, 25)


def test_a_stuck_motor_of_the_head_is_let_go_and_the_arm_is_held():
    bare = swung(WRIST, 3)
    bare.wait(0.5)
    assert (bare.causes, bare.mode) == ([Cause.HEAD_MOTOR_STUCK], Mode.HOLD)
    assert bare.motors.driven.tolist() == [0.5] * WRIST + [0, 0.5]
    with pytest.raises(Refusal, match="estop --cut"):
        bare.supervisor.reset()
    bare.supervisor.estop(cut=True)
    bare.step()
    bare.supervisor.reset()
    bare.armed().step(3)
    assert bare.motors.driven[WRIST] == 3.5


def test_a_shutdown_does_not_park_with_a_motor_let_go():
    bare = swung(WRIST, 3, "loop.park_after_s=0.1")
    bare.wait(0.1)
    bare.supervisor.shut_down()
    bare.wait(0.15)
    assert bare.supervisor.finished


@pytest.mark.parametrize(
    ("braking_nm", "cause"), [(12.5, Cause.HOLD_FAILING), (6, Cause.SPEED_LIMIT), (-12.5, Cause.SPEED_LIMIT)]
)
def test_a_joint_that_gains_speed_against_all_that_a_hold_has_is_cut_at_its_speed_limit(braking_nm, cause):
    """With less against it, as when a floating arm is shoved, the hold gets its chance."""
    bare = swung(ELBOW, -braking_nm)
    while not bare.causes:
        bare.motors.speed[ELBOW] += 0.1
        bare.step()
    assert bare.causes == [cause]
    assert bare.motors.speed[ELBOW] < 1.3 * bare.rig.mechanism.speed_limit_rad_s[ELBOW]
