import contextlib
import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from gazed.drivers.camera import kinect1
from gazed.drivers.camera.frame import CameraError
from gazed.drivers.camera.kinect1 import DEPTH_STEP, registered_depth_m
from support.pictures import backdrop, paint

ONE_METRE, TWO_METRES, INVALID = 759, 922, 2047
READER = """
import json, numpy as np
from gazed.config.load import load_rig
from gazed.daemon.camera_process import open_source
from gazed.drivers.camera.features import Spotter
from gazed.drivers.camera.sighting import SIGHTING
rig = load_rig("rover", ["devices.camera.driver=kinect1"])
camera, spotter = open_source(rig), Spotter(rig)
seen = np.frombuffer(b"".join(spotter.sighting(camera.next_frame()) for _ in range(15)), SIGHTING)
camera.close()
print(json.dumps({name: seen[name].tolist() for name in SIGHTING.names}))
"""


def test_disparity_becomes_metres_where_the_colour_lens_sees_them():
    disparity = np.full((480, 640), TWO_METRES, np.uint16)
    disparity[200:280, 400:480], disparity[:100] = ONE_METRE, INVALID
    depth_m = registered_depth_m(disparity)
    assert depth_m[80, 20:140] == pytest.approx(2, abs=0.01)
    assert not depth_m[:25].any()
    near = np.flatnonzero(np.isclose(depth_m[60], 1, atol=0.01))
    assert DEPTH_STEP * near.mean() == pytest.approx(319.5 + 525 * (125 / 580 - 0.025), abs=3)


class Model1473:
    """libfreenect from 0.5.6 with a later Kinect and no audios.bin: claiming the motor fails."""

    def __init__(self, cameras=1, is_permitted=True):
        self.cameras, self.is_permitted, self.subdevices = cameras, is_permitted, 0x03

    def __getattr__(self, name):
        return lambda *_: 0

    def freenect_select_subdevices(self, context, flags):
        self.subdevices = flags

    def freenect_num_devices(self, context):
        return self.cameras

    def freenect_open_device(self, context, device, index):
        return 0 if self.cameras and self.is_permitted and self.subdevices == 0x02 else -1

    def freenect_process_events(self, context):
        return time.sleep(0.01) or 0


@pytest.mark.parametrize(
    ("library", "words"),
    [(Model1473(), "sends no frames"), (Model1473(0), "no Kinect"), (Model1473(1, False), "udev rule")],
)
def test_only_the_camera_is_claimed_and_each_failure_has_its_own_remedy(monkeypatch, library, words):
    monkeypatch.setattr(kinect1, "load_library", lambda: library)
    monkeypatch.setattr(kinect1, "WAIT_S", 0.01)
    with pytest.raises(CameraError, match=words), contextlib.closing(kinect1.Kinect1()) as camera:
        camera.next_frame()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("fakenect"), reason="needs fakenect")
def test_against_libfreenects_replay(tmp_path):
    names, columns = [], [200 + 8 * count for count in range(30)]
    for count, u in enumerate(columns):
        stamp = f"{count / 30:.6f}-{2_000_000 * count}"
        color = paint(backdrop(640, 480), u, 180, 31.5)[..., ::-1]
        (tmp_path / f"r-{stamp}.ppm").write_bytes(b"P6 640 480 255\n" + color.tobytes())
        disparity = np.full((480, 640), ONE_METRE, "<u2")
        (tmp_path / f"d-{stamp}.pgm").write_bytes(b"P5 640 480 65535\n" + disparity.tobytes())
        names += [f"r-{stamp}.ppm\n", f"d-{stamp}.pgm\n"]
    (tmp_path / "INDEX.txt").write_text("".join(names))
    command = ["fakenect", tmp_path, sys.executable, "-c", READER]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])
    u, v = (525 * np.array(seen["ray"]) + (319.5, 239.5)).T
    assert np.abs(u[:, None] - columns).min(axis=1).max() < 0.3
    assert len(set(u.round())) > 3
    assert v == pytest.approx(180, abs=0.3)
    assert seen["depth_m"] == pytest.approx([1.0] * 15, abs=0.005)
    assert np.array(seen["normal"])[:, 2] == pytest.approx(-1, abs=1e-3)
