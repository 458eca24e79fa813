"""The real loop, limits included, on a model of the head, while its carrier joints or its body sway."""

import math

import numpy as np

from ....config.load import change
from ....config.rig import Rig
from ...evaluation.measures import buzz, rms
from ...evaluation.runner import Run
from ...sim.ideal import ideal_section
from ...sim.mechanism_physics import Scenario
from ...sim.pantilt.ideal import IdealJointsEmulator
from ...sim.pantilt.world import PantiltWorld
from ..calibrate.geometry import last_links, stated_mount
from .head_model import HeadModel
from .search import FASTEST_SHARE, knock
from .verdict import Score

# A short recording does not show stiction, cogging or flex, so each seed draws them as `real` does.
SCENARIO = Scenario(forms="seen", spread=0.0)
TARGET_AHEAD_M, STARTS_WITHIN_S, SCORE_EVERY_S = 2.0, 10.0, 0.01
RUNAWAY = Score(math.pi, is_stable=False)


def _staged(rig: Rig, model: HeadModel, seed: int) -> Rig:
    """The head alone behind ideal drivers, starting at its ready pose and on its target."""
    assert rig.mechanism
    mechanism, carriers = rig.mechanism, rig.mechanism.carrier_axes.stop
    link = last_links(mechanism, np.array([mechanism.ready_rad]))[0]
    target_m = link @ np.append(stated_mount(rig) @ [0, 0, TARGET_AHEAD_M, 1], 1)
    joints = ideal_section(rig, "joints", model.resolution_rad.tolist())
    imu = {key: joints[key] for key in ("driver", "name", "stale_after_ms")}
    imu |= {"link": {"port": joints["link"]["port"] + "-imu"}}
    changes = {
        "gaze.target_m": target_m.tolist(),
        "gaze.target_is_direction": False,
        "mechanism.rest_rad": mechanism.ready_rad,
        "mechanism.path_rad": [],
        "mechanism.carrier": "sway",
        "mechanism.sway": {"seed": seed, "rms_rad": np.resize(mechanism.sway.rms_rad, carriers).tolist()},
        "mechanism.friction_nm": None,
        "mechanism.link_inertia_kg_m2": None,
        "devices": {"joints": joints, "imu": None if carriers else imu},
        "chassis": None,
    }
    return change(rig, changes)


def _world(rig: Rig, model: HeadModel, seed: int) -> PantiltWorld:
    """Samples come as late as the model says, and are stamped as the rig file says."""
    assert rig.mechanism
    head, delays_s = rig.mechanism.head, np.array(rig.link_delays_s())
    delays_s[head] = model.delay_s.clip(0)
    physics, delays_ms = model.physics(rig.mechanism), (1e3 * delays_s).tolist()
    world = PantiltWorld(rig, SCENARIO, seed, link_delay_ms=delays_ms, physics=physics)
    emulator = world.emulators["joints"]
    assert isinstance(emulator, IdealJointsEmulator)
    for axis, sampling_s in zip(emulator.axes[head], model.sampling_s.tolist(), strict=True):
        # A sample then waits half a tick, on average, to be read.
        axis.age_s = sampling_s - rig.loop.period_s / 2
    return world


def score_head(rig: Rig, model: HeadModel, seed: int, settling_s: float, scored_s: float) -> Score:
    """The RMS line-of-sight error in rad, after a knock. A run that ends in a fault has run away."""
    rig = _staged(rig, model, seed)
    assert rig.mechanism
    mechanism, world, rows = rig.mechanism, _world(rig, model, seed), []
    plant, head = world.plant, mechanism.head
    with Run(rig, world) as run:
        if not run.start_tracking(STARTS_WITHIN_S):
            return RUNAWAY
        knock(run)
        run.run_for(settling_s)
        end_s, effort_nm, efforts_nm = run.now_s + scored_s, run.ticks["effort"][0, head], []
        while run.now_s < end_s and not run.supervisor.faults:
            run.run_for(max(SCORE_EVERY_S, rig.loop.period_s), lambda: efforts_nm.append(effort_nm.copy()))
            rows.append((plant.sight_error_rad(rig.gaze.target_m), abs(plant.speed_rad_s[head])))
        if run.supervisor.faults:
            return RUNAWAY
    errors_rad, speeds_rad_s = map(np.array, zip(*rows, strict=True))
    is_calm = (speeds_rad_s / mechanism.speed_limit_rad_s[head]).max() <= FASTEST_SHARE
    sustained_nm = np.array(mechanism.sustained_torque_nm[head])
    sustained_nm = np.where(sustained_nm > 0, sustained_nm, mechanism.torque_limit_nm[head])
    load = max(map(rms, (efforts_nm / sustained_nm).T))
    return Score(rms(errors_rad), bool(is_calm), load, buzz(efforts_nm, rig.loop.rate_hz, sustained_nm))
