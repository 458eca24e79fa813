import argparse
import re

import pytest

from gazed.config.errors import GazedError, InputError
from gazed.config.load import change, load_rig, preset_names, read_rig_text
from gazed.tools.bringup.calibrate.rig_file import Destination, edited

CHANGES = {"chassis.wheel_radius_m": 0.0761, "devices.camera.yaw_deg": -1.5, "drive.pi.kp_v_s_rad": 9.0}


def destination(rig, write=False, output=None, from_simulation=False):
    return Destination(argparse.Namespace(rig=str(rig), write=write, output=output), "new", from_simulation)


@pytest.fixture
def mine(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(read_rig_text("rover"))
    return path


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_takes_new_values_and_keeps_its_comments(preset):
    text, changes = read_rig_text(preset), {"gaze.kp_scale": 2.0, "drive.pi_ff.friction_v": 1.0}
    assert re.findall("#.*", edited(text, changes)) == re.findall("#.*", text)


def test_a_comment_inside_a_list_stays():
    text = read_rig_text("wam").replace("-0.00066],", "-0.00066],  # weighed in May")
    centres = [[0.5, 0.25, 0.125]] * 7
    assert "[0.5, 0.25, 0.125],  # weighed in May" in edited(text, {"mechanism.centre_of_mass_m": centres})


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_writing_in_place_keeps_every_old_file_and_the_link(mine, start, end):
    original = start + mine.read_bytes().replace(b"\n", end)
    mine.write_bytes(original)
    mine.chmod(0o640)
    (link := mine.with_name("link.toml")).symlink_to(mine)
    backups = [destination(link, write=True).save(CHANGES)[0]["backup"] for _ in range(2)]
    assert load_rig(mine) == change(load_rig("rover"), CHANGES)
    assert len(set(backups)) == 2
    assert mine.with_name("mine.toml.bak").read_bytes() == original
    assert link.is_symlink()
    assert mine.stat().st_mode & 0o777 == 0o640


def test_by_default_each_result_is_a_new_file(mine):
    files = {destination(mine).save(CHANGES)[0]["file"] for _ in range(2)}
    assert len(files) == 2
    assert {load_rig(file).chassis.wheel_radius_m for file in files} == {0.0761}
    assert load_rig(mine) == load_rig("rover")


def test_no_result_and_a_simulated_one_write_nothing(mine):
    destination(mine, write=True).save({})
    destination(mine, from_simulation=True).save(CHANGES)
    assert list(mine.parent.iterdir()) == [mine]


def test_a_bad_place_is_refused_beforehand(mine):
    for rig, options, cause in (
        (mine, {"output": mine}, "exists"),
        (mine, {"output": mine.parent / "absent" / "new.toml"}, "cannot write"),
        (mine, {"write": True, "from_simulation": True}, "simulator"),
        ("rover", {"write": True}, "preset"),
    ):
        with pytest.raises(InputError, match=cause):
            destination(rig, **options)


def test_a_result_that_cannot_be_saved_is_still_shown(mine):
    place = destination(mine, write=True)
    mine.write_text("[half edited")
    with pytest.raises(GazedError, match=r"wheel_radius_m = 0\.0761"):
        place.save(CHANGES)
    assert mine.read_text() == "[half edited"
