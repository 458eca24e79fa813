"""Serves a simulated camera in real time. A child process renders, so the emulators never wait."""

import contextlib
import dataclasses
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from ....daemon.camera_process import die_with_parent
from ....drivers.camera.stream import HEADER
from .camera import FRAME_PERIOD_S, Shot, SimulatedCamera
from .head_camera import HeadCamera, Scenery, StageRenderer
from .render import Renderer
from .room import Room

SHOT_BYTES = 1024


class CameraServer:
    def __init__(self, camera: SimulatedCamera | HeadCamera) -> None:
        self._shots = camera.shots
        self._directory = tempfile.TemporaryDirectory(prefix="gazed-camera-")
        self.path = str(Path(self._directory.name) / "frames")
        self._to_renderer, shots = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        with socket.socket(socket.AF_UNIX) as listener, shots:
            listener.bind(self.path)
            listener.listen()
            fds = (listener.fileno(), shots.fileno())
            if isinstance(camera, HeadCamera):
                scene = {"scenery": camera.scenery}
            else:
                scene = {"room": dataclasses.asdict(camera.room), "seed": camera.seed}
            arguments = (os.getpid(), *fds, json.dumps(scene))
            command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
            self._renderer = subprocess.Popen(command, pass_fds=fds, process_group=0)

    def pump(self, epoch_s: float) -> None:
        """Hands new shots over. `epoch_s` is the monotonic time of the world's time 0."""
        while self._shots:
            shot = self._shots.popleft()
            message = np.append([epoch_s + shot.arrives_s, shot.smear_px], shot.pose).tobytes()
            with contextlib.suppress(OSError):
                self._to_renderer.send(message, socket.MSG_DONTWAIT)

    def close(self) -> None:
        self._renderer.kill()
        self._renderer.wait()
        self._to_renderer.close()
        self._directory.cleanup()


def _next_shot(shots: socket.socket) -> Shot:
    """Skips those that a later one has overtaken, as a driver that keeps only the newest frame does."""
    while True:
        values = np.frombuffer(shots.recv(SHOT_BYTES))
        if values[0] > time.monotonic() - FRAME_PERIOD_S:
            return Shot(values[0], values[1], values[2:].reshape(3, -1))


def _serve(reader: socket.socket, shots: socket.socket, renderer: Renderer | StageRenderer) -> None:
    while reader.recv(1):
        shot = _next_shot(shots)
        frame = renderer.render(shot.pose, shot.arrives_s, shot.smear_px)
        time.sleep(max(shot.arrives_s - time.monotonic(), 0))
        header = HEADER.pack(frame.arrived_s, *frame.lens, *frame.color.shape[:2], frame.depth_step)
        for part in (header, frame.color.data, frame.depth_m.tobytes()):
            reader.sendall(part)


def main(parent_pid: str, listener_fd: str, shots_fd: str, scene_json: str) -> None:
    die_with_parent(int(parent_pid))
    cv2.setNumThreads(1)
    listener, shots = socket.socket(fileno=int(listener_fd)), socket.socket(fileno=int(shots_fd))
    scene = json.loads(scene_json)
    renderer = (
        Renderer(Room(**scene["room"]), scene["seed"])
        if "room" in scene
        else StageRenderer(Scenery(*scene["scenery"]))
    )
    # Compiles now: once frames flow, a pause would count as a hang.
    renderer.render(np.eye(3, 4), 0.0)
    while True:
        with listener.accept()[0] as reader, contextlib.suppress(ConnectionError):
            _serve(reader, shots, renderer)


if __name__ == "__main__":
    main(*sys.argv[1:])
