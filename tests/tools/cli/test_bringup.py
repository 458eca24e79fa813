import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gazed.config.load import load_rig, preset_names
from gazed.tools.cli.main import main
from support.daemon import with_station

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("preset", preset_names())
def test_init_writes_the_preset_with_its_comments(preset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["init", preset.upper()]) == 0
    assert load_rig(tmp_path / f"{preset}.toml") == load_rig(preset)
    assert (tmp_path / f"{preset}.toml").read_text().count("\n# ") > 4


@pytest.mark.parametrize(
    ("file", "name"), [("lab.toml", "lab"), ('Zoë\'s "arm" \\1.toml', "Zo-s-arm-1"), ("-_.toml", "wam")]
)
def test_init_names_the_rig_after_its_file(file, name, tmp_path):
    assert main(["init", "wam", str(tmp_path / file)]) == 0
    assert load_rig(tmp_path / file).name == name


def test_init_never_overwrites(tmp_path, capsys):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "dangling").symlink_to(tmp_path / "elsewhere")
    for file in ("mine", "dangling", ".", "no/folder"):
        assert main(["init", "wam", str(tmp_path / file)]) == 2
    assert main(["init", "rovr", str(tmp_path / "new")]) == 2
    assert "rover" in capsys.readouterr().err
    assert (tmp_path / "mine").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dangling", "mine"]


def test_yes_alone_is_refused(capsys):
    assert main(["check", "rover", "--sim", "--yes"]) == 2
    assert "--move" in capsys.readouterr().err


@pytest.mark.slow
@with_station
def test_what_counts_as_hardware_is_never_moved_without_consent(station):
    station.simulate("rover")
    as_if_real = station.folder / "real.toml"
    as_if_real.write_text(station.rig_file.read_text().replace("simulated = true", "simulated = false"))
    options = ["--rig", as_if_real, "--report-dir", station.folder, "--basetemp", station.folder / "tmp"]
    command = [sys.executable, "-m", "pytest", "tests/hil", "-k", "not timing", *options]
    suite = subprocess.run(command, cwd=ROOT, env=station.environment, capture_output=True, text=True)
    assert suite.returncode == 0, suite.stdout
    counts = ElementTree.parse(station.folder / "junit.xml").find("testsuite").attrib
    assert int(counts["tests"]) - int(counts["skipped"]) == 1
    assert "needs --allow-motion" in (station.folder / "report.txt").read_text()

    wrong_supply = "--set=daemon.wheels_supply_v=[40, 50]"
    report = json.loads(
        station.gazed("check", as_if_real, "--move", "--yes", "--json", wrong_supply, expect=1).stdout
    )
    verdicts = {finding["check"]: finding["verdict"] for finding in report["findings"]}
    assert not report["passed"]
    assert (verdicts["wheels identity"], verdicts["wheels supply"], verdicts["motion"]) == (
        "pass",
        "fail",
        "skip",
    )
    assert not station.trace()[1].any()
