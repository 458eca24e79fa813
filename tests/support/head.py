"""Gaze runs for tests: without a wire, and through the drivers."""

from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from gazed.config.load import change, load_rig
from gazed.tools.evaluation.gaze import evaluate_gaze, score_gaze, stage
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.pantilt.world import PantiltWorld
from gazed.tools.sim.real.link import DelayError
from gazed.tools.sim.rigs import Setting, build_world
from gazed.tools.sim.wam.world import WamWorld
from support.bare_wam import BareWam

HEAD = slice(4, 7)


def with_law(law, delay_ms):
    return {"gaze.law": law, "loop.inject_delay_ms": float(delay_ms)}


def bare(law="predictive", delay_ms=100, scenario="rough", seed=3, settings=None):
    return BareWam(scenario, seed, with_law(law, delay_ms) | (settings or {}))


def mrad(result):
    assert not result["faults"], result
    return 1e3 * result["rms_error"]


def evaluated(name, scenario, law, delay_ms, seed, duration_s=90.0, motion=None, evaluate=evaluate_gaze):
    rig = change(load_rig(name), with_law(law, delay_ms))
    return evaluate(rig, Setting(scenario, seed, motion), duration_s)


def on_wam(scenario, law, seed, duration_s, real_ms=0.0, stated_ms=0.0, inject_ms=0.0):
    """With a real delay on the wrist, which the rig file may state wrongly, or a scenario of one's own."""
    stated = {"devices.joints.link_delay_ms": [0.0] * 4 + [float(stated_ms)] * 3}
    rig = stage(change(load_rig("wam"), with_law(law, inject_ms) | stated), seed)
    with Run(rig, WamWorld(rig, scenario, seed, link_delay_ms=[0.0] * 4 + [real_ms] * 3)) as run:
        return score_gaze(run, duration_s)


def losing_frames(share):
    """Like `evaluate_gaze`, but this share of every device's packets is lost."""

    def evaluate(rig, setting, duration_s):
        rig, random = stage(rig, setting.seed), np.random.default_rng(setting.seed)

        class Lossy(deque):
            def append(self, packet):
                if random.random() >= share:
                    super().append(packet)

        with Run(rig, build_world(rig, setting)) as run:
            for emulator in run.world.emulators.values():
                emulator.outbox = Lossy(emulator.outbox)
            return score_gaze(run, duration_s)

    return evaluate


class Weave:
    """The body turns to and fro about the vertical. With no amplitude it stands still."""

    def __init__(self, amplitude_rad, period_s=20.0):
        self.amplitude_rad, self.period_s = amplitude_rad, period_s

    def poses(self, times_s):
        yaw_rad = self.amplitude_rad * (1 - np.cos(2 * np.pi * times_s / self.period_s))
        return np.zeros((len(times_s), 3)), Rotation.from_euler("z", yaw_rad[:, None]).as_quat()


class Turning:
    """A body that stands for 6 s, and then gathers speed."""

    def __init__(self, rate_rad_s):
        self._rate_rad_s = rate_rad_s

    def poses(self, time_s):
        u = np.clip(time_s - 6, 0, 1)
        yaw_rad = self._rate_rad_s * (u**3 - u**4 / 2 + np.maximum(time_s - 7, 0))
        return np.zeros((len(time_s), 3)), Rotation.from_euler("z", yaw_rad[:, None]).as_quat()


def calm(name, delay_ms, seed, amplitude_rad, duration_s, scenario="real"):
    """A pan-tilt on a weaving body. A WAM's arm sways by a tenth of the amplitude instead, or holds."""
    rig = stage(change(load_rig(name), with_law("predictive", delay_ms)), seed)
    if name == "wam":
        carrier = {"mechanism.sway.rms_rad": [amplitude_rad / 10] * 4}
        rig = change(rig, carrier if amplitude_rad else {"mechanism.carrier": "hold"})
    world = (
        WamWorld(rig, scenario, seed)
        if name == "wam"
        else PantiltWorld(rig, scenario, seed, Weave(amplitude_rad))
    )
    with Run(rig, world) as run:
        return score_gaze(run, duration_s)


def on_a_link(name, seed, duration_s, error_ms=0.0, wander_ms=0.0, stated_ms=100.0):
    """The head's link is really late, and the rig file states that with this error."""
    rig = load_rig(name)
    delays_ms = np.zeros(rig.mechanism.joints)
    delays_ms[rig.mechanism.head] = stated_ms
    rig = stage(change(rig, {"devices.joints.link_delay_ms": delays_ms.tolist()}), seed)
    with Run(rig, build_world(rig, Setting("real", seed))) as run:
        run.world.delay_error = DelayError(error_ms / 1e3, wander_ms / 1e3, seed)
        return score_gaze(run, duration_s)
