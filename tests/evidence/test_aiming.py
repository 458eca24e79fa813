"""The figures of docs/aiming.md, by the true line of sight.

GAZED_URDFS may name a folder of pan-tilts, each as `NAME.LINK.urdf`. The camera's link ends in LINK.
"""

import math
import os
import re
from pathlib import Path

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.rt_loop.goals import Look
from gazed.rt_loop.tick import Aim
from gazed.tools.cli.main import main
from gazed.tools.evaluation.gaze import evaluate_gaze
from gazed.tools.evaluation.measures import rms
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.pantilt.world import PantiltWorld
from gazed.tools.sim.rigs import Setting
from support.head import Turning

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(0)]
URDFS = sorted(Path(os.environ["GAZED_URDFS"]).glob("*.*.urdf")) if "GAZED_URDFS" in os.environ else []


@pytest.mark.parametrize("delay_ms", [0, 50, 100])
def test_from_true_settling_to_settled(delay_ms):
    """A head has truly settled when its camera is last over 5 mrad from where it ends."""
    late_ms, strayed_mrad = [], []
    for name in ("pantilt", "pantilt-speed"):
        rig, random = load_rig(name, [f"loop.inject_delay_ms={delay_ms}"]), np.random.default_rng(0)
        with Run(rig, PantiltWorld(rig, "real", 0, Turning(0.0))) as run:
            assert run.start_tracking()
            run.run_for(6)
            for _ in range(7):
                run.loop.pursue(Look((3.0, random.uniform(-1.5, 1.5), random.uniform(0, 1.5))))
                off_rad, aim = approach(run, 3.0)
                assert Aim.SETTLED in aim
                said = np.argmax(aim == Aim.SETTLED)
                if (ticks := said - np.flatnonzero(off_rad > 0.005)[-1]) > 0:
                    late_ms.append(round(1e3 * ticks * rig.loop.period_s))
                else:
                    strayed_mrad.append(round(1e3 * off_rad[said:].max()))
    print(f"{delay_ms} ms: said {sorted(late_ms)} ms late; strayed again by {sorted(strayed_mrad)} mrad")
    assert delay_ms or not strayed_mrad


def approach(run, seconds):
    """Each tick's angle from the line of sight at the end, and its aim."""
    rows = []
    run.run_for(seconds, lambda: rows.append((*run.world.plant.camera_pose()[1][:, 2], run.ticks["aim"][0])))
    sight, aim = np.array(rows)[:, :3], np.array(rows)[:, 3]
    return np.linalg.norm(sight - sight[-1], axis=1), aim


@pytest.mark.parametrize("seed", range(3))
def test_the_slant_of_a_gimbals_horizon(seed):
    rig, slant_rad = load_rig("gimbal"), []
    with Run(rig, PantiltWorld(rig, "real", seed)) as run:
        assert run.start_tracking()
        run.run_for(11)
        run.run_for(3, lambda: slant_rad.append(math.asin(run.world.plant.camera_pose()[1][2, 0])))
    print(f"slant {1e3 * rms(slant_rad):.1f} mrad RMS, of which {1e3 * np.std(slant_rad):.1f} varies")
    assert np.std(slant_rad) < 0.005


@pytest.mark.parametrize("preset", ["pantilt", "pantilt-serial", "pantilt-speed"])
@pytest.mark.parametrize("urdf", URDFS, ids=lambda path: path.name)
def test_a_makers_urdf_unedited(tmp_path, capsys, urdf, preset):
    (link,) = re.findall(rf'<link name="([^"]*{urdf.suffixes[-2][1:]})"', urdf.read_text())
    assert (
        main(["init", preset, str(tmp_path / "head.toml"), "--urdf", str(urdf), "--camera-link", link]) == 0
    )
    capsys.readouterr()
    runs = [evaluate_gaze(load_rig(tmp_path / "head.toml"), Setting("real", seed), 15.0) for seed in range(4)]
    error_mrad, effort_nm = np.transpose([(1e3 * run["rms_error"], run["rms_effort"]) for run in runs])
    print(f"{urdf.name} on {preset}: {error_mrad.round(1)} mrad with {effort_nm.round(2)} N m")
    assert not any(run["faults"] or run["fallback"] for run in runs)
