import errno
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.config.load import load_rig
from gazed.daemon.recording import recorder as recorder_module
from gazed.daemon.recording.layout import Checkpoint, Faulted, Gap
from gazed.daemon.recording.recorder import Recorder
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.goals import Look
from gazed.rt_loop.safety.causes import Fault
from support.recordings import contents, made_up_ticks, state_after, wait_for

RIG = load_rig("wam")


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    for name in ("SYNC_EVERY_S", "WRITE_EVERY_S", "RETRY_AFTER_S"):
        monkeypatch.setattr(recorder_module, name, 0.001)


def started(directory, *settings, file=None):
    recorder = Recorder(load_rig("wam", settings), directory, file)
    recorder.add_checkpoint(state_after(0))
    wait_for(lambda: not recorder.wants_checkpoint)
    return recorder


def feed(recorder, first, count):
    recorder.add_ticks(made_up_ticks(first, count).tobytes())


def last_on_disk(recorder):
    try:
        return max(contents(Path(recorder.status()["file"] or ""))[0]["index"], default=0)
    except InputError:
        return 0


def test_ticks_reach_the_disk_without_a_close(tmp_path):
    recorder = started(tmp_path)
    feed(recorder, 1, 10)
    wait_for(lambda: last_on_disk(recorder) == 10)
    assert recorder.status()["state"] == "recording"
    recorder.close()


def test_lost_ticks_are_a_gap_and_missed_ones_are_not(tmp_path):
    recorder, ticks = started(tmp_path, file=tmp_path / "a.mcap"), made_up_ticks(1, 30)
    ticks["index"][10:] += 4
    ticks["missed_ticks"][10:] = 4
    recorder.add_ticks(np.delete(ticks, [20, 21, 22]).tobytes())
    wait_for(lambda: recorder.wants_checkpoint)
    recorder.add_checkpoint({"tick": ticks[-1:]})
    recorder.close()
    kept, (_, gap, checkpoint) = contents(tmp_path / "a.mcap")
    assert (len(kept), gap, type(checkpoint)) == (27, Gap(3), Checkpoint)
    assert recorder.status()["dropped_ticks"] == 3


def test_rotation_loses_nothing_and_deletes_only_its_own_oldest(tmp_path):
    directory = tmp_path / "recordings"
    directory.mkdir()
    others = ["keep.mcap", "wam-000001-20250101T000000Z-crash.mcap", "wam2-000001-20250101T000000Z.mcap"]
    for name in others:
        (directory / name).write_bytes(bytes(1_000_000))
    recorder = started(tmp_path, "recording.quota_mb=1")
    for first in range(1, 6001, 200):
        feed(recorder, first, 200)
        wait_for(lambda: last_on_disk(recorder) == first + 199)  # noqa: B023
        if recorder.wants_checkpoint:
            recorder.add_checkpoint(state_after(first + 199))
    recorder.close()
    own = sorted(path for path in directory.iterdir() if path.name not in others)
    assert all((directory / name).exists() for name in others)
    assert len(own) > 1 and "-000001-" not in own[0].name
    assert sum(path.stat().st_size for path in own) <= 1e6
    indices = []
    for ticks, (checkpoint,) in map(contents, own):
        assert not len(ticks) or checkpoint.arrays == state_after(int(ticks["index"][0]) - 1)
        indices += ticks["index"].tolist()
    assert indices == list(range(indices[0], 6001))


def test_a_stalled_disk_blocks_nobody_and_costs_a_marked_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "MAX_QUEUED_BYTES", 100_000)
    recorder, stalled, freed = (
        started(tmp_path, file=tmp_path / "a.mcap"),
        threading.Event(),
        threading.Event(),
    )
    monkeypatch.setattr(os, "fdatasync", lambda _: (stalled.set(), freed.wait()))
    wait_for(stalled.is_set)
    for first in range(1, 1001):
        feed(recorder, first, 1)
    recorder.add_fault(Fault(Cause.ESTOP, "", 0.0).describe())
    freed.set()
    wait_for(lambda: last_on_disk(recorder))
    feed(recorder, 1001, 10)
    recorder.close()
    ticks, (_, fault, gap) = contents(tmp_path / "a.mcap")
    assert len(ticks) < 200 and len(ticks) + gap.lost_ticks == 1010
    assert isinstance(fault, Faulted)


def test_a_lost_goal_is_a_gap(tmp_path, monkeypatch):
    recorder = started(tmp_path, file=tmp_path / "a.mcap")
    with monkeypatch.context() as full_queue:
        full_queue.setattr("gazed.daemon.recording.recorder.MAX_QUEUED_BYTES", 0)
        recorder.add_goal(Look((2.0, 0.0, 0.0)))
    recorder.add_goal(Look((1.0, 0.0, 0.0)))
    wait_for(lambda: recorder.wants_checkpoint)
    recorder.close()
    assert contents(tmp_path / "a.mcap")[1][1:] == [Gap(0), Look((1.0, 0.0, 0.0))]


def _no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    "fill",
    [(os, "fdatasync", _no_space), (shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(1, 1, 0))],
    ids=["writes fail", "the reserve is reached"],
)
def test_a_full_disk_stops_recording_until_there_is_room(tmp_path, fill):
    recorder = started(tmp_path)
    feed(recorder, 1, 10)
    wait_for(lambda: last_on_disk(recorder) == 10)
    with pytest.MonkeyPatch.context() as full:
        full.setattr(*fill)
        wait_for(lambda: recorder.status()["state"] == "stopped")
        feed(recorder, 11, 10)
        wait_for(lambda: recorder.status()["dropped_ticks"] == 10)
        assert "Recording stopped" in recorder.status()["note"]
    wait_for(lambda: recorder.wants_checkpoint)
    recorder.add_checkpoint(state_after(20))
    feed(recorder, 21, 10)
    recorder.close()
    firsts = [contents(path)[0]["index"][0] for path in sorted((tmp_path / "recordings").iterdir())]
    assert (firsts, recorder.status()["state"]) == ([1, 21], "recording")


def test_a_named_file_is_never_overwritten(tmp_path):
    (tmp_path / "a.mcap").write_text("precious")
    with pytest.raises(InputError, match="exists"):
        Recorder(RIG, tmp_path, tmp_path / "a.mcap")
    with pytest.raises(InputError, match="No such file"):
        Recorder(RIG, tmp_path, tmp_path / "absent/a.mcap")
    assert (tmp_path / "a.mcap").read_text() == "precious"


def test_a_failed_start_leaves_no_file_in_the_way(tmp_path):
    Recorder(RIG, tmp_path, tmp_path / "a.mcap").close()
    assert not list(tmp_path.iterdir())


def test_a_named_file_is_outside_the_quota(tmp_path):
    recorder = started(tmp_path, "recording.quota_mb=1", "recording.enabled=false", file=tmp_path / "a.mcap")
    feed(recorder, 1, 5000)
    recorder.close()
    assert (tmp_path / "a.mcap").stat().st_size > 1e6


def test_switched_off_it_writes_nothing(tmp_path):
    recorder = started(tmp_path, "recording.enabled=false")
    feed(recorder, 1, 10)
    recorder.close()
    assert recorder.status()["state"] == "off" and not list(tmp_path.iterdir())
