"""The camera process: takes frames, and sends their features to the loop and a line to its supervisor."""

import contextlib
import os
import signal
import socket
import sys

import cv2

from ..config.errors import InputError
from ..config.rig import Rig
from ..drivers.camera.frame import CameraError, Source
from ..drivers.camera.kinect1 import Kinect1
from ..drivers.camera.kinect2 import Kinect2
from ..drivers.camera.stream import StreamedCamera
from ..drivers.vision.capture import OpencvCamera, quiet_opencv
from ..drivers.vision.watcher import Watcher
from ..rt_loop.parent_death import signal_on_parents_death
from .camera_desk import CameraDesk


def open_source(rig: Rig) -> Source:
    camera = rig.devices.camera
    assert camera is not None
    if camera.driver == "opencv":
        return OpencvCamera(camera.source, rig.lens)
    if camera.driver == "simulated":
        return StreamedCamera(camera.socket)
    return Kinect2() if camera.driver == "kinect2" else Kinect1()


def die_with_parent(parent_pid: int) -> None:
    signal_on_parents_death(signal.SIGKILL)
    if os.getppid() != parent_pid:
        sys.exit(1)


def main(parent_pid: int, loop_fd: int, report_fd: int, listener_fd: int | None = None) -> int:
    """Reports an empty line for each frame, and any other line as the reason for ending."""
    die_with_parent(parent_pid)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    cv2.setNumThreads(1)
    quiet_opencv()
    rig = Rig.model_validate_json(sys.stdin.read())
    loop = socket.socket(fileno=loop_fd)
    try:
        desk = CameraDesk(watcher := Watcher(rig))
        if listener_fd is not None:
            desk.start(socket.socket(fileno=listener_fd))
        with contextlib.closing(open_source(rig)) as source:
            while True:
                frame = source.next_frame()
                with desk.turn:
                    sighting = watcher.sighting(frame)
                # A loop that is starting, or gone, loses the frame.
                with contextlib.suppress(OSError):
                    if sighting:
                        loop.send(sighting, socket.MSG_DONTWAIT)
                os.write(report_fd, b"\n")
    except (CameraError, InputError) as error:
        os.write(report_fd, f"{error}\n".encode())
        return 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
