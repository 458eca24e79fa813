"""From goal to verdict, on a head that is always on its reference."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gazed.config.errors import Refusal
from gazed.config.load import change, load_rig
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.gaze.target import COAST_S
from gazed.rt_loop.gaze.tracker import Tracker
from gazed.rt_loop.goals import Look, Point, Turn
from gazed.rt_loop.tick import TICK, Aim, Part, Phase
from gazed.tools.urdf.assume import Placed

ENDLESS = {"mechanism.position_min_rad": [-math.inf, -1.15], "mechanism.position_max_rad": [math.inf, 1.15]}
FAR = (50.0, 0.0, 0.5)


def still(time_s):
    return np.zeros(3)


def rocking(time_s):
    return math.tanh(3 * time_s) * np.array([0.1, 0.1, 0.2]) * np.sin(np.array([5, 4, 3]) * time_s)


def spinning(rate_rad_s):
    return lambda time_s: np.array([0, 0, rate_rad_s * (time_s - 1 + math.exp(-time_s))])


class Perfect:
    """`body` gives the body's rotation vector at a time."""

    def __init__(self, name="pantilt", body=still, settings=None):
        self.rig = change(
            load_rig(name), {"loop.rate_hz": 250.0, "gaze.target_m": list(FAR)} | (settings or {})
        )
        self.ticks, self._body, self._placed = new_record(TICK), body, Placed(self.rig.mechanism)
        self.tick, self.tracker = self.ticks[0], Tracker(self.rig, self.ticks)
        self.q, self.is_jammed = self.tick["position_rad"][: self.rig.axes], False
        self.tick["phase"][Part.GAZE], self.tick["imu_attitude"][3] = Phase.TRACKING, 1.0
        self.tracker.observe()
        self.tracker.start()
        self._head = self.tracker.arrays()["head"][0]
        self._head["slew_speed"] = math.inf  # No law holds it back.

    def run(self, seconds, each=lambda: 0.0):
        """Rows of the error, the aim, each() and the angles."""
        tick, dt, rows = self.tick, self.rig.loop.period_s, []
        times_s = tick["time_s"] + dt * np.arange(1, round(seconds / dt) + 1)
        now, soon = (Rotation.from_rotvec([self._body(t + ahead) for t in times_s]) for ahead in (0, 1e-6))
        for time_s, attitude, turn in zip(
            times_s, now.as_quat(), (now.inv() * soon).as_rotvec(), strict=True
        ):
            tick["index"] += 1
            tick["time_s"] = tick["captured_s"] = tick["imu_captured_s"] = time_s
            tick["imu_attitude"], tick["imu_rate_rad_s"] = attitude, turn / 1e-6
            self.tracker.observe()
            if tick["phase"][Part.GAZE] == Phase.TRACKING:
                self.tracker.control()
            rows.append((tick["error"][Part.GAZE], tick["aim"], each(), *self.q))
            if not self.is_jammed:
                self.q[:] = (self._head["reference"] + self._head["reference_speed"] * dt)[: len(self.q)]
        return np.transpose(rows)

    def camera(self):
        """Its position and rotation in the world."""
        T, body = self._placed.camera(self.q.copy()), Rotation.from_rotvec(self._body(self.tick["time_s"]))
        return body.apply(T[:3, 3]), body.as_matrix() @ T[:3, :3]

    def miss_rad(self, target_m):
        p, R = self.camera()
        x, y, z = (target_m - p) @ R
        return math.atan2(math.hypot(x, y), z)

    def top_speed_rad_s(self, angles_rad):
        return abs(np.diff(angles_rad)).max() * self.rig.loop.rate_hz


@pytest.mark.parametrize("name", ["pantilt", "gimbal"])
def test_the_reference_does_not_lag_and_a_third_axis_levels(name):
    head = Perfect(name, rocking)
    head.run(1)
    _, aim, miss_rad, *_ = head.run(1, lambda: head.miss_rad(FAR))
    assert miss_rad.max() < 3e-4 and set(aim) == {Aim.SETTLED}
    assert (head.run(1, lambda: abs(head.camera()[1][2, 0]))[2].max() < 3e-4) == (name == "gimbal")


@pytest.mark.parametrize(
    "target_m", [(-50.0, 0.0, 0.5), (0.1, 0.0, -20.0), (0.1, 0.0, 0.49), (0.1, 0.0, 9.0)]
)
def test_a_target_out_of_reach_shows_its_true_miss_and_the_head_stays_calm(target_m):
    head = Perfect(body=rocking)
    head.tracker.pursue(Look(target_m))
    head.run(3.5)
    error_rad, aim, miss_rad, pan, _ = head.run(1.5, lambda: head.miss_rad(target_m))
    assert error_rad == pytest.approx(miss_rad, abs=0.01) and set(aim) == {Aim.OUT_OF_REACH}
    assert head.top_speed_rad_s(pan) < 2


@pytest.mark.parametrize(
    ("name", "high_rad", "miss_rad"), [("pantilt", [2.8, 2.0], 0.09), ("gimbal", [2.8, 0.75, 2.0], 0.01)]
)
def test_a_reachable_target_straight_below_does_not_whirl_the_pan(name, high_rad, miss_rad):
    """The body rocks by 0.1 rad about both level axes, and a head that stood still would miss by that."""
    head = Perfect(name, rocking, {"mechanism.position_max_rad": high_rad})
    head.tracker.pursue(Look((0.1, 0.0, -20.0)))
    head.run(2.5)
    error_rad, _, _, pan, *_ = head.run(4)
    assert head.top_speed_rad_s(pan) < 3.5 and np.median(error_rad) < miss_rad


def test_a_jammed_or_holding_head_shows_its_true_miss():
    head, target_m = Perfect(), (3.0, 2.0, 0.5)
    head.run(0.5)
    head.is_jammed = True
    head.tracker.pursue(Look(target_m))
    assert head.tick["aim"] == Aim.SLEWING
    error_rad, aim, miss_rad, *_ = head.run(2, lambda: head.miss_rad(target_m))
    assert error_rad == pytest.approx(miss_rad, abs=1e-4) and set(aim) == {Aim.SLEWING}
    for phase, verdict in (
        (Phase.OFF, Aim.NONE),
        (Phase.HOLDING, Aim.NONE),
        (Phase.PARKING, Aim.NONE),
        (Phase.UNFOLDING, Aim.SLEWING),
    ):
        head.tick["phase"][Part.GAZE] = phase
        assert head.run(0.02)[:2, -1] == pytest.approx([head.miss_rad(target_m), verdict])


def test_a_target_that_needs_the_other_way_round_is_never_called_out_of_reach():
    head = Perfect(settings={"gaze.slew_speed_rad_s": 3.0})
    for y_m in (3.0, -3.0, 3.0):
        head.tracker.pursue(Look((-5.0, y_m, 0.5)))
        _, aim, _, pan, _ = head.run(3)
        assert Aim.OUT_OF_REACH not in aim and aim[-1] == Aim.SETTLED
        assert head.top_speed_rad_s(pan) == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize(("name", "rate_rad_s"), [("pantilt", 1.5), ("pantilt", -0.8), ("gimbal", -1.5)])
def test_the_pan_unwinds_on_every_turn(name, rate_rad_s):
    head = Perfect(name, spinning(rate_rad_s))
    head.run(3)
    error_rad, *_ = head.run(math.tau / abs(rate_rad_s))
    assert np.mean(error_rad < 0.005) > 0.6


def test_an_endless_pan_never_unwinds_and_goes_the_short_way():
    head = Perfect(body=spinning(4.0), settings=ENDLESS)
    head.run(1)
    error_rad, _, _, pan, _ = head.run(3)
    assert error_rad.max() < 0.002 and pan[-1] < -10
    head.tracker.pursue(Point((0.0, 0.0)))
    assert head.run(6)[3, -1] == pytest.approx(-2 * math.tau, abs=1e-3)


def test_a_body_frame_target_rides_with_the_body():
    head = Perfect(body=rocking)
    head.tracker.pursue(Look((2.1, 2.0, 0.48), frame="body"))
    head.run(1.5)
    _, aim, miss_rad, pan, tilt = head.run(0.5, lambda: head.miss_rad(head.tick["target_m"]))
    assert pan == pytest.approx(math.pi / 4, abs=1e-4) and tilt == pytest.approx(0, abs=1e-4)
    assert miss_rad.max() < 3e-4 and set(aim) == {Aim.SETTLED}


def test_a_late_moving_target_is_followed_without_lag_until_it_is_not_renewed():
    head, velocity = Perfect(body=rocking), (0.0, 1.4, 0.0)

    def walker(time_s):
        return 5.0, 1.4 * time_s - 1, 1.0

    for _ in range(15):
        captured_s = head.tick["time_s"] - 0.12
        head.tracker.pursue(Look(walker(captured_s), velocity_m_s=velocity, captured_s=captured_s))
        miss_rad = head.run(0.1, lambda: head.miss_rad(walker(head.tick["time_s"])))[2]
    assert miss_rad.max() < 5e-4
    assert head.run(COAST_S)[1, -1] == Aim.LOST
    assert np.ptp(head.run(0.2, lambda: head.tick["target_m"][1])[2]) == 0


def test_a_turn_moves_the_line_of_sight_by_rate_times_duration_whatever_the_body_does():
    head = Perfect(body=rocking)
    head.run(0.5)
    for _ in range(4):
        head.tracker.pursue(Turn(0.5, 0.2, 0.4))
        head.run(0.2)
    assert head.run(0.8)[1, -1] == Aim.SETTLED
    x, y, z = head.camera()[1][:, 2]
    assert (math.atan2(y, x), -math.asin(z)) == pytest.approx((0.5, 0.2), abs=0.01)


def test_a_turn_against_a_limit_need_not_be_wound_back():
    head = Perfect()
    head.tracker.pursue(Turn(3.0, 0.1, 2.0))
    _, _, _, pan, tilt = head.run(2.5)
    assert pan[-1] == pytest.approx(2.76, abs=0.005) and np.diff(pan).min() > -1e-4
    assert tilt[-1] == pytest.approx(0.2, abs=0.01)
    head.tracker.pursue(Turn(-1.0, 0.0, 0.3))
    assert head.run(0.6)[3, -1] == pytest.approx(2.46, abs=0.02)


def test_a_gimbal_that_looks_down_keeps_its_horizon_at_the_end_of_its_yaw():
    turned, carried = (
        Perfect("gimbal"),
        Perfect("gimbal", spinning(1.5), {"gaze.target_m": [50.0, 0.0, -20.0]}),
    )
    turned.tracker.pursue(Turn(2.0, 0.2, 2.0))
    for head, seconds in ((turned, 2.5), (carried, 5)):
        assert abs(head.run(seconds)[4]).max() < 0.03


def test_a_late_head_nears_a_limit_slowly():
    head = Perfect(settings={"loop.inject_delay_ms": 200.0})
    head.tracker.pursue(Turn(0.0, 3.0, 2.0))
    tilt_rad = head.run(2)[4]
    speed_rad_s = np.diff(tilt_rad) * head.rig.loop.rate_hz
    assert speed_rad_s.max() > 1.5 and (tilt_rad[1:] + 0.4 * speed_rad_s).max() < 1.05


def test_a_turn_ends_when_the_head_stops_tracking():
    head = Perfect()
    head.tracker.pursue(Turn(0.5, 0.0, 2.0))
    head.run(0.1)
    head.tick["phase"][Part.GAZE], head.is_jammed = Phase.HOLDING, True
    assert head.run(1)[0].max() < 0.02
    with pytest.raises(Refusal, match="not tracking"):
        head.tracker.pursue(Turn(0.5, 0.0, 2.0))


def test_point_settles_only_when_every_joint_is_there():
    head, angles_rad = Perfect("gimbal", rocking), (0.1, 0.6, 0.0)
    head.tracker.pursue(Point(angles_rad))
    _, aim, _, *q = head.run(1.5)
    assert np.transpose(q)[aim == Aim.SETTLED][[0, -1]] == pytest.approx(np.array([angles_rad] * 2), abs=3e-3)
    head.tracker.pursue(Look(FAR))
    assert head.run(1.5)[0, -1] < 3e-4


@pytest.mark.parametrize(
    "goal",
    [
        Look(FAR, velocity_m_s=(math.nan, 0, 0)),
        Look(FAR, True, velocity_m_s=(1, 0, 0)),
        Look(FAR, velocity_m_s=(1, 0, 0), captured_s=1.8e9),
        Turn(5.1, 0, 0.2),
        Turn(0, math.nan, 0.2),
        Point((0.0,)),
        Point((0.0, 1.2)),
        Point((math.nan, 0.0)),
    ],
    ids=str,
)
def test_a_meaningless_goal_is_refused_and_changes_nothing(goal):
    head = Perfect()
    before = [array.tobytes() for array in (head.ticks, *head.tracker.arrays().values())]
    with pytest.raises(Refusal):
        head.tracker.pursue(goal)
    assert before == [array.tobytes() for array in (head.ticks, *head.tracker.arrays().values())]


def test_a_slew_waits_for_a_joint_that_lags_and_goes_on_when_it_is_free():
    head = Perfect()
    head.tracker.pursue(Point((2.0, 0.0)))
    head.is_jammed = True
    head.run(2)
    assert 0.2 < head.tick["reference"][0] - head.q[0] < 0.45
    head.is_jammed = False
    head.run(3)
    assert head.q == pytest.approx([2.0, 0.0], abs=0.01)
