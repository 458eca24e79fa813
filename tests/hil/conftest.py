"""The bench suite: `pytest tests/hil [--rig FILE] [--allow-motion]`. See docs/first-power-on.md.

Unless it is named on the command line, a slice of it counts as `slow` and the rest as `evidence`.
"""

import platform
import time
from pathlib import Path

import pytest

from gazed.config.errors import InputError
from gazed.config.load import load_rig, preset_names
from gazed.daemon.places import control_socket
from gazed.tools.cli.table import table
from support.hil import Trial

HERE = Path(__file__).parent
# Rig, and the sessions of it that CI runs.
SLICE = {"rover": {"checked", "stopped"}, "pantilt": {"worked"}}


def pytest_addoption(parser):
    group = parser.getgroup("bench suite")
    group.addoption("--rig", metavar="FILE", help="the rig to try; default: every preset, on emulators")
    group.addoption("--sim", action="store_true", help="emulate the devices of --rig")
    group.addoption("--allow-motion", action="store_true", help="the robot is clear and in its rest pose")
    group.addoption("--report-dir", type=Path, default=Path("out/hil"), help="for junit.xml and report.txt")


def _is_named(config):
    paths = [Path(config.invocation_params.dir, word.partition("::")[0]).resolve() for word in config.args]
    return any(path.is_relative_to(HERE.resolve()) for path in paths)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    if not _is_named(config):
        return
    config.option.xmlpath = config.option.xmlpath or str(config.option.report_dir / "junit.xml")
    # Before any test is given a socket of its own.
    config.operators_socket = control_socket()
    try:
        if config.option.rig:
            load_rig(config.option.rig)
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_generate_tests(metafunc):
    sources = [metafunc.config.option.rig] if metafunc.config.option.rig else preset_names()
    metafunc.parametrize(
        "trial", sources, indirect=True, scope="module", ids=lambda source: Path(source).stem
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if _is_named(config) and "not slow" in config.option.markexpr:
        return
    for item in items:
        if item.path.is_relative_to(HERE):
            sessions = SLICE.get(item.callspec.params["trial"], set())
            item.add_marker(pytest.mark.slow if sessions & set(item.fixturenames) else pytest.mark.evidence)
            item.add_marker(pytest.mark.alone)


@pytest.fixture(scope="module")
def trial(request, tmp_path_factory):
    config, option = request.config, request.config.option
    return Trial(
        request.param,
        emulate=option.sim or not option.rig,
        allow_motion=option.allow_motion,
        operators_socket=getattr(config, "operators_socket", None),
        folder=tmp_path_factory.mktemp("bench"),
        uncaptured=config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled,
    )


@pytest.fixture
def note(request):
    """Puts figures into both reports."""
    return lambda **figures: request.node.user_properties.extend(figures.items())


def pytest_terminal_summary(terminalreporter, config):
    reports = [
        report
        for outcome in ("passed", "failed", "error", "skipped")
        for report in terminalreporter.stats.get(outcome, [])
        if "hil/test_" in report.nodeid.partition("::")[0]
    ]
    if not reports:
        return
    rows = [("check", "result", "figures")]
    for report in sorted(reports, key=lambda report: report.start):
        figures = ", ".join(f"{name} {_text(value)}" for name, value in report.user_properties)
        name = report.head_line.removeprefix("test_").replace("_", " ").replace("[", " [")
        rows.append((name, report.outcome, "; ".join(filter(None, (figures, _reason(report))))))
    devices = f"{config.option.rig}{', emulated' * config.option.sim}" if config.option.rig else "emulators"
    when = time.strftime("%Y-%m-%d %H:%M")
    text = f"Bench suite on {devices}, {when}, {platform.platform()}\n\n{table(rows)}\n"
    terminalreporter.write(f"\n{text}")
    if _is_named(config):
        config.option.report_dir.mkdir(parents=True, exist_ok=True)
        (config.option.report_dir / "report.txt").write_text(text, encoding="utf-8")


def _text(value):
    return format(value, ".0f" if abs(value) >= 100 else ".3g") if isinstance(value, float) else value


def _reason(report):
    if report.skipped:
        return report.longrepr[2].removeprefix("Skipped: ")
    return report.longrepr.reprcrash.message.splitlines()[0] if report.failed else ""
