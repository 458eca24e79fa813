"""The controller alone, on bare inertias and made-up samples."""

import math
from collections import deque

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.config.load import change, load_rig
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.joints.controller import JointController
from gazed.rt_loop.joints.path import Path, advance, start_leg
from gazed.rt_loop.tick import TICK, Mode, Phase

PERIOD_S = 0.002


class Pan:
    def __init__(self, delay_ms=0, **mechanism):
        changes = {"loop.rate_hz": 1 / PERIOD_S, "devices.joints.link_delay_ms": delay_ms}
        changes |= {f"mechanism.{key}": value for key, value in (mechanism | {"head_axes": 0}).items()}
        self.rig, self.ticks = change(load_rig("pantilt"), changes), new_record(TICK)
        self.joints, self.tick = JointController(self.rig, self.ticks), self.ticks[0]

    def step(self, mode, position_rad, speed_rad_s=0.0):
        tick = self.tick
        tick.index += 1
        tick.mode[0], tick.position_rad[0], tick.speed_rad_s[0] = mode, position_rad, speed_rad_s
        self.joints.control()
        return tick.command[0]


def dies_away(pan, inertia_share, real_delay_ms):
    """After a knock on a joint with no friction at all."""
    inertia, (angle, speed, seen_speed) = inertia_share * pan.rig.mechanism.inertia_kg_m2[0], (0.0, 0.0, 0.0)
    angles = deque([0.0] * (2 + round(real_delay_ms / 1e3 / PERIOD_S)))
    speeds = []
    for index in range(25 * (len(angles) + 20)):
        seen_speed += 0.3 * ((angles[1] - angles.popleft()) / PERIOD_S - seen_speed)
        speed += pan.step(Mode.HOLD, angles[0], seen_speed) * PERIOD_S / inertia + 0.02 * (index == 1)
        angle += speed * PERIOD_S
        angles.append(angle)
        speeds.append(abs(speed))
    return max(speeds[-len(speeds) // 5 :]) < 0.002


@pytest.mark.parametrize("inertia_share", [0.6, 1, 2])
@pytest.mark.parametrize(("stated_ms", "real_ms"), [(0, 0), (0, 5), (5, 25), (20, 0), (100, 120), (250, 270)])
def test_a_hold_has_margins_in_inertia_and_delay_together(stated_ms, real_ms, inertia_share):
    assert dies_away(Pan(stated_ms), inertia_share, real_ms)


def test_a_loop_that_has_rung_is_held_more_softly():
    pan, rung = Pan(), Pan()
    rung.tick.has_rung = 1
    assert (dies_away(pan, 1, 40), dies_away(rung, 1, 40)) == (False, True)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1, 1), min_size=1, max_size=20), st.sampled_from([0, 20, 250]))
def test_whatever_was_done_to_a_held_joint_its_torque_is_bounded_and_then_steady(places_rad, delay_ms):
    pan = Pan(delay_ms)
    torques = [pan.step(Mode.HOLD, place_rad) for place_rad in [0.0] * 60 + places_rad]
    left = [pan.step(Mode.HOLD, places_rad[-1]) for _ in range(300)]
    assert max(map(abs, torques + left)) <= pan.rig.mechanism.sustained_torque_nm[0] / 2 + 1e-9
    assert np.ptp(left[1:]) < 1e-12


def test_a_joint_that_cannot_reach_rest_is_never_called_resting():
    pan = Pan(rest_rad=[0, 0])
    torques = [pan.step(Mode.PARK, 0.15) for _ in range(5000)]
    assert pan.tick.phase[0] == Phase.PARKING
    assert min(torques) == pytest.approx(-pan.rig.mechanism.torque_limit_nm[0] / 2)
    assert pan.step(Mode.HOLD, 0.15) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("turns", [-3, 0, 7])
def test_an_endless_joint_parks_the_short_way(turns):
    pan = Pan(position_min_rad=[-math.inf, -1], position_max_rad=[math.inf, 1], rest_rad=[0, 0])
    pan.tick.reference[0] = turns * math.tau - 2
    for _ in range(2000):
        pan.step(Mode.PARK, pan.tick.reference[0])
    assert (pan.tick.phase[0], pan.tick.reference[0]) == (Phase.RESTING, pytest.approx(turns * math.tau))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(-3, 3), st.floats(0.2, 2))
def test_a_leg_starts_and_ends_at_rest_within_its_speed_and_its_rate_is_its_slope(span_rad, speed_rad_s):
    path = Path.new()[0]
    path.joints, rows = 1, [(0.0, 0.0)]
    start_leg(path, np.array([span_rad]), speed_rad_s)
    while not path.has_ended:
        rows.append(advance(path, 0.02))
    share, rate = np.array(rows).T
    assert (share[-1], rate[-1]) == (1, 0)
    assert abs(rate * span_rad).max() <= speed_rad_s + 1e-9
    assert np.diff(share) / 0.02 == pytest.approx((rate[1:] + rate[:-1]) / 2, abs=0.04)


def slides(pan, mode, duration_s, friction_nm, pull_nm):
    """The angles of a late joint with dry friction."""
    inertia, angle, speed = pan.rig.mechanism.inertia_kg_m2[0], 0.0, 0.0
    late, angles = deque([(0.0, 0.0)] * round(pan.rig.link_delays_s()[0] / PERIOD_S)), []
    for index in range(round(duration_s / PERIOD_S)):
        speed += (pan.step(mode, *late.popleft()) + pull_nm * (index > 500)) * PERIOD_S / inertia
        speed -= np.clip(speed, *(np.array([-1, 1]) * friction_nm * PERIOD_S / inertia))
        angle += speed * PERIOD_S
        late.append((angle, speed))
        angles.append(angle)
    return np.array(angles)


@pytest.mark.parametrize("delay_ms", [100, 250])
def test_a_late_carrier_does_not_creep_under_a_load_that_is_just_over_its_friction(delay_ms):
    pan = Pan(delay_ms, rest_rad=[0, 0])
    angles = slides(pan, Mode.RUN, 8, friction_nm=0.05, pull_nm=0.065)
    assert pan.tick.phase[0] == Phase.TRACKING
    assert abs(angles).max() < 0.5
