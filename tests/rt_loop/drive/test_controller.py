import math

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import change
from gazed.rt_loop.goals import Dock, Drive, Follow
from gazed.rt_loop.pilot import Pilot
from gazed.rt_loop.tick import INPUTS, Part, Phase
from gazed.tools.sim.rover.plant import RoverSetup
from support.rover import causes, cruising, is_undriven, rover_run

LAWS = ["inverse-optimal", "rhonn", "pi", "pi-ff"]
RATES = [100.0, 1000.0]
EXACT = RoverSetup(odometry_errors=False)


def record(run, duration_s, field):
    rows = []
    run.run_for(duration_s, lambda: rows.append(run.ticks[field][0, :2].copy()))
    return np.array(rows)


@pytest.mark.parametrize("law", LAWS)
def test_every_law_reaches_its_goal_and_odometry_follows_the_truth(law):
    run = cruising({"drive.law": law}, 0.4, 0.8, for_s=3.0, scenario=EXACT)
    plant = run.world.plant
    assert (plant["speed_m_s"][0], plant["turn_rad_s"][0]) == pytest.approx((0.4, 0.8), abs=0.03)
    assert run.ticks["odometry"][0] == pytest.approx(plant.pose, abs=0.04)
    assert (run.phase(Part.DRIVE), run.ticks["fallback"][0, Part.DRIVE]) == (Phase.DRIVING, 0)


def test_an_armed_rover_without_a_goal_is_undriven():
    run = rover_run()
    assert run.arm()
    assert not record(run, 0.3, "effort").any()
    assert run.phase(Part.DRIVE) == Phase.WAITING


def test_the_reference_keeps_to_the_acceleration_limit():
    run = cruising(for_s=0.0)
    assert np.diff(record(run, 0.6, "reference")[:, 0]).max() == pytest.approx(0.01 * 1.5 / 0.075)


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_dead_commander_leaves_the_wheels_undriven_within_300_ms(rate_hz):
    run = cruising({"loop.rate_hz": rate_hz}, 0.9)
    run.loop.pursue(Drive(0.9, 0.0, 0.2))
    run.run_for(0.19)
    assert run.phase(Part.DRIVE) == Phase.DRIVING
    run.run_for(0.11)
    assert is_undriven(run)
    assert not record(run, 0.4, "effort").any()
    assert (run.phase(Part.DRIVE), causes(run)) == (Phase.WAITING, [])


@pytest.mark.parametrize("delay_ms", [0.0, 100.0])
@pytest.mark.parametrize("rate_hz", RATES)
@pytest.mark.parametrize("stop", ["estop", "disarm"])
def test_a_stop_brakes_within_two_ticks_and_ends_the_goal(stop, rate_hz, delay_ms):
    run = cruising({"loop.rate_hz": rate_hz, "loop.inject_delay_ms": delay_ms}, for_s=1.503)
    before_v = run.ticks["effort"][0, 0]
    getattr(run.supervisor, stop)()
    run.run_for(2 / rate_hz)
    assert (run.ticks["command"][0, :2] < 0).all()
    assert run.world.effort()[0] < before_v - 2
    run.run_for(0.1)
    assert is_undriven(run)
    assert not record(run, 0.6, "effort").any()
    assert run.supervisor.powered == (stop == "estop")
    run.supervisor.reset()
    assert run.arm()
    assert not record(run, 0.3, "effort").any()


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_rover_counts_as_parked_only_once_it_rests(rate_hz):
    run = cruising({"loop.rate_hz": rate_hz}, 0.3, for_s=1.5)
    run.supervisor.disarm()
    assert run.run_until(lambda: not run.supervisor.powered, 1.0)
    assert abs(run.world.plant.wheel_rad_s).max() < 0.2


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        (Drive(1.0, 0.0, 1.0), "drive.speed_limit_m_s"),
        (Drive(0.0, -2.1, 1.0), "drive.turn_limit_rad_s"),
        (Drive(math.nan, 0.0, 1.0), "beyond the limit"),
        (Drive(0.1, 0.0, math.inf), "lasts"),
        (Drive(0.1, 0.0, 0.0), "lasts"),
        (Follow(()), "waypoints"),
        (Follow(((1.0, 0.0, 0.0),)), "waypoints"),
        (Follow(((1.0, 0.0), (2.0, 1.0, 0.0, 0.0))), "waypoints"),
        (Follow(((math.inf, 0.0),)), "finite"),
        (Follow(((1e4, 0.0),)), "in parts"),
        (Follow(tuple((t, 0.0, 0.0, 0.0) for t in range(1, 5000))), "waypoints"),
        (Follow(((1.0, math.nan, 0.0, 0.0),)), "finite"),
        (Follow(((2.0, 0.5, 0.0, 0.0), (1.0, 0.6, 0.0, 0.0))), "must rise"),
        (Follow(((-1.0, 0.1, 0.0, 0.0),)), "must rise"),
        (Follow(((0.0, 3.0, 0.0, 0.0), (9.0, 4.0, 0.0, 0.0))), "starts away"),
        (Follow(((9.0, 0.0, 1.0, 0.0),)), "sideways"),
        (Follow(((1.0, 5.0, 0.0, 0.0),)), "drive.speed_limit_m_s"),
        (Dock(), "camera"),
    ],
)
def test_a_bad_goal_is_refused_and_changes_nothing(goal, words):
    run = cruising(for_s=0.1)
    before = {name: array.tobytes() for name, array in run.loop.pilot.arrays().items()}
    with pytest.raises(Refusal, match=words):
        run.loop.pursue(goal)
    assert all(array.tobytes() == before[name] for name, array in run.loop.pilot.arrays().items())


def test_a_goal_that_would_trip_a_wheels_speed_limit_is_refused():
    with pytest.raises(Refusal, match=r"chassis\.speed_limit_rad_s"):
        cruising({"chassis.speed_limit_rad_s": 10.0}, 0.5, 1.5)


@pytest.mark.parametrize("law", ["inverse-optimal", "rhonn"])
def test_a_sparse_path_of_lines_arcs_spins_and_reversing_is_followed_to_its_end(law):
    run = rover_run({"drive.law": law}, EXACT)
    assert run.arm()
    half = math.pi / 2
    legs = ((2, 0.6, 0, 0), (5, 1.1, 0.5, half), (7, 1.1, 0.5, -math.pi), (9, 1.6, 0.5, math.pi))
    run.loop.pursue(Follow(legs))
    run.run_for(3.5)
    assert run.world.plant.pose == pytest.approx((0.954, 0.146, half / 2), abs=0.05)
    run.run_for(7.0)
    assert run.world.plant.pose == pytest.approx((1.6, 0.5, math.pi), abs=0.04)
    assert (run.phase(Part.DRIVE), causes(run)) == (Phase.WAITING, [])


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("wrong", ["motor_reversed", "encoder_reversed"])
def test_a_reversed_wheel_is_a_fault_within_half_a_second(law, wrong):
    run = cruising({"drive.law": law}, 0.2, for_s=0.5, truth={f"devices.wheels.left.{wrong}": True})
    assert causes(run) == ["hold_failing"]
    assert is_undriven(run)


@pytest.mark.parametrize("law", LAWS)
def test_a_jammed_wheel_is_a_fault_and_leaves_no_wrong_weights(law):
    run = cruising({"drive.law": law}, 0.3)
    run.world.plant["jammed"][0] = 1
    run.run_for(1.0)
    assert causes(run) == ["not_following"]
    assert is_undriven(run)
    assert (
        run.loop.pilot.learned()["drive/wheels"] == rover_run().loop.pilot.learned()["drive/wheels"]
    ).all()


@pytest.mark.parametrize("first", LAWS)
def test_switching_laws_on_the_move_makes_no_step(first):
    run = cruising({"drive.law": first}, for_s=2.0)
    for law in [law for law in LAWS if law != first]:
        before_v = run.ticks["effort"][0, :2].copy()
        run.loop.pilot.configure(change(run.rig, {"drive.law": law}))
        assert record(run, 0.01, "effort")[0] == pytest.approx(before_v, abs=1e-9)
        assert record(run, 1.0, "speed_rad_s") == pytest.approx(0.5 / 0.075, abs=0.8)


def test_injected_delay_holds_back_the_law_but_not_the_odometry():
    run = cruising({"loop.inject_delay_ms": 50.0}, for_s=2.0, scenario=EXACT)
    situation = run.loop.pilot.controllers[Part.DRIVE].situation[0]
    assert situation["newest"] - situation["shown"] == 5
    assert run.ticks["odometry"][0, 0] == pytest.approx(run.world.plant.pose[0], abs=0.02)


@pytest.mark.parametrize("key", ["loop.inject_delay_ms", "devices.wheels.link_delay_ms"])
@pytest.mark.parametrize("delay_ms", [40.0, 250.0])
def test_the_default_law_drives_under_delay(key, delay_ms):
    run = cruising({key: delay_ms}, for_s=6.0)
    assert not causes(run)
    assert record(run, 1.0, "speed_rad_s") == pytest.approx(0.5 / 0.075, abs=0.4)


def test_a_learner_that_misbehaves_hands_over_to_pi_until_the_next_arming():
    run = cruising({"drive.law": "rhonn"}, scenario="backlash")
    run.loop.pilot.configure(change(run.rig, {"drive.rhonn.speed_gain_rad_s2_a": 2.0}))
    run.run_for(3.0)
    assert (run.ticks["fallback"][0, Part.DRIVE], causes(run)) == (1, [])
    assert record(run, 0.5, "speed_rad_s") == pytest.approx(0.5 / 0.075, abs=0.5)
    run.supervisor.disarm()
    run.run_for(0.2)
    assert run.ticks["fallback"][0, Part.DRIVE] == 0


@pytest.mark.parametrize("law", ["inverse-optimal", "rhonn"])
def test_a_learner_full_of_nan_never_reaches_the_motors(law):
    run = cruising({"drive.law": law})
    name, field = ("estimate", "x") if law == "inverse-optimal" else ("network", "w")
    run.loop.pilot.arrays()[f"drive/{law}/{name}"][field] = math.nan
    assert record(run, 1.0, "speed_rad_s") == pytest.approx(0.5 / 0.075, abs=0.5)
    assert (run.ticks["fallback"][0, Part.DRIVE], causes(run)) == (1, [])


@pytest.mark.parametrize("law", LAWS)
def test_a_checkpoint_replays_exactly(law):
    run = cruising({"drive.law": law}, turn_rad_s=0.5, for_s=0.2, scenario="lossy")
    twin = Pilot(run.rig, run.ticks.copy())
    twin.restore(run.loop.pilot.checkpoint())
    for _ in range(100):
        run.loop.step()
        for name in [field[0] for field in INPUTS] + ["speed_rad_s", "written_s"]:
            twin.ticks[name] = run.ticks[name]
        twin.control()
        assert (twin.ticks["command"] == run.ticks["command"]).all()
        twin.ticks["effort"] = run.ticks["effort"]
        twin.learn()


def test_learned_weights_are_adopted_unless_implausible():
    learned = cruising(for_s=2.0).loop.pilot.learned()
    pilot = rover_run().loop.pilot
    with pytest.raises(ValueError, match="range"):
        pilot.adopt({name: array + 100 for name, array in learned.items()})
    pilot.adopt(learned)
    assert (pilot.learned()["drive/wheels"] == learned["drive/wheels"]).all()
