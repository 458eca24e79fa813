"""Files as version 1 of each format wrote them. Never write these again: add new ones beside them."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.daemon.recording.layout import Faulted, Gap
from gazed.daemon.weights import load_weights, weights_path, write_weights
from gazed.rt_loop.goals import Drive
from gazed.rt_loop.laws.gaze.model import COULOMB, own
from gazed.tools.evaluation.gaze import score_gaze, stage
from gazed.tools.evaluation.runner import Run
from gazed.tools.report.digest import digest
from gazed.tools.sim.rigs import Setting, build_world
from support.recordings import contents

RECORDING, WEIGHTS = (Path(__file__).with_name(name) for name in ("recording-1.mcap", "weights-1.npz"))


def test_a_recording_opens():
    ticks, (checkpoint, goal, settings, *rest) = contents(RECORDING)
    assert ticks["effort"][:, :2].tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]
    assert (checkpoint.rig.name, goal, settings.rig.drive.law) == ("fixture", Drive(0.5, -0.25, 1.0), "pi")
    assert rest == [Gap(3), Faulted("estop", "detail", "remedy", 100.0)]
    assert digest(RECORDING).summary()["ticks"] == 4


def test_weights_keep_their_fingerprint_and_load(tmp_path):
    rig, adopted = contents(RECORDING)[1][0].rig, {}
    (tmp_path / "weights").mkdir()
    shutil.copy(WEIGHTS, weights_path(rig, tmp_path, version=1))
    prior = {"drive/wheels": np.zeros(3)}
    load_weights(SimpleNamespace(rig=rig, learned=prior.copy, adopt=adopted.update), tmp_path)
    assert adopted["drive/wheels"].tolist() == [0, 1, 2]


def test_a_gaze_model_carries_over_as_a_first_guess_and_its_file_is_left_alone(tmp_path):
    rig, saved = load_rig("wam"), Path(__file__).with_name("gaze-weights-1.npz")
    (tmp_path / "weights").mkdir()
    path = Path(shutil.copy(saved, weights_path(rig, tmp_path, version=1)))
    staged = stage(rig, 1000)
    with Run(staged, build_world(staged, Setting("rough", 1000))) as run:
        assert load_weights(run.loop.pilot, tmp_path).startswith("Loaded")
        weights = run.loop.pilot.learned()["gaze/predictive/weights"]
        friction_nm = [weights[own(j) + COULOMB] for j in range(3)]
        assert friction_nm == pytest.approx(run.world.plant.coulomb_nm[4:], rel=0.3)
        assert score_gaze(run, 12.0)["jitter"] < 0.001
        write_weights(rig, tmp_path, run.loop.pilot.learned())
    assert path.read_bytes() == saved.read_bytes()
    assert str(weights_path(rig, tmp_path)) in load_weights(run.loop.pilot, tmp_path)
