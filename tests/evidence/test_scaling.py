"""What each command costs on an input and on one ten times as large."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from gazed.config.load import load_rig, read_rig_text
from gazed.tools.evaluation import gaze
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
from support.arms import two_link_arm
from support.daemon import GAZED
from support.debian_image import REPOSITORY
from support.following import write_video
from support.pictures import backdrop, paint
from support.recordings import Tape

pytestmark = [pytest.mark.evidence, pytest.mark.alone, pytest.mark.timeout(3600)]
# A child's peak memory starts from its parent's, so a small parent stands between.
METER = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([code, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3])
"""


def recording(folder, seconds):
    path, rig = folder / f"{seconds}.mcap", gaze.stage(load_rig("pantilt"), 0)
    if not path.exists():
        with Run(rig, build_world(rig, Setting())) as run:
            assert run.start_tracking()
            tape = Tape(run, path)
            run.run_for(seconds)
            tape.recorder.close()
    return path


def arrays(folder, rows):
    X, Y = two_link_arm(rows)
    np.savez(folder / "arm.npz", X=X, Y=Y)
    return folder / "arm.npz"


def photo(folder, megapixels):
    side = round(1000 * megapixels**0.5)
    cv2.imwrite(str(folder / "photo.jpg"), paint(backdrop(side, side), side / 2, side / 2, side / 20))
    return folder / "photo.jpg"


def motion(folder, rows):
    time_s = np.arange(rows)[:, None] / 1000
    table = np.hstack([time_s, 0.2 * np.sin(time_s * (3, 5, 7))])
    np.savetxt(folder / "motion.csv", table, "%.4f", ",", header="time,wx,wy,wz", comments="")
    return folder / "motion.csv"


def rig_file(folder, kilobytes):
    (folder / "rig.toml").write_text(read_rig_text("pantilt") + "# comment\n" * (100 * kilobytes))
    return folder / "rig.toml"


def urdf(folder, links):
    """The guide's head, with this many brackets fixed to its base."""
    extra = "".join(
        f'<link name="l{k}"/><joint name="j{k}" type="fixed">'
        f'<parent link="base_link"/><child link="l{k}"/></joint>'
        for k in range(links)
    )
    text = (REPOSITORY / "docs/turret.urdf").read_text()
    (folder / "head.urdf").write_text(text.replace("</robot>", f"{extra}</robot>"))
    (folder / "new.toml").unlink(missing_ok=True)
    return folder / "head.urdf"


def video(folder, frames):
    scene = paint(backdrop(640, 480), 320, 240, 30)
    write_video(folder / "clip.avi", [np.roll(scene, round(40 * np.sin(k / 20)), 1) for k in range(frames)])
    return folder / "clip.avi"


def exported(folder, seconds):
    for name in ("out.mcap", "out.csv"):
        (folder / name).unlink(missing_ok=True)
    return recording(folder, seconds)


def old_recordings(folder, count):
    directory = folder / "state/simulated/rover/recordings"
    directory.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (directory / f"rover-{number:06d}-20200101T000000Z.mcap").touch()
    return "rover"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scaling")


@pytest.mark.parametrize(
    ("command", "make", "size", "unit"),
    [
        ("fit {}", arrays, 20_000, "rows"),
        ("fit {} --dry-run", recording, 20, "s"),
        ("report {}", recording, 20, "s"),
        ("replay {}", recording, 20, "s"),
        ("export {} out.mcap", exported, 20, "s"),
        ("export {} out.csv", exported, 20, "s"),
        ("tune pantilt {}", recording, 20, "s"),
        ("detect {}", photo, 5, "megapixels"),
        ("detect {} --box 290 210 60 60", video, 90, "frames"),
        ("init pantilt new.toml --camera-link camera_link --urdf {}", urdf, 150, "links"),
        ("eval wam --scenario rough --duration {}", lambda _, seconds: seconds, 9, "s"),
        ("eval pantilt-serial --motion {}", motion, 90_000, "rows"),
        ("service install {} --dry-run", rig_file, 24, "kB"),
        ("run rover --sim --duration {}", lambda _, seconds: seconds, 4, "s"),
        ("run {} --sim --duration 4", old_recordings, 1000, "old recordings"),
    ],
)
def test_ten_times_the_input(folder, command, make, size, unit):
    places = {"GAZED_SOCKET": str(folder / "gazed.sock"), "GAZED_STATE_DIR": str(folder / "state")}
    costs = []
    for amount in (size, 10 * size):
        words = [word.format(make(folder, amount)) if word == "{}" else word for word in command.split()]
        metered = [sys.executable, "-c", METER, *GAZED, *words]
        code, *cost = json.loads(subprocess.check_output(metered, cwd=folder, env=os.environ | places))
        assert code == 0
        costs.append(cost)
    (small_s, small_mb), (large_s, large_mb) = costs
    print(
        f"\n{command}, {size} {unit}: {small_s:.1f} to {large_s:.1f} s CPU ({large_s / small_s:.1f} times), "
        f"{small_mb:.0f} to {large_mb:.0f} MB ({large_mb / small_mb:.1f} times)"
    )
