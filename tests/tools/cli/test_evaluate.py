import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazed.tools.cli.main import main
from gazed.tools.evaluation.measures import buzz, jitter

EXAMPLE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[3] / "docs/simulator.md").read_text(), re.S
)[1]
SHORT = ("eval", "pantilt-serial", "--duration", "1", "--law", "pid")


def evaluated(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def plant_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path / "my_plant.py"
    sys.modules.pop("my_plant", None)


@given(st.floats(0.5, 15), st.floats(25, 200), st.floats(0.01, 1))
def test_buzz_counts_only_what_lies_above_20_hz(slow_hz, fast_hz, size_nm):
    turns = 2 * np.pi * np.arange(5000)[:, None] / 500
    efforts_nm = 1 + size_nm * (np.sin(slow_hz * turns) + np.sin(fast_hz * turns) * [0, 1])
    assert buzz(efforts_nm, 500, [1, 2]) == pytest.approx(size_nm / np.sqrt(2) / 2, rel=0.02)
    assert jitter(efforts_nm + 5) == pytest.approx(jitter(efforts_nm))


def test_the_text_has_units(capsys):
    assert main(list(SHORT)) == 0
    text = capsys.readouterr().out
    for line in (
        r"scenario +real",
        r"jitter +[\d.]+ mrad",
        r"rms_effort +[\d.]+ N·m",
        r"buzz +[\d.]+ of the",
    ):
        assert re.search(line, text), text


def test_many_seeds_give_each_run_and_the_median_and_worst(capsys):
    many = evaluated(capsys, *SHORT, "--seeds", "3-5")
    assert many["runs"][1]["jitter"] == evaluated(capsys, *SHORT, "--seed", "4")["jitter"]
    jitters = sorted(run["jitter"] for run in many["runs"])
    assert [many["median"]["jitter"], many["worst"]["jitter"]] == jitters[1:]


@pytest.mark.slow
def test_jobs_and_a_dask_cluster_give_the_same_runs(capsys):
    alone = evaluated(capsys, *SHORT, "--seeds", "0-1")
    assert evaluated(capsys, *SHORT, "--seeds", "0-1", "--jobs", "2") == alone
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster:
        assert evaluated(capsys, *SHORT, "--seeds", "0-1", "--scheduler", cluster.scheduler_address) == alone


@pytest.mark.parametrize("seeds", ["5-3", "a-b", "1,2", "0-99999", ""])
def test_bad_seeds_are_explained(capsys, seeds):
    with pytest.raises(SystemExit):
        main([*SHORT, "--seeds", seeds])
    assert "such as 0-29" in capsys.readouterr().err


def test_the_documented_plant_runs(capsys, plant_file):
    plant_file.write_text(EXAMPLE)
    result = evaluated(
        capsys, "eval", "pantilt", "--plant", "my_plant:Head", "--duration", "2", "--law", "pid"
    )
    assert result["rms_error"] < 0.01
    assert result["sensor_floor"] < 0.003


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("my_plant", "", "", "not MODULE:NAME"),
        ("my_plant:Missing", "", "", "could not be loaded"),
        ("my_plant:Head", "def camera_pose", "def pose", "has no camera_pose"),
        ("my_plant:Head", "np.zeros(2)", "np.zeros(3)", "speed_rad_s needs 2 entries"),
        ("my_plant:Head", "/ 0.005", "* np.nan", "not finite"),
        ("my_plant:Head", "np.tanh", "np.tanhh", "raised AttributeError"),
        ("my_plant:Head", "link.as_matrix() @ CAMERA_IN_LINK", "link.as_quat()", "3×3 rotation"),
    ],
)
def test_a_faulty_plant_is_explained(capsys, plant_file, name, old, new, message):
    plant_file.write_text(EXAMPLE.replace(old, new))
    assert main(["eval", "pantilt", "--plant", name, "--duration", "1"]) == 2
    assert message in capsys.readouterr().err
