"""A mechanism's joints on plain feedback, through the real driver, and what the simulated machine does."""

from dataclasses import dataclass

import numpy as np

from gazed.config.load import change, load_rig
from gazed.rt_loop.tick import Phase
from gazed.tools.evaluation.measures import buzz
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world

PRESETS = ("wam", "wam4", "pantilt", "pantilt-serial", "scout")
MOVE_WITHIN_S = 60.0


def start(preset, *settings, delay_ms=0, scenario="real", seed=0, tracks=False):
    """Unless the head `tracks`, its joints are held like any other."""
    rig = load_rig(preset, [f"devices.joints.link_delay_ms={delay_ms}", *settings])
    world = build_world(rig, Setting(scenario, seed), with_camera=False)
    if not (tracks or rig.chassis or rig.mechanism.carrier != "hold"):
        rig = change(rig, {"mechanism.head_axes": 0})
    return Run(rig, world)


@dataclass
class Stretch:
    poses_rad: np.ndarray
    efforts_nm: np.ndarray
    buzz: float
    duration_s: float

    @property
    def range_rad(self):
        return np.ptp(self.poses_rad, axis=0)


def watch(run, duration_s, until=lambda: False, joints=None):
    joints, poses, efforts, start_s = joints or run.rig.joint_axes, [], [], run.now_s
    while run.now_s - start_s < duration_s and not until():
        run.loop.step()
        poses.append(np.array(run.world.position_rad())[joints])
        efforts.append(run.ticks["effort"][0, joints].copy())
    noise = buzz(efforts, run.rig.loop.rate_hz, run.rig.mechanism.sustained_torque_nm[joints])
    return Stretch(np.array(poses), np.array(efforts), noise, run.now_s - start_s)


def unfold(run):
    assert run.arm()
    stretch = watch(run, MOVE_WITHIN_S, lambda: run.phase() == Phase.TRACKING or run.faults())
    assert (run.faults(), run.phase()) == ([], Phase.TRACKING)
    return stretch


def park(run):
    """Ends with the last powered tick."""
    run.supervisor.disarm()
    stretch = watch(run, MOVE_WITHIN_S, lambda: not run.supervisor.powered or run.faults())
    assert (run.faults(), run.supervisor.powered) == ([], False)
    return stretch


def round_trip(preset, delay_ms, seed, scenario="real"):
    """Unfolds, holds after an emergency stop, and parks."""
    with start(preset, delay_ms=delay_ms, scenario=scenario, seed=seed) as run:
        unfolding = unfold(run)
        run.supervisor.estop()
        holding = watch(run, 2)
        assert [fault["cause"] for fault in run.faults()] == ["estop"]
        run.supervisor.reset()
        parking, mechanism = park(run), run.rig.mechanism
    return {
        "unfold_s": unfolding.duration_s,
        "park_s": parking.duration_s,
        "off_ready_rad": abs(unfolding.poses_rad[-1] - mechanism.ready_rad).max(),
        "drift_rad": holding.range_rad.max(),
        "off_rest_rad": abs(parking.poses_rad[-1] - mechanism.rest_rad).max(),
        "buzz": max(stretch.buzz for stretch in (unfolding, holding, parking)),
    }


def assert_sound(trip):
    assert max(trip["off_ready_rad"], trip["off_rest_rad"]) < 0.11
    assert trip["drift_rad"] < 0.08
    assert trip["buzz"] < 0.08
