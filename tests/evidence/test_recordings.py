"""What recording costs, and what saved weights are worth."""

import json
import os
import subprocess
import time

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.daemon.recording.layout import Checkpoint, Faulted
from gazed.daemon.recording.writer import RecordingWriter
from gazed.daemon.weights import WeightSaver, load_weights
from gazed.rt_loop.goals import Look
from gazed.rt_loop.tick import TICK, Part, Phase
from gazed.tools.evaluation import gaze, rover
from gazed.tools.evaluation.measures import rms
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
from support.daemon import GAZED
from support.recordings import Tape, contents, state_after

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(1800)]
HOUR_S, FIRST_S = 3600, 5


def test_report_and_export_of_an_hour(tmp_path):
    """Ten seconds of a pan-tilt at 1 kHz, repeated, with 20 goals a second and a fault every five minutes."""
    rig = gaze.stage(load_rig("pantilt"), 0)
    with Run(rig, build_world(rig, Setting())) as run:
        assert run.start_tracking()
        tape = Tape(run, tmp_path / "short.mcap")
        run.run_for(10)
        tape.recorder.close()
    ticks, began_s = contents(tmp_path / "short.mcap")[0], time.process_time()
    with (tmp_path / "hour.mcap").open("wb") as file:
        writer = RecordingWriter(file, rig)
        writer.write(Checkpoint(rig, state_after(0)))
        for lap in range(HOUR_S // 10):
            for piece in np.split(ticks, 200):
                writer.write(piece)
                writer.write(Look((2.0, 0.0, 0.5)))
            if lap % 30 == 15:
                writer.write(Faulted("estop", "", "", float(ticks["time_s"][-1])))
            ticks["index"] += len(ticks)
            for name in ("time_s", "captured_s", "imu_captured_s"):
                ticks[name] += 10
        writer.finish()
    size_gb = (tmp_path / "hour.mcap").stat().st_size / 1e9
    print(f"\nwriting: {(time.process_time() - began_s) / HOUR_S:.2%} of a core, {size_gb:.2f} GB an hour")
    assert _measured("report", tmp_path / "hour.mcap")["ticks"] == 1000 * HOUR_S
    topics = _measured("export", tmp_path / "hour.mcap", tmp_path / "topics.mcap")["topics"]
    poses = _measured("export", tmp_path / "hour.mcap", tmp_path / "poses.csv")["poses"]
    assert topics["/tf"] == poses == pytest.approx(200 * HOUR_S, rel=0.01)
    print(topics)
    for path in [*tmp_path.glob("*.mcap"), tmp_path / "poses.csv"]:
        print(f"{path.name}: {path.stat().st_size / 1e6:.0f} MB")
        path.unlink()


def _measured(*words):
    began_s = time.monotonic()
    with subprocess.Popen([*GAZED, *words, "--json"], stdout=subprocess.PIPE) as child:
        result, usage = json.load(child.stdout), os.wait4(child.pid, 0)[2]
    print(
        f"{words[0]} {words[-1].name}: {time.monotonic() - began_s:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of processor time, {usage.ru_maxrss / 1e3:.0f} MB"
    )
    assert usage.ru_maxrss < 500e3
    return result


def _session(run, directory, work):
    """Loads weights, works and saves, as a daemon would. Returns the work's result and its ticks."""
    note, saver = load_weights(run.loop.pilot, directory), WeightSaver(run.rig, directory)
    assert "set aside" not in note
    records, step = [], run.loop.step
    run.loop.step = lambda: step(publish=lambda: records.append(run.ticks.tobytes()))
    with run:
        result = work()
        assert not run.faults()
    saver.observe(b"".join(records))
    saver.save(run.loop.pilot.learned())
    saver.close()
    return result, np.frombuffer(b"".join(records), TICK)


def _gaze_errors(rig, seed, directory, duration_s):
    """The true error, and the recorded one, which is measured from the reference that slews to the target."""
    run = Run(rig, build_world(rig, Setting(seed=seed)))
    true, ticks = _session(run, directory, lambda: run.start_tracking() and gaze.track(run, duration_s))
    return true, ticks["error"][-len(true) :, Part.GAZE]


def _ratios(first, again, window):
    settled = rms(first[-len(first) // 3 :])
    return rms(first[window]) / settled, rms(again[window]) / settled


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("delay_ms", [0, 100])
@pytest.mark.parametrize("name", ["wam", "pantilt", "pantilt-serial"])
def test_gaze_after_a_restart(tmp_path, name, delay_ms, seed):
    rig = gaze.stage(load_rig(name, [f"loop.inject_delay_ms={delay_ms}"]), seed)
    (true, recorded), (true_again, recorded_again) = (_gaze_errors(rig, seed, tmp_path, s) for s in (90, 8))
    # Tracking begins from the ready pose, which does not face the target.
    arrived = int(np.argmax(true_again <= rms(true[-len(true) // 3 :])))
    count = round(FIRST_S * rig.loop.rate_hz)
    cold, warm = _ratios(true, true_again, slice(arrived, arrived + count))
    seen_cold, seen_warm = _ratios(recorded, recorded_again, slice(count))
    print(
        f"\n{name}, {delay_ms} ms, seed {seed}: first 5 s over settled, cold then warm. True error, "
        f"after a slew of {arrived / rig.loop.rate_hz:.2f} s: {cold:.2f}, {warm:.2f}. "
        f"Recorded error, slew included: {seen_cold:.2f}, {seen_warm:.2f}"
    )
    assert warm <= 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scenario", ["nominal", "family"])
def test_wheels_after_a_restart(tmp_path, scenario, seed):
    def errors():
        run = rover.stage(load_rig("rover"), scenario, seed)
        _, ticks = _session(run, tmp_path, lambda: run.arm() and rover.score_wheels(run, seed))
        return ticks["error"][ticks["phase"][:, Part.DRIVE] == Phase.DRIVING, Part.DRIVE]

    cold, warm = _ratios(errors(), errors(), slice(round(FIRST_S * load_rig("rover").loop.rate_hz)))
    print(f"\nrover, {scenario}, seed {seed}: first 5 s over settled, cold {cold:.2f}, warm {warm:.2f}")
    assert warm <= 2
