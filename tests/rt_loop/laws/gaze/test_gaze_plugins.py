"""The law that docs/laws.md shows, installed as another package."""

import json

import numpy as np
import pytest

from gazed.config.errors import InputError, Refusal
from gazed.config.load import change, load_rig
from gazed.daemon.recording.reader import Recording
from gazed.rt_loop.goals import Look
from gazed.rt_loop.tick import Part
from gazed.tools.cli.main import main
from gazed.tools.evaluation.runner import Run
from gazed.tools.replay import replay
from gazed.tools.sim.rigs import Setting, build_world
from support.packages import install_from_docs
from support.recordings import Tape

BAD_LAWS = """
class Wild(AcmeLaw):
    is_watched = False

    def control(self):
        self.situation.head[0].torque_nm[:] = 1e6

class Mad(AcmeLaw):
    def control(self):
        self.situation.head[0].torque_nm[:] = np.nan

class Raises(AcmeLaw):
    def control(self):
        if self.situation.head[0].now > 0:
            raise KeyError("gain")
"""
POINTS = {name.lower(): f"acme_gaze:{name}" for name in ("Wild", "Mad", "Raises", "Missing")}
POINTS |= {"pid": "acme_gaze:Wild", "stranger": "builtins:str"}


def install(folder, monkeypatch):
    install_from_docs("docs/laws.md", folder, monkeypatch, BAD_LAWS, POINTS)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch)


def tracking(law):
    rig = load_rig("pantilt", [f"gaze.law={law}", "mechanism.rest_rad=[0,0]", "loop.rate_hz=500"])
    run = Run(rig, build_world(rig, Setting()))
    assert run.start_tracking()
    return run


def causes(run):
    return [fault["cause"] for fault in run.faults()]


def test_it_is_scored(installed, capsys):
    assert main(["eval", "pantilt", "--law", "Acme", "--duration", "3", "--json"]) == 0
    score = json.loads(capsys.readouterr().out)
    assert (score["law"], score["fallback"]) == ("acme", False)
    assert 0 < score["jitter"] < 0.02


def test_it_replays_exactly_and_its_recording_opens_without_it(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        install(tmp_path, patch)
        run = tracking("acme")
        run.run_for(0.2)
        tape = Tape(run, path := tmp_path / "a.mcap")
        tape.pursue(Look((2.0, 0.3, 0.5)))
        run.run_for(0.3)
        tape.recorder.close()
        assert run.ticks["command"].any() and not run.ticks["fallback"].any()
        assert replay(path).max_abs_difference == 0
    assert Recording(path).rig.gaze.law == "acme"
    with pytest.raises(InputError, match="not installed"):
        replay(path)


def test_a_wild_law_is_limited_and_stopped(installed):
    run, efforts_nm = tracking("wild"), []
    run.run_for(0.5, lambda: efforts_nm.append(run.ticks["effort"][0, :2].copy()))
    assert np.abs(efforts_nm).max() == pytest.approx(max(run.rig.mechanism.torque_limit_nm))
    assert causes(run)[0] == "speed_limit"


def test_plain_feedback_takes_over_from_a_mad_law(installed):
    run = tracking("mad")
    run.run_for(0.3)
    assert run.ticks["fallback"][0, Part.GAZE] and not causes(run)


def test_a_law_that_raises_is_a_fault(installed):
    rig = load_rig("pantilt", ["gaze.law=raises", "mechanism.rest_rad=[0,0]"])
    run = Run(rig, build_world(rig, Setting()))
    run.start_tracking()
    run.run_for(0.1)
    assert causes(run) == ["software_error"]
    assert run.supervisor.powered


def test_no_package_replaces_a_built_in_law_or_changes_what_is_saved(installed):
    run = tracking("pid")
    run.run_for(0.2)
    assert not causes(run)
    with pytest.raises(Refusal, match="start again"):
        run.loop.pilot.configure(change(run.rig, {"gaze.law": "acme"}))
    tracking("acme").loop.pilot.adopt(run.loop.pilot.learned())


@pytest.mark.parametrize(
    ("law", "words"),
    [("acmee", "Did you mean acme"), ("missing", "could not be loaded"), ("stranger", "not a GazeLaw")],
)
def test_a_law_that_is_not_there_is_explained(installed, law, words):
    with pytest.raises(InputError, match=words):
        tracking(law)
