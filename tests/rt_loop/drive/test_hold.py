import numpy as np
import pytest

from gazed.rt_loop.goals import Drive
from gazed.rt_loop.tick import Part, Phase
from gazed.tools.sim.rover.plant import Faults
from support.rover import causes, cruising, is_undriven, rover_run
from support.slope import SITUATIONS, turned_on_a_slope_rad


@pytest.mark.parametrize("situation", SITUATIONS)
def test_the_wheels_keep_their_place_on_a_steep_slope(situation):
    assert turned_on_a_slope_rad(situation, 1000, 3.0) < 0.5


@pytest.mark.parametrize("delay_ms", [0.0, 100.0, 250.0])
@pytest.mark.parametrize("scenario", ["real", "family"])
def test_a_hold_settles_at_any_delay(scenario, delay_ms):
    run = rover_run({"devices.wheels.link_delay_ms": delay_ms}, scenario)
    assert run.arm()
    run.world.plant.suffer(Faults(slope_deg=10.0))
    run.run_for(6.0)
    speeds = []
    run.run_for(1.0, lambda: speeds.extend(run.world.plant.wheel_rad_s))
    assert np.abs(speeds).max() < 0.3
    assert not causes(run)


@pytest.mark.parametrize("slope_deg", [0.0, 2.0, 3.5, 4.5, 6.0, -15.0])
@pytest.mark.parametrize("scenario", ["nominal", "real"])
def test_wheels_are_said_to_rest_only_if_they_would_not_roll(scenario, slope_deg):
    run = cruising(speed_m_s=0.3, for_s=0.5, scenario=scenario)
    plant = run.world.plant
    plant.suffer(Faults(slope_deg=slope_deg))
    run.supervisor.estop()
    rests = run.run_until(lambda: run.phase(Part.DRIVE) == Phase.RESTING, 2.5)
    assert rests or run.phase(Part.DRIVE) == Phase.HOLDING
    before_rad, plant.duty[:] = plant["wheel_rad"].copy(), 0.0
    plant.step(4000)
    rolled_rad = np.abs(plant["wheel_rad"] - before_rad).max()
    assert rolled_rad < 0.03 or not rests
    assert rests or slope_deg not in (0.0, 2.0)


@pytest.mark.parametrize("payload", [False, True])
def test_a_stop_on_the_flat_does_not_spring_back(payload):
    run, angles_rad = cruising(speed_m_s=0.9, scenario="real"), []
    run.world.plant.suffer(Faults(payload=payload))
    run.supervisor.estop()
    run.run_for(1.5, lambda: angles_rad.append(run.world.plant["wheel_rad"][0]))
    assert max(angles_rad) - angles_rad[-1] < 0.1
    assert is_undriven(run)


def test_a_rover_that_was_held_comes_to_rest_once_the_push_ends():
    run = rover_run(scenario="real")
    assert run.arm()
    run.supervisor.estop()
    run.world.plant.suffer(Faults(slope_deg=10.0))
    run.run_for(2.0)
    assert run.phase(Part.DRIVE) == Phase.HOLDING
    run.world.plant.suffer(Faults())
    assert run.run_until(lambda: run.phase(Part.DRIVE) == Phase.RESTING, 10.0)


@pytest.mark.parametrize("delay_ms", [0.0, 130.0, 250.0])
@pytest.mark.parametrize("before", ["a start that no sample has shown", "a push"])
def test_wheels_on_the_flat_are_cut_when_they_park(before, delay_ms):
    run = rover_run({"devices.wheels.link_delay_ms": delay_ms}, "real", seed=1005)
    assert run.arm()
    if before == "a push":
        run.world.plant.suffer(Faults(slope_deg=10.0))
        run.run_for(0.5)
        run.world.plant.suffer(Faults())
    else:
        run.loop.pursue(Drive(0.0, 2.0, 1.0))
    run.run_for(0.1)
    run.supervisor.disarm()
    assert run.run_until(lambda: not run.supervisor.powered, 3.0)
