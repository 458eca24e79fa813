"""The solver, as the loop runs it from tick to tick, against MuJoCo."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gazed.config.errors import InputError
from gazed.config.load import load_rig
from gazed.rt_loop.compiler import bind, kernel
from gazed.rt_loop.gaze.solution import REACHED_RAD, new_solution, solve
from gazed.rt_loop.kinematics.chain import gravity_torque, new_chain, place_links, rpy_rotation
from gazed.rt_loop.kinematics.vectors import ZERO, vector
from support.heads import Oracle, head_rig, random_mechanism

UP = np.array([0.0, 0.0, 1.0])
DT = 0.002
RIGS = {name: load_rig(name) for name in ("wam", "pantilt", "gimbal")}


@kernel
def _solve(solutions, given, ticks: int):
    solution = solutions[0]
    target = vector(given[0]), vector(given[1]), vector(given[2])
    up = vector(given[3]), vector(given[4]), vector(given[5])
    for _ in range(ticks):
        solve(solution, target, up, ZERO, vector(solution.angles_rad), DT)


class Solver:
    """Everything is in the mount's frame."""

    def __init__(self, rig, start=(0, 0, 0)):
        solutions, self._given = new_solution(rig), np.zeros((6, 3))
        self.solution, self._run = solutions[0], bind(_solve, solutions, self._given)
        self.optics = self.solution.optics
        self.solution.angles_rad[:] = start

    def __call__(self, target, up=UP, ticks=100):
        self._given[:] = 0
        self._given[: np.size(target) // 3], self._given[3 : 3 + np.size(up) // 3] = target, up
        self._run(ticks)
        return self.solution.angles_rad.copy()

    def random_pose(self, random):
        return random.uniform(np.maximum(self.optics.low_rad, -4), np.minimum(self.optics.high_rad, 4))


def aiming_heads(seeds):
    for seed in seeds:
        mechanism, random = random_mechanism(seed), np.random.default_rng(seed)
        oracle, joints = Oracle(mechanism), len(mechanism["dh_a_m"])
        try:
            yield head_rig(mechanism), oracle, random
        except InputError as error:
            assert "cannot aim" in str(error)
            assert max(oracle.freedoms(q) for q in random.uniform(-3, 3, (20, 3))) < min(joints, 2), seed


def in_mount(rig, target_m, up):
    R = rpy_rotation(rig.mechanism.base_rpy_deg)
    return (target_m - rig.mechanism.base_position_m) @ R, up @ R


def test_200_random_heads_agree_with_mujoco_or_truly_cannot_aim():
    heads = slanted = 0
    for rig, oracle, random in aiming_heads(range(200)):
        solver, chain, torque_nm = Solver(rig), new_chain(rig.mechanism)[0], np.zeros(rig.axes)
        heads += 1
        for _ in range(5):
            pose = solver.random_pose(random)
            place_links(chain, pose, rig.axes)
            gravity_torque(chain, UP, torque_nm)
            assert torque_nm == pytest.approx(oracle.gravity_nm(pose), abs=1e-9)
            p, R = oracle.camera(pose)
            target_m, up = p + math.exp(random.uniform(0, 5)) * R[:, 2], -R[:, 1]
            q = solver(*in_mount(rig, target_m, up), ticks=300)
            assert oracle.miss_rad(q, target_m) < REACHED_RAD, rig.mechanism
            assert not solver.solution.is_out_of_reach
            slanted += solver.optics.levels and abs(oracle.camera(q)[1][:, 0] @ up) > 0.1
    assert 120 < heads < 200
    assert slanted == 0


def test_a_target_is_called_out_of_reach_only_if_no_pose_sees_it():
    verdicts = []
    for rig, oracle, random in aiming_heads(range(200, 260)):
        solver, target_m = Solver(rig), 5 * Rotation.random(rng=random).apply(UP)
        q = solver(*in_mount(rig, target_m, UP), ticks=300)
        miss_rad = oracle.miss_rad(q, target_m)
        verdicts.append(solver.solution.is_out_of_reach)
        assert verdicts[-1] == (miss_rad > REACHED_RAD)
        if verdicts[-1]:
            assert (
                min(oracle.miss_rad(solver.random_pose(random), target_m) for _ in range(100)) > miss_rad / 5
            )
            assert solver(*in_mount(rig, target_m, UP), ticks=101) == pytest.approx(q, abs=1e-3)
    assert 10 < sum(verdicts) < 50


def test_speeds_and_accelerations_are_the_solutions_derivatives():
    checked = 0
    for rig, oracle, random in aiming_heads(range(300, 360)):
        solver = Solver(rig)
        q, v, a = solver.random_pose(random), *(random.uniform(-1, 1, (2, 3)) * (np.arange(3) < rig.axes))
        if rig.axes == 3 and not solver.optics.levels:
            continue
        h, seen = 1e-4, []
        for t in (-h, 0, h):
            p, R = oracle.camera(q + v * t + a * t * t / 2)
            seen.append(in_mount(rig, p + 2 * R[:, 2], -0.8 * R[:, 1] + 0.6 * R[:, 2]))
        before, now, after = np.array(seen)
        moving = np.stack([now, (after - before) / (2 * h), (after - 2 * now + before) / h**2], axis=1)
        solver.solution.angles_rad[:] = q
        assert solver(*moving, ticks=1) == pytest.approx(q, abs=1e-6)
        if np.linalg.svd(solver.solution.image.jacobian[: rig.axes])[1].min() > 0.2:
            assert solver.solution.speed_rad_s == pytest.approx(v, abs=1e-3)
            assert solver.solution.acceleration_rad_s2 == pytest.approx(a, abs=1e-2)
            checked += 1
    assert checked > 25


@settings(max_examples=100)
@given(st.sampled_from(list(RIGS)), st.tuples(*[st.floats(-3, 3) | st.floats()] * 3))
def test_any_target_at_all_gives_angles_within_the_limits(name, target):
    solver = Solver(RIGS[name])
    q = solver(target)
    assert np.all((solver.optics.low_rad <= q) & (q <= solver.optics.high_rad))
    assert np.isfinite(solver.solution.speed_rad_s).all()


def around(azimuth_rad, height_m=0.0):
    return 5 * math.cos(azimuth_rad), 5 * math.sin(azimuth_rad), height_m


def test_the_pan_is_unwrapped_past_half_a_turn():
    solver = Solver(RIGS["wam"], (0, 1, 0))
    pans = [solver(around(azimuth, 4.0), ticks=10)[0] for azimuth in np.arange(0, -4.4, -0.02)]
    assert pans[-1] < -4.2
    assert abs(np.diff(pans)).max() < 0.03


def test_a_target_through_the_keyhole_changes_branch_instead_of_spinning_the_pan():
    solver = Solver(RIGS["wam"], (0, 0.5, 0))
    path = [solver((x, 0.0, 100.0), (-1.0, 0.0, 0.0), ticks=2) for x in np.arange(50, -50, -0.5)]
    assert path[-1][1] < -0.4
    assert abs(np.array(path)[:, 0]).max() < 0.3


def test_a_target_that_sways_in_the_blind_sector_does_not_swing_the_head_to_and_fro():
    solver = Solver(RIGS["pantilt"], (2, 0, 0))
    pans = [solver(around(math.pi + 0.3 * math.sin(k / 10)), ticks=30)[0] for k in range(150)]
    assert np.ptp(pans) < 0.01


def test_a_gimbal_keeps_its_horizon_when_the_target_is_out_of_reach():
    solver = Solver(RIGS["gimbal"])
    solver(around(math.pi - 0.05, 0.5), ticks=300)
    assert solver.solution.is_out_of_reach
    assert abs(solver.solution.image.residual[2]) < 0.05
