"""Files as version 1 of each format wrote them. Never write these again: add new ones beside them."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gazed.daemon.recording.layout import Faulted, Gap
from gazed.daemon.weights import load_weights, weights_path
from gazed.rt_loop.goals import Drive
from gazed.tools.report.digest import digest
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
    shutil.copy(WEIGHTS, weights_path(rig, tmp_path))
    prior = {"drive/wheels": np.zeros(3)}
    load_weights(SimpleNamespace(rig=rig, learned=prior.copy, adopt=adopted.update), tmp_path)
    assert adopted["drive/wheels"].tolist() == [0, 1, 2]
