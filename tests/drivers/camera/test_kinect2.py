import contextlib
import os
import sys

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.drivers.camera import kinect2
from gazed.drivers.camera.features import Spotter
from gazed.drivers.camera.frame import CameraError
from gazed.drivers.camera.sighting import SIGHTING
from support.kinect2 import plug_in


@pytest.fixture
def mode(monkeypatch, tmp_path):
    return plug_in(monkeypatch, tmp_path)


@pytest.mark.parametrize("pixel_format", ["bgrx", "rgbx"])
def test_the_mirror_is_undone_and_nothing_leaks(mode, pixel_format):
    mode.write_text(pixel_format)
    with contextlib.closing(kinect2.Kinect2()) as camera:
        earlier, frame = camera.next_frame(), camera.next_frame()
    sighting = np.frombuffer(Spotter(load_rig("rover")).sighting(frame), SIGHTING)[0]
    assert 1081.37 * sighting["ray"] + (959.5, 539.5) == pytest.approx((1260, 400), abs=0.3)
    assert sighting["depth_m"] == pytest.approx(1.5)
    assert set(np.unique(frame.depth_m)) == {0, 1.5}
    assert not frame.depth_m[:, : 640 // frame.depth_step].any()
    assert frame.arrived_s > earlier.arrived_s
    assert not sys.modules["freenect2._freenect2"].undisposed


def test_it_needs_no_display_and_keeps_the_owners_choice_of_decoder(mode, monkeypatch):
    kinect2.Kinect2().close()
    monkeypatch.setenv("LIBFREENECT2_PIPELINE", "cuda")
    kinect2.Kinect2().close()
    assert os.environ["LIBFREENECT2_PIPELINE"] == "cuda"


def test_slow_depth_is_paired_with_the_colour_of_its_own_moment(mode, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":0")
    mode.write_text("slow")
    with contextlib.closing(kinect2.Kinect2()) as camera:
        camera.next_frame(), camera.next_frame()
    assert [color - depth for color, depth in sys.modules["freenect2"].registered] == [0, 0]


def test_no_camera_no_frames_and_no_binding_each_name_a_remedy(mode, monkeypatch):
    mode.write_text("absent")
    with pytest.raises(CameraError, match="USB 3"):
        kinect2.Kinect2()
    mode.write_text("silent")
    monkeypatch.setattr(kinect2, "WAIT_S", 0.05)
    with contextlib.closing(kinect2.Kinect2()) as camera, pytest.raises(CameraError, match="Unplug"):
        camera.next_frame()
    monkeypatch.setitem(sys.modules, "freenect2", None)
    with pytest.raises(CameraError, match=r"pip install.*PKG_CONFIG_PATH.*ldconfig"):
        kinect2.Kinect2()
