"""The law that docs/rover.md shows, installed as another package."""

import numpy as np
import pytest

from gazed.config.errors import InputError, Refusal
from gazed.config.load import change, load_rig
from gazed.daemon.recording.reader import Recording
from gazed.rt_loop.goals import Drive
from gazed.tools.evaluation.rover import evaluate_rover
from gazed.tools.replay import replay
from gazed.tools.sim.rigs import Setting
from support.packages import install_from_docs
from support.recordings import Tape
from support.rover import causes, cruising, rover_run

WILD = """
class WildLaw(AcmeLaw):
    def step(self):
        self.situation[0].command_v[:] = 1e6
"""


def install(folder, monkeypatch):
    laws = {"wild": "acme_law:WildLaw", "broken": "acme_law:Missing", "pi": "acme_law:WildLaw"}
    install_from_docs("docs/rover.md", folder, monkeypatch, WILD, laws)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch)


@pytest.mark.slow
def test_it_is_scored(installed):
    score = evaluate_rover(load_rig("rover", ["drive.law=Acme"]), Setting("nominal", 0))
    assert 0 < score["rms_error"] < 0.2
    assert not score["faults"]


def test_it_replays_exactly_and_its_recording_opens_without_it(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        install(tmp_path, patch)
        run = cruising({"drive.law": "acme"}, for_s=0.2)
        tape = Tape(run, path := tmp_path / "a.mcap")
        tape.pursue(Drive(0.2, 0.5, 1.0))
        run.run_for(0.5)
        tape.recorder.close()
        assert run.ticks["command"].any()
        assert replay(path).max_abs_difference == 0
    assert Recording(path).rig.drive.law == "acme"
    with pytest.raises(InputError, match="not installed"):
        replay(path)


def test_a_wild_law_is_limited_and_stopped(installed):
    run, efforts = cruising({"drive.law": "wild", "chassis.speed_limit_rad_s": 12.0}, for_s=0.0), []
    run.run_for(1.5, lambda: efforts.append(run.ticks["effort"][0, 0]))
    assert 20 < max(efforts) <= 24
    assert causes(run) == ["speed_limit"]
    assert np.abs(run.world.plant.wheel_rad_s).max() < 0.2


def test_no_package_replaces_or_breaks_a_built_in_law(installed):
    run = cruising({"drive.law": "pi"})
    assert run.world.plant.wheel_rad_s == pytest.approx(0.5 / 0.075, abs=0.2)
    with pytest.raises(Refusal, match="start again"):
        run.loop.pilot.configure(change(run.rig, {"drive.law": "acme"}))


@pytest.mark.parametrize(
    ("law", "words"), [("acmee", "Did you mean acme"), ("broken", "could not be loaded")]
)
def test_a_law_that_is_not_there_is_explained(installed, law, words):
    with pytest.raises(InputError, match=words):
        rover_run({"drive.law": law})
