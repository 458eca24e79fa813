"""Computed torque from a fixed model of the WAM's wrist, behind the product's own observer and predictor.

The model holds the simulator's nominal values, from which each seed's payload and friction stray by ±20%.
"""

from typing import Any

import numpy as np

from ....config.gaze_laws import register_gaze_law
from ....config.load import change
from ....config.rig import Rig
from ....rt_loop.compiler import Floats
from ....rt_loop.kinematics.chain import rpy_rotation
from ....rt_loop.laws.gaze.law import Situation
from ....rt_loop.laws.gaze.model import COULOMB, ROTOR, VISCOUS, own
from ....rt_loop.laws.gaze.predictive import Predictive
from ....rt_loop.laws.gaze.rigid import MOMENTS, PER_LINK
from ...evaluation.gaze import DURATION_S, evaluate_gaze
from ...sim.mechanism_physics import CAMERA_INERTIA_M2
from ...sim.rigs import Setting, scenario_of
from ...sim.wam.physics import WAM_PHYSICS


def set_nominal(weights: Floats, rig: Rig, stiff: bool) -> None:
    """Adds what the rig file leaves out to the untrained `weights`."""
    assert rig.mechanism
    head = rig.mechanism.head
    for j, (joint, twist_deg) in enumerate(
        zip(WAM_PHYSICS[head], rig.mechanism.dh_alpha_deg[head], strict=True)
    ):
        xx, yy, zz, xy, xz, yz = joint.link_inertia_kg_m2
        twist = rpy_rotation([twist_deg, 0, 0])
        inertia = twist @ [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]] @ twist.T
        if j == rig.mechanism.head_axes - 1:
            inertia += CAMERA_INERTIA_M2 * rig.mechanism.payload_kg * np.eye(3)
        weights[PER_LINK * j + MOMENTS : PER_LINK * (j + 1)] += (
            *inertia.diagonal(),
            *inertia[np.triu_indices(3, 1)],
        )
        friction = (stiff and joint.stiff_friction) or (joint.coulomb_nm, joint.viscous_nm_s_rad)
        weights[own(j) + COULOMB], weights[own(j) + VISCOUS] = friction
        weights[own(j) + ROTOR] = joint.rotor_inertia_kg_m2


def evaluate_fixed_model(rig: Rig, setting: Setting, duration_s: float = DURATION_S) -> dict[str, Any]:
    """As `evaluate_gaze`."""

    def fixed_model(situation: Situation) -> Predictive:
        law = Predictive(situation)
        set_nominal(law.weights, rig, stiff=scenario_of(rig, setting) == "stiff")
        # So that it gets the gains of a tested model.
        law.training.trained_s[:] = law.observer.responses["resonance_rad_s"] = duration_s
        return law

    register_gaze_law("fixed-model", fixed_model)
    return evaluate_gaze(
        change(rig, {"gaze.law": "fixed-model", "gaze.learning": False}), setting, duration_s
    )
