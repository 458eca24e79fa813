"""Through the real driver, judged by what the simulated machine does."""

import math

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import change
from gazed.rt_loop.tick import Part, Phase, State
from support.campaign.motors import obstruct
from support.joints import PRESETS, assert_sound, park, round_trip, start, unfold, watch

slow = pytest.mark.slow


def causes(run):
    return [fault["cause"] for fault in run.faults()]


def held(run):
    unfold(run)
    run.supervisor.estop()
    watch(run, 1)
    return run.world.plant


@pytest.mark.parametrize(
    ("preset", "delay_ms"),
    [("wam", 0), ("wam4", 120), ("pantilt", 0), ("pantilt-serial", 20)]
    + [pytest.param(preset, delay_ms, marks=slow) for preset in PRESETS for delay_ms in (60, 250)],
)
def test_a_real_machine_unfolds_holds_and_parks_quietly(preset, delay_ms):
    assert_sound(round_trip(preset, delay_ms, seed=0))


@slow
@pytest.mark.parametrize("scenario", ["ideal", "stiff"])
def test_so_does_a_late_wrist_with_no_stiction_or_with_no_viscous_friction(scenario):
    assert_sound(round_trip("wam", "[0,0,0,0,250,250,250]", 3, scenario))


@slow
@pytest.mark.parametrize("seed", [1004, 1010])
def test_the_estimates_do_not_set_a_late_wrist_swinging(seed):
    assert_sound(round_trip("wam", 243, seed))


def test_activation_in_mid_air_is_caught_before_the_arm_sags():
    with start("wam") as run:
        run.world.operator_present = False
        run.supervisor.arm(when_ready=True)
        # A hand holds it up until the operator activates it.
        run.run_for(0.5, lambda: run.world.place(run.rig.mechanism.ready_rad))
        run.run_for(0.01)
        run.world.pendant.press_activate()
        assert abs(watch(run, 0.5).poses_rad - run.rig.mechanism.ready_rad).max() < 0.06
        assert run.supervisor.state == State.ARMED


def test_parking_waits_for_a_joint_that_still_swings():
    with start("pantilt-serial", delay_ms=20) as run:
        unfold(run)
        run.supervisor.disarm()
        run.world.plant.push_nm[0] = 0.9
        run.run_for(0.4)
        assert run.phase() == Phase.BRAKING
        run.world.plant.push_nm[0] = 0.0
        assert run.run_until(lambda: run.phase() == Phase.PARKING, 1.0)


def test_unfolding_keeps_to_its_speed_and_path():
    with start("wam4") as run:
        poses_rad, mechanism = unfold(run).poses_rad, run.rig.mechanism
    assert abs(np.diff(poses_rad[::50], axis=0)).max() / 0.1 < 1.3 * mechanism.move_speed_rad_s
    assert abs(poses_rad - mechanism.path_rad[0]).max(axis=1).min() < 0.03


@pytest.mark.parametrize(
    ("preset", "delay_ms", "joint"),
    [("wam4", 0, 3), ("pantilt-serial", 0, 1)]
    + [pytest.param(*case, marks=slow) for case in [("wam4", 0, 1), ("wam4", 100, 0), ("pantilt", 20, 0)]],
)
def test_a_held_joint_yields_to_a_hand_and_stays_where_it_is_left(preset, delay_ms, joint):
    with start(preset, delay_ms=delay_ms) as run:
        plant, mechanism = held(run), run.rig.mechanism
        from_rad, from_s, pushes_nm = plant.position_rad[joint], run.now_s, []
        stiffness, step = 5 * mechanism.torque_limit_nm[joint], plant.step

        def lead_by_hand():
            hand_rad = from_rad + 0.7 * min((plant.time_s - from_s) / 2, 1)
            push_nm = stiffness * (hand_rad - plant.link_position_rad()[joint])
            plant.push_nm[joint] = push_nm * (plant.time_s - from_s < 3)
            pushes_nm.append(plant.push_nm[joint])
            step()

        plant.step = lead_by_hand
        watch(run, 3)
        left = watch(run, 2)
        assert left.poses_rad[0, joint] - from_rad > 0.55
        assert max(pushes_nm) < mechanism.sustained_torque_nm[joint]
        assert left.range_rad.max() < 0.1
        assert (causes(run), run.supervisor.powered) == (["estop"], True)


def test_an_obstacle_ends_a_move_in_a_hold_that_does_not_squeeze_it():
    with start("wam4", scenario="rough") as run:
        run.arm()
        run.run_for(2.5)
        obstruct(run.world.plant, 3, 2000)
        run.run_for(3)
        assert (causes(run), run.phase()) == (["not_following"], Phase.HOLDING)
        assert abs(run.world.plant.push_nm[3]) < 3


@pytest.mark.parametrize("delay_ms", [0, pytest.param(100, marks=slow)])
def test_a_swaying_arm_is_quiet_and_an_emergency_stop_keeps_its_pose(delay_ms):
    with start("wam4", "mechanism.carrier=sway", delay_ms=delay_ms) as run:
        unfold(run)
        sway = watch(run, 6)
        assert sway.range_rad.min() > 0.03
        assert sway.buzz < 0.01
        run.supervisor.estop()
        assert watch(run, 0.6).range_rad.max() < 0.15
        assert watch(run, 2).range_rad.max() < 0.02
        assert causes(run) == ["estop"]


def test_a_floating_arm_stays_put_yields_to_a_hand_and_waits_before_parking():
    with start("wam4", "mechanism.carrier=float") as run:
        unfold(run)
        floating = watch(run, 2)
        assert floating.range_rad.max() < 0.02
        assert floating.buzz < 0.001
        run.world.plant.push_nm[0] = 3 * run.world.plant.coulomb_nm[0]  # Stiction, cogging and the detent.
        assert watch(run, 1).poses_rad[-1, 0] > 0.15
        run.world.plant.push_nm[0] = 0
        run.run_for(1.5)
        run.supervisor.disarm()
        assert watch(run, 1.9).range_rad.max() < 0.02
        assert run.phase() == Phase.WAITING
        assert park(run).poses_rad[-1] == pytest.approx(run.rig.mechanism.rest_rad, abs=0.03)


@pytest.mark.parametrize("delay_ms", [0, 20])
def test_a_floating_joint_that_drifts_is_cushioned_before_its_limit(delay_ms):
    with start("wam4", "mechanism.carrier=float", delay_ms=delay_ms) as run:
        unfold(run)
        run.world.plant.push_nm[0] = 2.2 * run.world.plant.coulomb_nm[0]
        turned_rad = watch(run, 8, run.faults).poses_rad[:, 0].max()
        assert 1.5 < turned_rad < run.rig.mechanism.position_max_rad[0]
        assert run.faults() == []


@pytest.mark.parametrize("carriers", [("sway", "float", "hold"), ("float", "sway", "hold")])
def test_changing_what_the_carrier_does_makes_no_jump(carriers):
    with start("wam4") as run:
        unfold(run)
        for carrier in carriers:
            run.loop.pilot.configure(change(run.rig, {"mechanism.carrier": carrier}))
            assert abs(np.diff(watch(run, 2.5).poses_rad, axis=0)).max() * run.rig.loop.rate_hz < 1.0
        assert run.faults() == []


def test_move_to_goes_straight_at_its_speed_and_refuses_what_it_cannot_do():
    with start("wam4") as run:
        joints, pose_rad = run.loop.pilot.controllers[Part.GAZE].joints, [0.4, -0.4, 0.0, 1.2]
        with pytest.raises(Refusal, match="not at work"):
            joints.move_to(pose_rad)
        unfold(run)
        bad = [([0, 0], 1), ([3, 0, 0, 0], 1), ([math.nan] * 4, 1), (pose_rad, 0), (pose_rad, math.nan)]
        for arguments in bad:
            with pytest.raises(Refusal):
                joints.move_to(*arguments)
        assert joints.has_arrived
        joints.move_to(pose_rad, 0.2)
        move = watch(run, 10, lambda: joints.has_arrived)
    assert 3 < move.duration_s < 4
    assert move.poses_rad[-1] == pytest.approx(pose_rad, abs=0.03)
    assert move.poses_rad[:, 1] == pytest.approx(-0.6 + move.poses_rad[:, 0] / 2, abs=0.03)
