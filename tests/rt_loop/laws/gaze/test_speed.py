"""Heads whose joints take speeds, through the real loop and drivers."""

import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.config.gaze_laws import GAZE_LAWS
from gazed.config.load import change, load_rig
from gazed.daemon.weights import fingerprint
from gazed.rt_loop.goals import Look
from gazed.rt_loop.laws.gaze.law import GazeLaw
from gazed.rt_loop.laws.gaze.speed.model import LAG, PER_JOINT
from gazed.rt_loop.tick import Part
from gazed.tools.evaluation.gaze import figures, trace
from gazed.tools.evaluation.runner import Run
from gazed.tools.replay import replay
from gazed.tools.sim.ideal import with_ideal_drivers
from gazed.tools.sim.rigs import Setting, build_world
from support.recordings import Tape

PRESET = load_rig("pantilt-speed", ["mechanism.rest_rad=[0,0]"])
PLUGIN = with_ideal_drivers(
    change(PRESET, {"devices.joints": {"driver": "plugin", "name": "acme", "command": "speed"}}),
    is_quiet=True,
)
both = pytest.mark.parametrize("rig", [PRESET, PLUGIN], ids=["dynamixel", "plugin"])


def tracking(rig, truth=None, is_still=False):
    run = Run(rig, build_world(truth or rig, Setting(seed=1001, is_still=is_still)))
    assert run.start_tracking()
    return run


def causes(run):
    return [fault["cause"] for fault in run.faults()]


@pytest.mark.slow
def test_a_slower_servo_than_stated_is_learned_kept_and_replayed(tmp_path):
    rig = change(PRESET, {"devices.joints.link_delay_ms": 10.0})
    run = tracking(rig, change(rig, {"mechanism.servo_lag_ms": [70.0, 70.0]}))
    run.run_for(6)
    learned = {name: array.copy() for name, array in run.loop.pilot.learned().items()}
    assert learned["gaze/predictive/weights"][[LAG, PER_JOINT + LAG]] == pytest.approx(0.08, abs=0.025)
    score = figures(rig, trace(run, 2))
    assert score["jitter"] < 0.012 and score["buzz"] < 0.08
    tape = Tape(run, path := tmp_path / "a.mcap")
    tape.pursue(Look((2.0, 0.3, 0.5)))
    run.run_for(0.3)
    tape.recorder.close()
    assert replay(path).max_abs_difference == 0
    run.loop.pilot.adopt(learned)
    learned["gaze/predictive/weights"][LAG] = 0.0
    with pytest.raises(ValueError, match="impossible gain or lag"):
        run.loop.pilot.adopt(learned)
    assert fingerprint(rig) != fingerprint(change(rig, {"devices.joints.command": "torque"}))


@both
def test_a_frozen_encoder_cuts_the_power_before_the_joint_goes_far(rig):
    run = tracking(rig, is_still=True)
    shaft, plant = run.world.head.shafts[0], run.world.plant
    last_rad = shaft.angle_rad(plant.time_s)
    shaft.angle_rad = lambda time_s: last_rad
    run.loop.pursue(Look((1.0, 1.0, 0.5)))
    run.run_for(1)
    assert causes(run) == ["encoder_frozen"] and not plant.powered.any()
    assert abs(plant.position_rad[0] - last_rad) < (0.6 if rig is PRESET else 1.2)


def test_a_held_joint_stands_gives_way_to_a_push_and_stays_where_it_is_left():
    run = tracking(PRESET, is_still=True)
    run.supervisor.estop()
    run.run_for(0.5)
    plant, held_rad = run.world.plant, run.world.position_rad()[0]
    assert not run.ticks["effort"].any()
    plant.push_nm[0] = 0.9
    run.run_for(1)
    plant.push_nm[0] = 0.0
    run.run_for(1)
    assert plant.position_rad[0] - held_rad > 0.2
    assert causes(run) == ["estop"] and abs(run.ticks["effort"]).max() < 0.02


class Flat(GazeLaw):
    def control(self):
        self.situation.head[0].torque_nm[:] = 1e6


@both
def test_another_law_must_say_that_it_asks_speeds_and_is_then_limited_and_replaced(rig, monkeypatch):
    monkeypatch.setitem(GAZE_LAWS._registered, "flat", Flat)
    rig = change(rig, {"gaze.law": "flat"})
    with pytest.raises(InputError, match="take a speed"):
        tracking(rig)
    monkeypatch.setattr(Flat, "commands", ("speed",))
    run, efforts = tracking(rig), []
    run.run_for(1, lambda: efforts.append(run.ticks["effort"][0, :2].copy()))
    assert run.ticks["fallback"][0, Part.GAZE] and not causes(run)
    assert (np.abs(efforts) <= rig.joint_effort_limits).all()
    assert run.ticks["error"][0, Part.GAZE] < 0.05
