"""Puts the fake `freenect2` on the path of this process and of its children."""

import sys
from pathlib import Path

FAKE = str(Path(__file__).parent / "fake_kinect2")


def plug_in(monkeypatch, tmp_path):
    """Returns the file whose text sets the fake's behaviour."""
    mode = tmp_path / "kinect-mode"
    mode.write_text("")
    monkeypatch.setenv("FAKE_KINECT", str(mode))
    monkeypatch.setenv("PYTHONPATH", FAKE, prepend=":")
    monkeypatch.delenv("DISPLAY", raising=False)
    # Set first, so that what the driver sets is undone afterwards.
    monkeypatch.setenv("LIBFREENECT2_PIPELINE", "")
    monkeypatch.delenv("LIBFREENECT2_PIPELINE")
    monkeypatch.syspath_prepend(FAKE)
    for name in ("freenect2", "freenect2._freenect2"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    return mode
