"""Recordings of a real daemon, with its missed ticks, its pipes and its rotation."""

import json
import subprocess
from pathlib import Path

import pytest

from gazed.daemon.recording.layout import Faulted, Settings
from gazed.rt_loop.goals import Drive, Look
from gazed.tools.replay import replay
from support.daemon import GAZED, Station, eventually, with_station
from support.recordings import contents

pytestmark = pytest.mark.slow
SHORT_WAY = ["--set=mechanism.path_rad=[]", "--set=mechanism.ready_rad=[0,-1.7,0,2.7,0,0,0]"]


def work(station, rig):
    client = station.client
    station.until(lambda status: status["state"] == "armed" and (rig == "rover" or "tracking" in str(status)))
    laws = ("gaze.law=fel", "gaze.law=predictive") if rig == "wam" else ("drive.law=pi", "drive.law=rhonn")
    for law in laws:
        status = client.look(1.5, 0.1, 1.0) if rig == "wam" else client.drive(0.2, 0.1, 1.0)
        station.until(lambda now: now["ticks"] > status["ticks"] + 100)  # noqa: B023
        client.set(law)
    status = client.estop()
    eventually(lambda: client.status()["ticks"] > status["ticks"] + 100)


def finish_file(station):
    file = station.client.status()["recording"]["file"]
    eventually(lambda: station.client.status()["recording"]["file"] != file)
    return Path(file)


@with_station
def test_a_named_recording_of_the_rover_replays_exactly(station):
    file = station.folder / "a.mcap"
    station.run(station.rig("rover"), "--sim", "--arm", "--record", file)
    work(station, "rover")
    station.client.reset()
    station.gazed("stop")
    result = json.loads(station.gazed("replay", file, "--json").stdout)
    assert result["max_abs_difference"] == 0 and result["ticks"] > 300 and not result["cut"]
    assert {Drive, Settings, Faulted} <= set(map(type, contents(file)[1]))


@with_station
def test_each_rotated_file_of_a_wam_replays_alone(station):
    station.run(station.rig("wam"), "--sim", "--arm", "--set=recording.file_mb=0.2", *SHORT_WAY)
    work(station, "wam")
    # However fast the work went, it then spans at least two whole files.
    finish_file(station)
    last = finish_file(station)
    station.client.estop(cut=True)
    station.gazed("stop")
    files = [file for file in sorted(last.parent.iterdir()) if file <= last]
    assert len(files) > 1 and {replay(file).max_abs_difference for file in files} == {0}
    assert {Look, Settings, Faulted} <= {type(event) for file in files for event in contents(file)[1]}


@pytest.mark.parametrize("limit_kib", [0, 2, 16])
def test_a_limit_on_file_size_at_the_start_is_named(tmp_path, limit_kib):
    with Station(tmp_path) as station:
        limited = ["sh", "-c", f'ulimit -f {2 * limit_kib} && exec "$@"', "sh", *GAZED]
        words = "run", station.rig("rover"), "--sim", "--duration", 1
        said = station.spawn(*words, program=limited, stderr=subprocess.PIPE).communicate()[1].decode()
    assert "ulimit -f" in said and "Traceback" not in said
