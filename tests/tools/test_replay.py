import json

import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.config.load import load_rig
from gazed.daemon.recording.reader import Recording
from gazed.daemon.recording.writer import RecordingWriter
from gazed.rt_loop.goals import Dock, Drive, Follow, Look
from gazed.rt_loop.tick import Mode, Part, Phase
from gazed.tools.cli.main import main
from gazed.tools.evaluation.runner import Run
from gazed.tools.replay import replay
from gazed.tools.sim.rigs import Setting, build_world
from support.recordings import Tape, contents, made_up_ticks, write_recording

slow = pytest.mark.slow


def record(name, path, *settings):
    """Every law, every kind of goal, a gap in the midst of work, and a fault found after `control`."""
    rig = load_rig(name, settings)
    with Run(rig, build_world(rig, Setting(seed=1000))) as run:
        tape = Tape(run, path)
        assert run.start_tracking() if rig.mechanism else run.arm()
        laws = [{"gaze.law": law} for law in ("fel", "pid", "fel-momentum", "predictive") if rig.mechanism]
        laws += [{"drive.law": law} for law in ("pi", "rhonn", "pi-ff", "inverse-optimal") if rig.chassis]
        for step, changes in enumerate(laws):
            if rig.mechanism:
                tape.pursue(Look((2.0, 0.02 * step, 0.7)))
            if rig.chassis:
                x_m, y_m, heading_rad = run.ticks["odometry"][0].tolist()
                ahead = Follow(((0, x_m, y_m, heading_rad), (4, x_m + 0.5, y_m, heading_rad)))
                tape.pursue(Drive(0.2, 0.1, 0.5) if step % 2 else ahead)
            run.run_for(0.1)
            tape.set(changes)
            run.run_for(0.1)
        if rig.chassis:
            tape.pursue(Dock())
        run.run_for(0.2)
        tape.losing = True
        run.run_for(0.05)
        tape.losing = False
        run.run_for(20 * rig.loop.period_s)
        tape.checkpoint()
        run.run_for(0.2)
        assert not run.faults()
        next(iter(run.loop.devices.values())).write = lambda *_: 1 / 0
        run.run_for(0.05)
        assert run.faults()
        tape.recorder.close()
    return path


@pytest.fixture(scope="module")
def pantilt(tmp_path_factory):
    return record("pantilt-serial", tmp_path_factory.mktemp("replay") / "pantilt.mcap")


def assert_exact(path):
    outcome, (ticks, _) = replay(path), contents(path)
    assert (outcome.max_abs_difference, outcome.gaps, outcome.skipped_ticks) == (0, 1, 20)
    assert outcome.ticks == len(ticks) - 20 and ticks["command"][ticks["mode"].max(axis=1) == Mode.RUN].any()


def test_every_command_is_reproduced(pantilt):
    assert_exact(pantilt)


@slow
@pytest.mark.parametrize("name", ["wam", "pantilt", "rover", "scout"])
def test_on_every_rig(name, tmp_path):
    assert_exact(record(name, tmp_path / "a.mcap", "loop.inject_delay_ms=10"))


def test_a_changed_gain_shows_from_where_it_acts(pantilt):
    outcome, (ticks, _) = replay(pantilt, {"gaze.control_scale": 0.5}), contents(pantilt)
    tracking = ticks["index"][ticks["phase"][:, Part.GAZE] == Phase.TRACKING]
    assert outcome.max_abs_difference > 0 and outcome.first_difference_index >= tracking[0]


def test_a_setting_that_is_not_live_takes_effect_too(pantilt):
    assert replay(pantilt, {"mechanism.payload_kg": 3.0}).max_abs_difference > 0
    assert replay(pantilt, {"loop.priority": 10}).max_abs_difference == 0


def test_a_command_that_differs_fails_the_check(pantilt, tmp_path, capsys):
    recording = Recording(pantilt)
    with (tmp_path / "edited.mcap").open("wb") as file:
        writer = RecordingWriter(file, recording.rig)
        for item in recording:
            if isinstance(item, np.ndarray):
                item = item.copy()
                item["command"][item["index"] == 50, 0] += 0.25
            writer.write(item)
        writer.finish()
    assert main(["replay", str(tmp_path / "edited.mcap"), "--json"]) == 1
    result = json.loads(capsys.readouterr().out)
    assert (result["max_abs_difference"], result["first_difference_index"]) == (pytest.approx(0.25), 50)


def test_a_misspelt_setting_and_another_controller_are_refused(pantilt, tmp_path):
    with pytest.raises(InputError, match="kp_scale"):
        replay(pantilt, {"gaze.kp_scal": 2.0})
    with pytest.raises(InputError, match="made by other controllers"):
        replay(write_recording(tmp_path / "a.mcap", load_rig("pantilt-serial"), [made_up_ticks(1, 5)]))
