"""Through the real driver, judged by what the simulated arm does."""

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.tick import Phase, State
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
from support.campaign.motors import obstruct

LATE_WRIST = "devices.joints.link_delay_ms=[0,0,0,0,{0},{0},{0}]"


@pytest.fixture
def start():
    runs = []

    def start(*settings, preset="wam", scenario="rough"):
        rig = load_rig(preset, settings)
        runs.append(Run(rig, build_world(rig, Setting(scenario, 3))))
        return runs[-1]

    yield start
    for run in runs:
        run.loop.close()


def watch(run, duration_s):
    poses = []
    run.run_for(duration_s, lambda: poses.append(run.world.position_rad()))
    return np.array(poses)


def parks(run):
    run.supervisor.disarm()
    assert run.run_until(lambda: not run.supervisor.powered, 40)
    run.run_for(0.5)
    assert (run.faults(), run.supervisor.state) == ([], State.DISARMED)
    assert not any(run.world.effort())
    return np.allclose(run.world.position_rad(), run.rig.mechanism.rest_rad, atol=0.08)


@pytest.mark.parametrize("preset", ["wam", "wam4", "pantilt", "pantilt-serial"])
def test_the_whole_journey(start, preset):
    run = start(preset=preset)
    assert run.start_tracking()
    assert run.world.position_rad() == pytest.approx(run.rig.mechanism.ready_rad, abs=0.05)
    run.run_for(2)
    assert parks(run)


@pytest.mark.parametrize("scenario", ["ideal", "stiff"])
@pytest.mark.parametrize("delay_ms", [20, 100, 250])
def test_a_really_late_wrist_unfolds_holds_and_parks(start, delay_ms, scenario):
    run = start(LATE_WRIST.format(delay_ms), scenario=scenario)
    assert run.start_tracking(20)
    run.supervisor.estop()
    assert np.ptp(watch(run, 3), axis=0).max() < 0.2
    run.supervisor.reset()
    assert parks(run)


def test_activation_in_mid_air_is_caught_before_the_arm_sags(start):
    run = start()
    run.world.operator_present = False
    run.supervisor.arm(when_ready=True)
    # A hand holds it up until the operator activates it.
    run.run_for(0.5, lambda: run.world.place(run.rig.mechanism.ready_rad))
    run.run_for(0.01)
    run.world.pendant.press_activate()
    assert abs(watch(run, 0.1) - run.rig.mechanism.ready_rad).max() < 0.03
    assert run.supervisor.state == State.ARMED


def test_an_emergency_stop_brakes_and_keeps_the_pose(start):
    run = start("mechanism.carrier=sway", "loop.inject_delay_ms=100")
    run.start_tracking()
    run.run_for(6)
    run.supervisor.estop()
    assert np.ptp(watch(run, 0.3), axis=0).max() < 0.15
    assert np.ptp(watch(run, 3), axis=0).max() < 0.02
    assert [fault["cause"] for fault in run.faults()] == ["estop"]


def test_unfolding_keeps_to_its_speed_and_path(start):
    run = start()
    run.arm()
    poses = watch(run, 6)
    assert abs(np.diff(poses[::25], axis=0)).max() / 0.05 < 1.3 * run.rig.mechanism.move_speed_rad_s
    assert abs(poses - run.rig.mechanism.path_rad[0]).max(axis=1).min() < 0.03


def test_a_floating_arm_stays_put_yields_to_a_hand_and_waits_before_parking(start):
    run = start("mechanism.carrier=float")
    run.start_tracking()
    assert np.ptp(watch(run, 3)[:, :4], axis=0).max() < 0.02
    run.world.plant.push_nm[0] = 3.5
    assert watch(run, 1)[-1, 0] > 0.15
    run.world.plant.push_nm[0] = 0
    run.run_for(1.5)
    run.supervisor.disarm()
    assert np.ptp(watch(run, 1.9), axis=0).max() < 0.02
    assert run.phase() == Phase.WAITING
    assert parks(run)


@pytest.mark.parametrize("carriers", [("sway", "float", "hold"), ("float", "sway", "hold")])
def test_changing_what_the_carrier_does_makes_no_jump(start, carriers):
    run = start()
    run.start_tracking()
    for carrier in carriers:
        run.loop.pilot.configure(change(run.rig, {"mechanism.carrier": carrier}))
        assert abs(np.diff(watch(run, 3)[:, :4], axis=0)).max() * run.rig.loop.rate_hz < 1.0
    assert run.faults() == []


@pytest.mark.parametrize("elbow_kp", [500, 40], ids=["stiff", "soft"])
def test_an_obstacle_ends_a_move_in_a_hold(start, elbow_kp):
    run = start(f"mechanism.servo_kp_nm_rad=[900, 2500, 600, {elbow_kp}, 12, 20, 3]")
    run.arm()
    run.run_for(2.5)
    obstruct(run.world.plant, 3, 2000)
    run.run_for(3)
    assert [fault.cause for fault in run.supervisor.faults] == [Cause.NOT_FOLLOWING]
    assert run.phase() == Phase.HOLDING
    assert abs(run.world.effort()[3]) < 8


def test_a_seized_motor_looks_like_a_frozen_encoder_and_cuts(start):
    run = start()
    run.arm()
    run.run_for(2.5)
    run.world.plant.coulomb_nm[3] = 200
    run.run_for(0.3)
    assert [fault.cause for fault in run.supervisor.faults] == [Cause.ENCODER_FROZEN]
    assert not any(run.world.effort())
    assert "gazed home" in run.supervisor.obstacle()


def test_a_hold_that_is_overpowered_lets_go(start):
    run = start()
    run.start_tracking()
    run.supervisor.estop()
    run.run_for(0.5)
    run.world.plant.push_nm[0] = 23.5
    run.run_for(4)
    assert Cause.HOLD_FAILING in [fault.cause for fault in run.supervisor.faults]
    assert not any(run.world.effort())


def test_an_arm_that_a_stall_has_dropped_works_again_after_reset_home_and_arm(start):
    run = start()
    assert run.start_tracking()
    run.lockstep.sleep_until(run.now_s + 0.1)
    run.run_for(10)
    assert run.faults()[0]["cause"] == "overrun" and "gazed home" in run.supervisor.obstacle()
    run.supervisor.reset()
    assert run.start_tracking()
    parks(run)
