import subprocess

import pytest

from gazed.daemon import places
from gazed.tools.cli import lifecycle
from gazed.tools.cli.main import main
from support.daemon import Station


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    """A machine with the service installed for `wam`. Lists the calls to a systemctl that starts nothing."""
    asked = []

    def pretend(*words, quiet=False):
        asked.append(words[-2:])
        return subprocess.CompletedProcess(words, int("start" in words), "active\n")

    monkeypatch.setattr(places, "SERVICE_SOCKET", tmp_path / "gazed.sock")
    monkeypatch.setenv("GAZED_SOCKET", str(places.SERVICE_SOCKET))
    monkeypatch.setattr(lifecycle, "installed_units", lambda: ["gazed@wam.service"])
    monkeypatch.setattr(lifecycle, "_systemctl", pretend)
    return asked


@pytest.mark.parametrize("rig", [[], ["WAM"]])
def test_start_goes_through_an_installed_service(systemctl, capsys, rig):
    assert main(["start", *rig]) == 1
    assert systemctl == [("start", "gazed@wam.service")]
    assert "journalctl -u gazed@wam.service" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["--sim"], ["wam", "--set", "gaze.law=pid"]])
def test_the_real_service_is_never_started_in_place_of_what_was_asked(systemctl, words):
    assert main(["start", *words]) == 2
    assert systemctl == []


def test_stop_goes_through_the_service_unless_another_socket_is_named(systemctl, monkeypatch, tmp_path):
    assert main(["stop"]) == 0
    assert systemctl.pop() == ("stop", "gazed@wam.service")
    monkeypatch.setenv("GAZED_SOCKET", str(tmp_path / "other.sock"))
    assert main(["stop"]) == 3
    assert ("stop", "gazed@wam.service") not in systemctl


def test_a_start_that_fails_shows_why(tmp_path):
    with Station(tmp_path) as station:
        assert "Did you mean" in station.gazed("start", "wam", "--sim", "--set=gaze.lw=pid", expect=2).stderr
        station.assert_nothing_left()


def test_start_takes_every_option_of_run(capsys):
    def options(command):
        with pytest.raises(SystemExit):
            main([command, "--help"])
        return capsys.readouterr().out.partition("options:")[2]

    assert "--still" in options("start") == options("run")
