import contextlib
import http.server
import threading
import time

import cv2
import numpy as np
import pytest

from gazed.config.errors import InputError, Refusal
from gazed.config.lens import Lens
from gazed.config.load import load_rig
from gazed.drivers.camera.frame import CameraError, Frame
from gazed.drivers.vision.capture import NO_DEPTH, OpencvCamera
from gazed.drivers.vision.watcher import Watcher
from gazed.rt_loop.goals import Track
from support.following import moving_square, write_video


@contextlib.contextmanager
def network_camera(pictures):
    """Serves motion JPEG on loopback, and hangs up after the last picture."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            self.end_headers()
            with contextlib.suppress(OSError):
                for picture in pictures:
                    jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                    head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")
                    time.sleep(0.02)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://user:hunter2@127.0.0.1:{server.server_port}/video?key=hunter2"


def frames_until_error(source):
    frames = []
    with pytest.raises(CameraError) as error, contextlib.closing(OpencvCamera(str(source), Lens())) as camera:
        while True:
            frames.append(camera.next_frame())
    return frames, str(error.value)


def test_a_file_plays_and_says_when_it_ends(tmp_path):
    frames, message = frames_until_error(write_video(tmp_path / "a:b.avi", moving_square(8)))
    assert frames[0].color.shape == (120, 160, 3) and frames[0].lens == pytest.approx(
        (131.3, 79.5, 59.5), abs=0.1
    )
    assert (np.diff([frame.arrived_s for frame in frames]) > 0).all() and "ended" in message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pictures", "words"),
    [(moving_square(60), "stopped sending"), (moving_square(1) * 600, "frozen")],
    ids=["gone", "frozen"],
)
def test_a_stream_that_fails_is_named_without_its_password(pictures, words):
    with network_camera(pictures) as address:
        frames, message = frames_until_error(address)
    assert frames and words in message and "127.0.0.1" in message and "hunter2" not in message


def test_a_repeated_picture_gives_no_sighting():
    watcher, [picture] = Watcher(load_rig("pantilt", ["devices.camera.driver=opencv"])), moving_square(1)
    first, second = (watcher.sighting(Frame(t, picture, NO_DEPTH, 0, (130.0, 79.5, 59.5))) for t in (1, 2))
    assert first and not second


def test_what_cannot_be_opened_is_explained(tmp_path):
    (tmp_path / "broken.mp4").write_bytes(bytes(range(256)))
    assert "damaged" in frames_until_error(tmp_path / "broken.mp4")[1]
    assert "No such file" in frames_until_error(tmp_path / "missing.mp4")[1]
    assert "Plug it in" in frames_until_error("/dev/video-absent")[1]


@pytest.mark.parametrize(
    ("times_s", "box", "error", "words"),
    [
        ([], (20, 40, 30, 30), Refusal, "no picture"),
        ([1, 1.5, 2], (20, 40, 30, 30), Refusal, "too slow"),
        ([1], (150, 40, 30, 30), InputError, "outside the picture of 160×120"),
        ([1], (20, 40, 0, 30), InputError, "too small"),
    ],
)
def test_a_target_that_cannot_be_followed_is_refused(times_s, box, error, words):
    watcher = Watcher(load_rig("pantilt", ["devices.camera.driver=opencv"]))
    for time_s in times_s:
        watcher.sighting(Frame(time_s, moving_square(1)[0], NO_DEPTH, 0, (130.0, 79.5, 59.5)))
    with pytest.raises(error, match=words):
        watcher.choose(Track(box))
    assert watcher.box is None
