"""No false stop: legal commands at random, on sound machines with late links, never end in a fault."""

import contextlib
import math
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from gazed.config import gaze_laws, wheel_laws
from gazed.config.errors import Refusal
from gazed.config.load import change, load_rig
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.goals import Drive, Follow, Look, Point, Turn
from gazed.rt_loop.tick import Part, Phase, State
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import build_world
from support.campaign.robot import PRESETS, real_setting

HOURS = float(os.environ.get("GAZED_RANDOM_HOURS", 20))
FIRST_SEED = 300  # Tuning used those below.
LIFE_S, LONGEST_MOVE_S, AT_REST_RAD = 120.0, 180.0, 0.12


class Operator:
    def __init__(self, run, random):
        self.run, self.random, self.supervisor, self.log = run, random, run.supervisor, []
        self.rest_rad = np.array(run.world.position_rad()[run.rig.joint_axes])

    def wait(self, longest_s, condition=lambda: False):
        """Any fault but the operator's own stop ends the life."""
        is_met = self.run.run_until(lambda: condition() or self.false_faults(), longest_s)
        assert not self.false_faults(), (self.false_faults(), self.run.phase().name, self.log[-3:])
        return is_met

    def false_faults(self):
        return [fault for fault in self.supervisor.faults if fault.cause != Cause.ESTOP]

    def act(self):
        rig, random = self.run.rig, self.random
        acts = [self.interrupt, self.park]
        acts += [self.aim] * 8 * bool(rig.mechanism and rig.mechanism.head_axes)
        acts += [self.drive] * 6 * bool(rig.chassis) + [self.set] * 2
        acts[random.integers(len(acts))]()
        self.wait(random.exponential(2.0))

    def pursue(self, goal):
        self.log.append((round(self.run.now_s, 2), goal))
        with contextlib.suppress(Refusal):
            self.run.loop.pursue(goal)

    def aim(self):
        random, mechanism = self.random, self.run.rig.mechanism
        point = tuple(random.normal(0, 10 ** random.uniform(-0.5, 1.5), 3).tolist())
        limits = np.clip([mechanism.position_min_rad, mechanism.position_max_rad], -math.tau, math.tau)
        goals = [
            Look(point, random.random() < 0.3, str(random.choice(["world", "body"]))),
            Look(point),
            Turn(*random.uniform(-3, 3, 2).tolist(), random.uniform(0.1, 3)),
            Point(tuple(random.uniform(*limits)[mechanism.head].tolist())),
        ]
        self.pursue(goals[random.integers(len(goals))])

    def drive(self):
        random = self.random
        places = self.run.ticks["odometry"][0, :2] + random.uniform(-2, 2, (3, 2))
        cruise = Drive(random.uniform(-1.5, 1.5), random.uniform(-3, 3), random.uniform(0.1, 5))
        self.pursue(cruise if random.random() < 0.7 else Follow(tuple(map(tuple, places.tolist()))))

    def set(self):
        pilot = self.run.loop.pilot
        rig, choices = pilot.rig, {}
        if rig.mechanism and rig.mechanism.head_axes:
            choices["gaze.law"] = tuple(
                gaze_laws.BUILT_IN_FOR_SPEEDS if rig.takes_speeds else gaze_laws.BUILT_IN
            )
        if rig.mechanism and len(rig.mechanism.sway.rms_rad) == rig.mechanism.carrier_axes.stop:
            choices["mechanism.carrier"] = ("hold", "sway", "float")
        if rig.chassis:
            choices["drive.law"] = tuple(wheel_laws.BUILT_IN)
        key = str(self.random.choice(list(choices)))
        self.log.append((round(self.run.now_s, 2), setting := {key: str(self.random.choice(choices[key]))}))
        with contextlib.suppress(Refusal):
            pilot.configure(change(rig, setting))

    def interrupt(self):
        self.log.append((round(self.run.now_s, 2), "estop"))
        self.supervisor.estop()
        self.wait(self.random.exponential(1.0))
        self.supervisor.reset()
        self.park() if self.random.random() < 0.3 else self.arm()

    def park(self, how="disarm"):
        self.log.append((round(self.run.now_s, 2), how))
        getattr(self.supervisor, how)()
        mechanism = self.run.rig.mechanism
        assert self.wait(LONGEST_MOVE_S, lambda: not self.supervisor.powered), ("never parked", self.log[-3:])
        if mechanism:
            off_rad = np.array(self.run.world.position_rad()[self.run.rig.joint_axes]) - self.rest_rad
            off_rad = np.where(mechanism.endless, (off_rad + math.pi) % math.tau - math.pi, off_rad)
            assert abs(off_rad).max() < AT_REST_RAD, ("cut away from rest", off_rad)
        if how == "disarm":
            self.wait(1.0)
            self.arm()

    def arm(self):
        self.supervisor.arm(when_ready=True)
        assert self.wait(30, lambda: self.supervisor.state == State.ARMED), self.supervisor.obstacle()
        if self.run.rig.mechanism and self.random.random() < 0.8:
            assert self.wait(LONGEST_MOVE_S, lambda: self.run.phase(Part.GAZE) == Phase.TRACKING), (
                "never ready"
            )


def life(preset, seed, duration_s=LIFE_S, delay_ms=None):
    """The simulated time, and what went wrong or None."""
    random, rig = np.random.default_rng([seed, *preset.encode()]), load_rig(preset)
    delay_ms = (
        float(random.choice([0, 20, 250, *random.uniform(0, 250, 5)])) if delay_ms is None else delay_ms
    )
    motors = [role for role in ("joints", "wheels") if getattr(rig.devices, role)]
    rig = change(
        rig, {f"devices.{role}.link_delay_ms": [delay_ms] for role in motors} | {"devices.camera": None}
    )
    with Run(rig, build_world(rig, real_setting(rig, seed), with_camera=False)) as run:
        assert run.arm(), run.faults()
        operator = Operator(run, random)
        try:
            operator.arm()
            while run.now_s < duration_s:
                operator.act()
            operator.park("shut_down")
        except AssertionError as wrong:
            return run.now_s, f"{preset}, seed {seed}, {delay_ms:.0f} ms, at {run.now_s:.1f} s: {wrong}"
        return run.now_s, None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "delay_ms"), [("wam", 120.0), ("pantilt", 50.0), ("pantilt-serial", 100.0), ("rover", 250.0)]
)
def test_a_short_life(preset, delay_ms):
    assert life(preset, 0, 25.0, delay_ms)[1] is None


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "seed"), [("wam", 221), ("gimbal", 272)])
def test_a_late_joint_that_lurches_as_it_arrives_is_not_cut(preset, seed):
    assert life(preset, seed)[1] is None


@pytest.mark.slow
def test_wheels_whose_tyres_unwind_after_a_stop_still_park():
    assert life("rover", 128, 85.0)[1] is None


@pytest.mark.evidence
@pytest.mark.timeout(0)
def test_no_false_stop_in_many_hours():
    seeds = range(FIRST_SEED, FIRST_SEED + math.ceil(HOURS * 3600 / LIFE_S / len(PRESETS)))
    with ProcessPoolExecutor() as pool:
        lives = [pool.submit(life, preset, seed) for seed in seeds for preset in PRESETS]
    durations_s, wrongs = zip(*(each.result() for each in lives), strict=True)
    wrongs = [wrong for wrong in wrongs if wrong]
    print(
        f"{sum(durations_s) / 3600:.1f} hours in {len(lives)} lives, {len(wrongs)} wrong", *wrongs, sep="\n"
    )
    assert wrongs == []
