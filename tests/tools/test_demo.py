import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gazed.config.load import preset_names
from gazed.tools import config_reference
from gazed.tools.cli import demo
from gazed.tools.cli.main import main
from gazed.tools.demo.stage import Stopped

ROOT = Path(__file__).parents[2]


def check(result):
    assert result["rms_error"]["predictive"] < result["rms_error"]["pid"] / 4
    assert Path(result["picture"]).read_bytes().startswith(b"\x89PNG")


def test_a_machine_too_busy_for_real_time_still_finishes_the_demo(tmp_path, monkeypatch, capsys):
    def too_busy(*_):
        raise Stopped("overrun")

    monkeypatch.setattr(demo, "live_stage", too_busy)
    assert main(["demo", "--json", "--out", str(tmp_path)]) == 0
    output = capsys.readouterr()
    assert "virtual clock" in output.err
    check(json.loads(output.out))


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True
    )
    shutil.rmtree(source)
    assert {path.stem for path in (site / "gazed/config/presets").iterdir()} == set(preset_names())
    environment = {"PYTHONPATH": str(site), "HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    where = [sys.executable, "-Pc", "import gazed.rt_loop; print(gazed.rt_loop.__file__)"]
    assert subprocess.check_output(where, env=environment, text=True).startswith(str(site))
    command = [site / "bin/gazed", "demo", "--json", "--out", tmp_path]
    check(json.loads(subprocess.check_output(command, env=environment, cwd=tmp_path)))


def test_the_configuration_page_matches_the_schema():
    page = (ROOT / "docs/configuration.md").read_text()
    assert page.partition(config_reference.MARK)[2] == config_reference.reference(), "run `make docs`"
