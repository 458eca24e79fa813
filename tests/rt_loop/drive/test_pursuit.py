import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.rt_loop.goals import Follow
from gazed.rt_loop.tick import Part, Phase
from gazed.tools.sim.rover.plant import RoverSetup
from support.rover import causes, rover_run

ARC = [(0.6 * math.sin(a), 0.6 - 0.6 * math.cos(a)) for a in np.linspace(0, math.tau, 80)]
PATHS = {
    "one point": [(1.0, 0.5)],
    "behind": [(-0.5, 0.0)],
    "corners": [(0.0, 0.0), (1.0, 0.0), (1.0, 0.0), (1.0, 0.8), (0.2, 0.8)],
    "there and back": [(0.8, 0.0), (0.0, 0.0)],
    "a grid's steps": [(0.05 * k, 0.05 * (k // 3)) for k in range(40)],
    "a closed circle": ARC,
}


def followed(points, settings=None):
    """The odometry and the reference, for each tick until the path ends."""
    run, rows = rover_run(settings, RoverSetup(flaws="real", odometry_errors=False)), []
    assert run.arm()
    run.loop.pursue(Follow(tuple(points)))
    run.loop.step()
    while run.phase(Part.DRIVE) == Phase.FOLLOWING and len(rows) < 6000:
        rows.append([*run.ticks["odometry"][0, :2], *run.ticks["reference"][0, :2]])
        run.loop.step()
    run.run_for(0.3)
    assert (run.phase(Part.DRIVE), causes(run)) == (Phase.WAITING, [])
    assert math.dist(run.ticks["odometry"][0, :2], points[-1]) < 0.03
    return np.reshape(rows, (-1, 4))


def distances_m(places, points):
    corners = np.array([(0.0, 0.0), *points])
    line = np.concatenate([np.linspace(a, b, 200) for a, b in itertools.pairwise(corners)])
    return np.array([np.hypot(*(line - place).T).min() for place in places[::5]])


@pytest.mark.parametrize("name", PATHS)
def test_a_plain_path_is_followed_closely_within_the_limits(name):
    rows = followed(PATHS[name])
    assert distances_m(rows[:, :2], PATHS[name]).max() < 0.06
    assert all(np.hypot(*(rows[:, :2] - point).T).min() < 0.13 for point in PATHS[name])
    speed_m_s, turn_rad_s = 0.075 * rows[:, 2:].mean(axis=1), 0.075 * (rows[:, 2] - rows[:, 3]) / 0.4
    assert 0.3 < speed_m_s.max() <= 0.9 + 1e-9
    assert np.abs(turn_rad_s).max() <= 2.0 + 1e-9


@pytest.mark.parametrize("delay_ms", [0.0, 250.0])
@pytest.mark.parametrize("start", [(0.0, 0.15), (-0.3, -0.3)])
def test_a_path_that_starts_to_one_side_is_joined_going_forwards(start, delay_ms):
    rows = followed([start, (3.0, start[1])], {"devices.wheels.link_delay_ms": delay_ms})
    assert np.diff(rows[:, 0]).min() > -0.001
    assert np.abs(rows[rows[:, 0] > 2.0, 1] - start[1]).max() < 0.03


def test_a_path_that_ends_where_the_rover_stands_is_over_at_once():
    assert not len(followed([(0.0, 0.0), (0.0, 0.0)]))


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.lists(st.tuples(st.floats(-0.5, 0.5), st.floats(-0.5, 0.5)), min_size=1, max_size=4))
def test_any_path_is_followed_to_its_end(points):
    followed(points)
