"""Against outputs of Barrett's own library."""

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.rt_loop.kinematics.chain import gravity_torque, new_chain, place_links
from support.wam import VECTORS

LINKS = VECTORS["model"]["links"]
BARE = change(load_rig("wam"), {"mechanism.payload_kg": 0})
EXACT = change(
    BARE,
    {
        "mechanism.mass_kg": [link["mass"] for link in LINKS],
        "mechanism.centre_of_mass_m": [link["com"] for link in LINKS],
    },
)


def placed(rig, pose):
    chain, torque_nm = new_chain(rig.mechanism)[0], np.zeros(7)
    place_links(chain, np.array(pose["q"], float), 7)
    gravity_torque(chain, np.array([0.0, 0.0, 1.0]), torque_nm)
    return chain, torque_nm


@pytest.mark.parametrize("pose", VECTORS["poses"])
def test_the_tool_pose_and_gravity_torque(pose):
    chain, torque_nm = placed(EXACT, pose)
    assert chain["origin_m"][7] == pytest.approx(pose["tool_position"], abs=1e-9)
    assert chain["rotation"][7] == pytest.approx(np.array(pose["tool_rotation"]), abs=1e-9)
    assert torque_nm == pytest.approx(pose["gravity_from_links"], abs=1e-8)
    assert placed(BARE, pose)[1] == pytest.approx(pose["gravity_from_links"], abs=2e-3)
