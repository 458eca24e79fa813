import json
from pathlib import Path

import pytest

from gazed.tools.cli.main import main


def test_the_options_of_following_need_its_scenario(capsys):
    assert main(["eval", "pantilt", "--baseline", "image-pid"]) == 2
    assert "--scenario follow" in capsys.readouterr().err


@pytest.mark.slow
def test_the_demo_follows_far_closer_than_a_tuned_image_pid(tmp_path, capsys):
    assert main(["demo", "pantilt", "--scenario", "follow", "--json", "--out", str(tmp_path)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["rms_error"]["gazed"] < result["rms_error"]["image-pid"] / 5
    assert Path(result["picture"]).read_bytes().startswith(b"\x89PNG")
