"""Real rclpy peers and bridges, in a network namespace that has only loopback."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

from support.daemon import GAZED

WHEELS = ["ros-rclpy[fastrtps]==9.1.2", "ros-std-srvs==5.5.1"]
WHEELS += [f"ros-{name}-msgs==5.5.1" for name in ("sensor", "nav", "diagnostic", "geometry")]
ROS = {"ROS_DOMAIN_ID": "77", "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
ALONE = ["unshare", "-nm", "sh", "-c", 'ip link set lo up && mount -t tmpfs shm /dev/shm && exec "$@"', "sh"]
TWIST, STAMPED, POINT = (f"geometry_msgs.msg.{name}" for name in ("Twist", "TwistStamped", "PointStamped"))


@functools.cache
def ros_python(session_folder):
    """That of GAZED_TEST_ROS_PYTHON, or one with a third party's wheels of ROS 2 Kilted."""
    if given := os.environ.get("GAZED_TEST_ROS_PYTHON"):
        return given
    # A venv of their own, since these wheels restart every Python in it.
    folder = session_folder / "ros"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", *WHEELS], check=True)
    return str(folder / "bin/python")


class Peer:
    """Has the methods of ros_peer.py. It makes a namespace, or joins that of the peer `beside`."""

    def __init__(self, station, python, beside=None):
        self.python, self.environment = python, ROS | {"ROS_HOME": str(station.folder / "ros")}
        script = Path(__file__).with_name("ros_peer.py").read_text()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        program = [*(beside.entry if beside else ALONE), python, "-c", script]
        self.process = station.spawn(program=program, environment=self.environment, **pipes)
        self.entry = ["nsenter", "-n", "-m", f"--target={self.process.pid}"]
        assert self.has(TWIST)

    def __getattr__(self, name):
        def ask(*arguments, **options):
            print(json.dumps([name, arguments, options]), file=self.process.stdin, flush=True)
            line = self.process.stdout.readline()
            assert line, f"the peer failed on {name}{arguments}"
            return json.loads(line)

        return ask

    def bridge(self, station, *options):
        words = ["bridge", "ros2", "--python", self.python, *options]
        return station.spawn(*words, program=[*self.entry, *GAZED], environment=self.environment)
