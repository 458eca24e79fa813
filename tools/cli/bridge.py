"""`gazed bridge`. It imports only the standard library until it knows which, since ROS has no more."""

import argparse
import os
import signal
from pathlib import Path

from ...config.errors import InputError, Refusal
from .common import bounded, show

DEFAULT_ADDRESS, DEFAULT_PORT = "127.0.0.1", 9643
ROS_START = Path(__file__).resolve().parents[1] / "bridge/ros2/start.py"
_ENDING = {signal.SIGINT, signal.SIGTERM}


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("system", choices=["ros2", "prometheus"], type=str.lower)
    _add_ros_arguments(parser)
    group = parser.add_argument_group("prometheus")
    group.add_argument(
        "--address",
        default=DEFAULT_ADDRESS,
        help=f"to listen on; anyone who reaches it can read the metrics (default {DEFAULT_ADDRESS})",
    )
    group.add_argument(
        "--port",
        type=bounded(int, 0, 65535),
        default=DEFAULT_PORT,
        help=f"0 takes a free one (default {DEFAULT_PORT})",
    )
    group.add_argument("--rules", action="store_true", help="print the alert rules, and exit")


def _add_ros_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("ros2", "What follows --ros-args goes to ROS.")
    group.add_argument("--python", metavar="PROGRAM", help="the Python of your ROS, such as /usr/bin/python3")
    group.add_argument("--namespace", default="", help="keeps this robot's topics apart from another's")
    group.add_argument("--frame-prefix", default="", metavar="TEXT", help="goes before each frame's name")
    group.add_argument("--allow-arming", action="store_true", help="let anyone on the ROS network arm")
    group.add_argument(
        "--rate", type=bounded(float, 1, 2000), default=50.0, metavar="HZ", help="of the topics (default 50)"
    )
    group.add_argument(
        "--lifetime",
        type=bounded(float, 0.05, 60),
        default=0.5,
        metavar="S",
        help="the wheels brake this long after the last cmd_vel, or sign of a planner's life (default 0.5)",
    )
    group.add_argument("--launch-file", action="store_true", help="print the launch file's path, and exit")
    group.add_argument("--unit", action="store_true", help="print a systemd unit, and exit")


def run(arguments: argparse.Namespace) -> int:
    return _run_ros(arguments) if arguments.system == "ros2" else _run_prometheus(arguments)


def _run_ros(arguments: argparse.Namespace) -> int:
    if arguments.launch_file:
        path = str(ROS_START.with_name("gazed.launch.py"))
        show(arguments, {"launch_file": path}, path)
        return 0
    if arguments.unit:
        from ...systemd.install import ros_unit

        show(arguments, {"unit": (unit := ros_unit(ROS_START))}, unit.rstrip())
        return 0
    if arguments.python:
        _restart_in(arguments.python, arguments)
    try:
        from ..bridge.ros2.node import Settings, run_bridge
    except ImportError as error:
        raise Refusal(
            f"This Python cannot load ROS 2: {str(error).splitlines()[0]}. Source your ROS's setup.sh, and "
            "give the Python that it was built for, as in --python /usr/bin/python3."
        ) from None
    settings = Settings(
        arguments.namespace,
        arguments.frame_prefix,
        arguments.allow_arming,
        arguments.rate,
        arguments.lifetime,
        arguments.ros_arguments,
    )
    return run_bridge(settings, lambda node: show(arguments, {"node": node}, f"Running as {node}"))


def _restart_in(python: str, arguments: argparse.Namespace) -> None:
    values = ("namespace", "frame-prefix", "rate", "lifetime")
    words = [f"--{name}={getattr(arguments, name.replace('-', '_'))}" for name in values]
    words += ["--allow-arming"] * arguments.allow_arming + ["--json"] * arguments.json
    try:
        os.execvp(python, [python, str(ROS_START), *words, *arguments.ros_arguments])
    except OSError as error:
        raise InputError(f"Cannot run {python}: {error.strerror}. Give --python your ROS's Python.") from None


def _run_prometheus(arguments: argparse.Namespace) -> int:
    from prometheus_client import CollectorRegistry, start_http_server

    from ..bridge.prometheus import ALERT_RULES, StatusCollector

    if arguments.rules:
        rules = ALERT_RULES.read_text(encoding="utf-8")
        show(arguments, {"rules": rules}, rules.rstrip())
        return 0
    registry = CollectorRegistry()
    registry.register(StatusCollector())
    # Before the server's threads start, which inherit the mask.
    signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
    try:
        try:
            server, _ = start_http_server(arguments.port, arguments.address, registry)
        except (OSError, UnicodeError) as error:
            raise Refusal(
                f"Cannot listen on {arguments.address!r}, port {arguments.port}: {error}. "
                "Give another --address or --port."
            ) from None
        with server:
            host = f"[{arguments.address}]" if ":" in arguments.address else arguments.address
            url = f"http://{host}:{server.server_port}/metrics"
            show(arguments, {"url": url}, f"Serving {url}")
            signal.sigwait(_ENDING)
            server.shutdown()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING)
    return 0
