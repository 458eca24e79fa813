import json

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.daemon.claims import Claims
from gazed.daemon.places import rig_directory, state_directory
from gazed.daemon.recording.recorder import Recorder
from gazed.daemon.weights import load_weights
from gazed.rt_loop.goals import Drive
from gazed.tools.cli.main import main
from gazed.tools.evaluation import gaze, rover
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
from support.rover import rover_run

pytestmark = pytest.mark.slow
SEED = 1000


def wam_run(law):
    rig = gaze.stage(load_rig("wam", [f"gaze.law={law}", "loop.inject_delay_ms=20"]), SEED)
    return Run(rig, build_world(rig, Setting("rough", SEED)))


def record(run, path, work):
    ticks, step = [], run.loop.step
    checkpoint = run.loop.pilot.checkpoint()
    run.loop.step = lambda: step(publish=lambda: ticks.append(run.ticks.tobytes()))
    with run:
        work()
    recorder = Recorder(run.rig, path.parent, path)
    recorder.add_checkpoint(checkpoint)
    recorder.add_ticks(b"".join(ticks))
    recorder.close()
    return path


@pytest.fixture(scope="module")
def under_pid(tmp_path_factory):
    run = wam_run("pid")
    path = tmp_path_factory.mktemp("fit") / "pid.mcap"
    return record(run, path, lambda: run.start_tracking() and run.run_for(20.0))


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(path, *options):
        capsys.readouterr()
        code = main(["fit", str(path), "--json", *options])
        out, err = capsys.readouterr()
        return code, json.loads(out or "null"), err

    return run


def directory_of(rig):
    return rig_directory(state_directory(), rig.name, rig.simulated)


def first_seconds_error_rad(with_weights):
    with wam_run("predictive") as run:
        if with_weights:
            assert load_weights(run.loop.pilot, directory_of(run.rig)).startswith("Loaded")
        assert run.start_tracking()
        return np.sqrt(np.mean(gaze.track(run, 4.0)[1000:] ** 2))


def test_a_run_under_pid_teaches_the_default_law(fit, under_pid):
    code, result, _ = fit(under_pid, "--hidden", "0,6")
    assert code == 0 and result["method"] == "online"
    assert len(result["fits"]) == 5 and all(each["r2"] > 0.9 for each in result["fits"])
    assert first_seconds_error_rad(with_weights=True) < first_seconds_error_rad(with_weights=False)


def test_earlier_weights_are_kept_and_a_running_daemons_are_left_alone(fit, under_pid):
    directory = directory_of(wam_run("pid").rig)
    assert fit(under_pid, "--dry-run", "--method", "ekf")[1]["weights"] is None and not directory.exists()
    fit(under_pid, "--method", "ekf")
    (saved,) = (directory / "weights").iterdir()
    first = saved.read_bytes()
    with Claims() as claims:
        claims.take_directory(directory)
        code, result, message = fit(under_pid, "--method", "ekf", "--holdout", "0")
    assert code == 1 and "No weights were written" in message and result["r2"] > 0.9
    assert saved.read_bytes() == first
    fit(under_pid, "--method", "ekf", "--holdout", "0")
    assert saved.read_bytes() != first
    assert saved.with_name(f"{saved.name}.before-fit-1").read_bytes() == first


def test_a_rover_under_pi_teaches_the_wheel_model(fit, tmp_path):
    run = rover.stage(load_rig("rover", ["drive.law=pi"]), "nominal", SEED)
    code, result, _ = fit(record(run, tmp_path / "pi.mcap", lambda: rover.score_wheels(run, SEED)))
    assert code == 0 and result["targets"] == "wheels" and 0.99 < result["r2"] < 1
    assert first_second_error_rad_s(True) < first_second_error_rad_s(False) / 2


def first_second_error_rad_s(with_weights):
    with rover_run(seed=SEED) as run:
        if with_weights:
            assert load_weights(run.loop.pilot, directory_of(run.rig)).startswith("Loaded")
        assert run.arm()
        run.loop.pursue(Drive(0.6, 0.5, 2.0))
        errors = []
        run.run_for(1.0, lambda: errors.append(run.world.plant.wheel_rad_s - run.ticks["reference"][0, :2]))
        return np.sqrt(np.mean(np.square(errors)))


def test_a_recording_without_motion_is_refused(fit, tmp_path):
    run = wam_run("pid")
    code, _, message = fit(record(run, tmp_path / "idle.mcap", lambda: run.run_for(0.5)))
    assert code == 2 and "no motion" in message
