"""Robots with three times a preset's inertia and friction."""

from dataclasses import replace

import numpy as np

from gazed.tools.bringup.operator import Operator
from gazed.tools.bringup.station import lockstep_station
from gazed.tools.bringup.tune.recording import record_ticks
from gazed.tools.bringup.tune.search import knock
from gazed.tools.evaluation.gaze import stage, track
from gazed.tools.evaluation.measures import rms
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.pantilt import head
from gazed.tools.sim.pantilt.motion import GeneratedMotion
from gazed.tools.sim.pantilt.world import PantiltWorld
from gazed.tools.sim.rover.world import RoverWorld
from gazed.tools.sim.wam.physics import ARM_JOINTS, WAM_PHYSICS
from gazed.tools.sim.wam.world import WamWorld

FACTOR = 3.0
ROVER_FIELDS = ("mass_kg", "yaw_inertia_kg_m2", "wheel_inertia_kg_m2", "viscous_nm_s", "coulomb_nm")


def heavy_joints(mechanism, joints):
    """The drive gains twice the joint's stated inertia."""
    return [
        replace(
            joint,
            rotor_inertia_kg_m2=joint.rotor_inertia_kg_m2 + (FACTOR - 1) * inertia,
            coulomb_nm=FACTOR * joint.coulomb_nm,
            viscous_nm_s_rad=FACTOR * joint.viscous_nm_s_rad,
        )
        for joint, inertia in zip(joints, mechanism.inertia_kg_m2[mechanism.head], strict=True)
    ]


def heavy_world(rig, seed, *, swaying=True, scenario="rough"):
    """`rig` is a preset, with the true delay. One machine is drawn, whatever the seed of its motion."""
    if rig.chassis:
        world = RoverWorld(rig, "nominal", 0)
        for name in ROVER_FIELDS:
            world.plant[name][:] *= FACTOR
        return world
    if rig.devices.joints.driver == "wam":
        wrist = heavy_joints(rig.mechanism, WAM_PHYSICS[ARM_JOINTS:])
        return WamWorld(rig, scenario, physics=WAM_PHYSICS[:ARM_JOINTS] + wrist)
    joints = heavy_joints(
        rig.mechanism, head.head_physics(rig.mechanism, rig.devices.joints.driver == "dynamixel", [1, 1])
    )
    motion = GeneratedMotion(seed) if swaying else GeneratedMotion(seed, tuple(np.zeros(3)))
    # An ideal IMU, since its drift would hide what the gains do.
    return PantiltWorld(rig, scenario, motion=motion, imu_noise_scale=0.0 if swaying else 1.0, physics=joints)


def shaken(rig, world):
    with lockstep_station(rig, world, Operator(consents=True)) as station:
        return record_ticks(station)


def true_error(rig, preset, seed, seconds, is_knocked=False):
    """Of the line of sight over the second half of a run through the real drivers, or 1 rad after a fault."""
    with Run(stage(rig, seed), heavy_world(preset, seed, scenario="real")) as run:
        run.start_tracking()
        if is_knocked:
            knock(run)
        run.run_for(seconds / 2)
        error_rad = rms(track(run, seconds / 2))
        return 1.0 if run.faults() else error_rad
