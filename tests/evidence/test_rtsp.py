"""H.264 from FFmpeg, through MediaMTX on loopback. Both must be on the PATH. Run with `-s`."""

import contextlib
import shutil
import socket
import subprocess
import threading
import time

import numpy as np
import pytest

from gazed.config.lens import Lens
from gazed.drivers.camera.frame import CameraError
from gazed.drivers.vision.box import Box
from gazed.drivers.vision.box_tracker import BoxLocator
from gazed.drivers.vision.capture import OpencvCamera
from gazed.drivers.vision.follower import Follower
from gazed.drivers.vision.scene import SceneFlow, is_still
from support.daemon import eventually
from support.following import moving_square

pytestmark = [
    pytest.mark.evidence,
    pytest.mark.alone,
    pytest.mark.skipif(
        not all(map(shutil.which, ("mediamtx", "ffmpeg"))), reason="needs mediamtx and ffmpeg"
    ),
]
SERVER = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
authInternalUsers: [{{user: me, pass: hunter2, permissions: [{{action: publish}}, {{action: read}}]}}]
paths: {{head: {{}}}}
"""
ENCODER = (
    "ffmpeg -v error -f rawvideo -pix_fmt bgr24 -s 160x120 -r 30 -i - -c:v libx264 -preset ultrafast "
    "-tune zerolatency -g 30 -pix_fmt yuv420p -f rtsp -rtsp_transport tcp"
)
BITS = 10


class NetworkCamera:
    """The square goes to and fro. Each picture has its number along the top, in binary."""

    def __init__(self, folder, stack):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"rtsp://me:hunter2@127.0.0.1:{port}/head"
        self.sent_s, self.state, log = [], "live", folder / "log"
        (folder / "server.yml").write_text(SERVER.format(port=port))
        self.server = self._spawn(
            stack, "mediamtx", folder / "server.yml", stdout=stack.enter_context(log.open("w"))
        )
        eventually(lambda: "listener opened" in log.read_text())
        encoder = self._spawn(stack, *ENCODER.split(), self.address, stdin=subprocess.PIPE, bufsize=0)
        threading.Thread(target=self._film, args=(encoder.stdin,), daemon=True).start()
        eventually(lambda: "is publishing" in log.read_text())

    @staticmethod
    def _spawn(stack, *command, **options):
        process = stack.enter_context(subprocess.Popen(command, **options))
        stack.callback(process.kill)
        return process

    def _film(self, pipe):
        pictures, due_s = moving_square(50), time.monotonic()
        with contextlib.suppress(OSError, ValueError):
            while self.state != "silent":
                if self.state == "live":
                    number = len(self.sent_s)
                    picture = pictures[abs(49 - number % 98)].copy()
                    picture[:16] = np.repeat(255 * (number >> np.arange(BITS) & 1), 16)[:, None]
                self.sent_s.append(time.monotonic())
                pipe.write(picture.tobytes())
                due_s += 1 / 30
                time.sleep(max(due_s - time.monotonic(), 0))


@pytest.fixture
def network_camera(tmp_path):
    with contextlib.ExitStack() as stack:
        yield NetworkCamera(tmp_path, stack)


def test_a_box_is_followed_in_the_stream(network_camera):
    follower, misses_px, latencies_s = None, [], []
    with contextlib.closing(OpencvCamera(network_camera.address, Lens())) as camera:
        for count in range(200):
            frame = camera.next_frame()
            if count < 50:
                continue  # What piled up while the stream was being opened.
            number = int((frame.color[8, 8::16, 1] > 127) @ (1 << np.arange(BITS)))
            truth = Box(20 + 2 * abs(49 - number % 98), 40, 30, 30)
            follower = follower or Follower(BoxLocator(frame.color, truth))
            box = follower.step(frame.color, frame.arrived_s)
            misses_px.append(np.hypot(box.u - truth.u, box.v - truth.v))
            latencies_s.append(frame.arrived_s - network_camera.sent_s[number])
    print("latency in ms (5%, median, 95%):", (1e3 * np.percentile(latencies_s, [5, 50, 95])).round(1))
    assert max(misses_px) < 3


def test_a_frozen_picture_is_still_although_its_key_frames_differ(network_camera):
    flow, network_camera.state = SceneFlow(), "frozen"
    with contextlib.closing(OpencvCamera(network_camera.address, Lens())) as camera:
        warps = [flow.step(camera.next_frame().color, None) for _ in range(100)]
    assert all(is_still(warp, (160, 120)) for warp in warps[40:])


@pytest.mark.parametrize("state", ["gone", "silent"])
def test_a_stream_that_fails_is_named(network_camera, state):
    with contextlib.closing(OpencvCamera(network_camera.address, Lens())) as camera:
        camera.next_frame()
        network_camera.state = state
        if state == "gone":
            network_camera.server.kill()
        with pytest.raises(CameraError, match="stopped sending") as error:
            for _ in range(600):
                camera.next_frame()
    assert "hunter2" not in str(error.value)


def test_a_wrong_password_or_path_is_explained(network_camera):
    for right, wrong in (("hunter2", "hunter3"), ("head", "tail")):
        with pytest.raises(CameraError, match="Check the address, the password"):
            OpencvCamera(network_camera.address.replace(right, wrong), Lens())
