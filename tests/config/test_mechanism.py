import math

import pytest

from gazed.config.errors import InputError
from gazed.config.load import change, load_rig, preset_names, to_document, to_toml
from gazed.config.mechanism import RECORDED
from gazed.config.rig import Rig

RIGS = [rig for rig in map(load_rig, preset_names()) if rig.mechanism]


@pytest.mark.parametrize("rig", RIGS, ids=lambda rig: rig.name)
def test_a_rest_pose_far_outside_any_limit_is_refused(rig):
    mechanism = rig.mechanism
    for joint in range(mechanism.joints):
        for angle_rad in (mechanism.position_min_rad[joint] - 0.3, mechanism.position_max_rad[joint] + 0.3):
            rest = [*mechanism.rest_rad[:joint], angle_rad, *mechanism.rest_rad[joint + 1 :]]
            with pytest.raises(InputError, match=rf"rest_rad\[{joint}\]"):
                change(rig, {"mechanism.rest_rad": rest})


@pytest.mark.parametrize(
    "settings",
    [
        ["mechanism.rest_rad=[0, 69]"],
        ["mechanism.position_max_rad=[160, 66]"],
        ["mechanism.position_max_rad=[90, 66]", "mechanism.ready_rad=[0, 10]"],
    ],
)
def test_degrees_are_refused(settings):
    with pytest.raises(InputError, match="not degrees"):
        load_rig("pantilt", settings)


def test_a_recorded_rig_is_read_as_it_was():
    document = to_document(load_rig("pantilt"))
    document["mechanism"]["rest_rad"] = [0.0, 2.0]
    assert Rig.model_validate(document, context=RECORDED).mechanism.rest_rad == [0, 2]


def test_infinite_limits_make_an_endless_joint(tmp_path):
    limits = {
        "mechanism.position_min_rad": [-math.inf, -1.15],
        "mechanism.position_max_rad": [math.inf, 1.15],
    }
    (tmp_path / "rig.toml").write_text(to_toml(change(load_rig("pantilt"), limits)))
    assert load_rig(tmp_path / "rig.toml").mechanism.endless == [True, False]
    with pytest.raises(InputError, match="position_max_rad"):
        load_rig("pantilt", ["mechanism.position_max_rad=[nan, 1.15]"])
