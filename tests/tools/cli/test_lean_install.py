"""A robot that has installed only requirements-daemon.txt, imitated by hiding every other package."""

import re
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gazed.tools.cli.main import COMMANDS
from gazed.tools.cli.packages import OPTIONAL
from support.daemon import GAZED, Station

ROOT = Path(__file__).parents[3]
LEAN = re.findall(r"^\w.*", (ROOT / "requirements-daemon.txt").read_text(), re.MULTILINE)
ON_THE_ROBOT = ("run", "start", "status", "watch", "arm", "track", "service", "urdf", "init", "replay")


def names_of(requirements):
    parsed = map(Requirement, requirements)
    return {canonicalize_name(r.name) for r in parsed if not r.marker or r.marker.evaluate({"extra": ""})}


def with_dependencies(names):
    return names.union(*(with_dependencies(names_of(requires(name) or [])) for name in names))


@pytest.fixture(scope="module")
def hiding(tmp_path_factory):
    kept, folder = with_dependencies(names_of(LEAN)) | {"gazed"}, tmp_path_factory.mktemp("lean")
    owners = packages_distributions()
    hidden = [m for m in owners if m[0] != "_" and kept.isdisjoint(map(canonicalize_name, owners[m]))]
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({hidden}))")
    return {"PYTHONPATH": str(folder)}


@pytest.fixture
def station(tmp_path):
    with Station(tmp_path) as station:
        yield station


def test_every_dependency_is_the_daemons_or_has_a_remedy():
    everything = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(LEAN) < set(everything)
    assert names_of(everything) - with_dependencies(names_of(LEAN)) == set(OPTIONAL.values())


def test_the_robots_commands_and_drivers_import_nothing_else(station, hiding):
    code = f"""if True:
        import importlib
        from gazed.daemon import loop_process, wiring
        from gazed.systemd import precompile
        for name in {[COMMANDS[name][0] for name in ON_THE_ROBOT]}:
            importlib.import_module("gazed.tools.cli." + name)
        for place in wiring.DRIVERS.values():
            importlib.import_module("gazed.drivers." + place.partition(":")[0])
    """
    python = station.spawn("-Pc", code, program=GAZED[:1], environment=hiding)
    assert python.wait(120) == 0, station.log.read_text()


@pytest.mark.parametrize(
    ("words", "package"), [(["report", "a.mcap", "--json"], "matplotlib"), (["run", "rover"], "opencv")]
)
def test_a_command_that_lacks_a_package_says_how_to_get_it(station, hiding, words, package):
    station.environment |= hiding
    done = station.gazed(*words, expect=1)
    assert f"pip install {package}" in done.stderr and "Traceback" not in done.stderr
    assert ("--json" in words) == done.stdout.startswith('{"error"')


@pytest.mark.slow
def test_a_calibrated_scout_works_with_nothing_else(station, hiding):
    station.simulate("scout")
    station.environment |= hiding
    station.gazed("start", station.rig_file, "--set=mechanism.camera_trim_deg=[0.1, 0, 0]")
    station.until(lambda status: status["devices"]["joints"]["link"] == "ready")
    assert "gazed home" in station.gazed("status").stdout
    for command in ("home", "arm", "look 2 0.5 0.5 --wait", "follow 0.1 0 --wait", "stop"):
        station.gazed(*command.split())
