"""The `gazed` command. It imports only the module of the command that runs, so `estop` starts at once."""

import argparse
import errno
import importlib
import json
import os
import sys
from typing import NoReturn

from ...config.errors import GazedError, InputError, Refusal
from .packages import OPTIONAL, lacking

# Command: its module here, and one line of help. A module defines `add_arguments(parser, command)`
# and `run(arguments) -> int`.
COMMANDS = {
    "demo": ("demo", "run the daemon on a simulated rig, compare laws and draw a picture"),
    "run": ("run", "run the daemon in the foreground"),
    "eval": ("evaluate", "score a control law in simulation"),
    "sim": ("sim", "run the emulators alone"),
    "start": ("lifecycle", "start the daemon in the background"),
    "stop": ("lifecycle", "park the robot and stop the daemon"),
    "status": ("status", "show the daemon's state once"),
    "watch": ("watch", "show the daemon's state live"),
    "arm": ("operate", "power the motors and start control"),
    "disarm": ("operate", "park, then cut the power"),
    "estop": ("operate", "stop at once and hold"),
    "reset": ("operate", "clear a fault"),
    "home": ("operate", "take the present pose as the rest pose"),
    "look": ("operate", "aim the camera at a point"),
    "turn": ("operate", "turn the camera at a pan and tilt rate, briefly"),
    "point": ("operate", "move the head's joints to angles"),
    "follow": ("operate", "drive through places, by odometry"),
    "track": ("track", "follow a box, a marker or a ball with the camera"),
    "view": ("view", "serve a page with the live picture, to choose a target on"),
    "drive": ("operate", "drive at a speed and turn rate, briefly"),
    "dock": ("operate", "drive to the coloured circle"),
    "set": ("operate", "change a live setting"),
    "bridge": ("bridge", "connect the daemon to ROS 2 or to Prometheus"),
    "init": ("init", "write a commented rig file to start from"),
    "urdf": ("urdf", "print a rig's mechanism as URDF"),
    "check": ("check", "check the computer, the devices and their wiring"),
    "calibrate": ("calibrate", "measure gravity moments, sensor mounts and wheel sizes"),
    "tune": ("tune", "find gains for this robot from a short recording"),
    "service": ("service", "install the systemd service"),
    "report": ("report", "write an HTML page about a recording"),
    "replay": ("replay", "run a recording's inputs through the laws again"),
    "export": ("export", "write a recording as ROS 2 topics, or as camera poses"),
    "fit": ("fit", "train the network on a recording or on arrays"),
    "detect": ("detect", "find a coloured circle in a photo, or follow a box through a video"),
    "bench": ("bench", "time each figure beside its peer"),
    "papers": ("papers", "repeat the published comparisons"),
}
INTERRUPTED = 130
_REMEDIES: dict[int | None, str] = {
    errno.EFBIG: "Raise the limit on the size of files (`ulimit -f`, or LimitFSIZE of the service).",
    errno.ENOSPC: "Free some space.",
    errno.EDQUOT: "Free some space.",
}


class _JsonParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _print_error_document(InputError(message))
        super().error(message)


def main(argv: list[str] | None = None) -> int:
    # BLAS reads this when NumPy is first imported, here and in every child process.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    argv = sys.argv[1:] if argv is None else argv
    if not argv or argv[0] not in COMMANDS:
        _top_parser().parse_args(argv[:1] or ["--help"])
    arguments = argparse.Namespace(command=argv[0], words=argv[1:], json="--json" in argv, has_shown=False)
    try:
        return _run(_parse(argv, arguments))
    except ModuleNotFoundError as error:
        if (module := (error.name or "").partition(".")[0]) not in OPTIONAL:
            raise
        return _fail(arguments, lacking(module))
    except KeyboardInterrupt:
        return INTERRUPTED


def _parse(argv: list[str], known: argparse.Namespace) -> argparse.Namespace:
    command = known.command
    module_name, summary = COMMANDS[command]
    module = importlib.import_module(f".{module_name}", __package__)
    parser_type = _JsonParser if known.json else argparse.ArgumentParser
    parser = parser_type(f"gazed {command}", description=summary)
    parser.add_argument("--json", action="store_true", help="print one JSON document on stdout")
    module.add_arguments(parser, command)
    known.run_command = module.run
    # ROS parses the rest of the line itself.
    end = argv.index("--ros-args") if command == "bridge" and "--ros-args" in argv else len(argv)
    known.ros_arguments = argv[end:]
    return parser.parse_intermixed_args(argv[1:end], known)


def _run(arguments: argparse.Namespace) -> int:
    try:
        return arguments.run_command(arguments)
    except GazedError as error:
        return _fail(arguments, error)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        if remedy := _REMEDIES.get(error.errno):
            return _fail(arguments, Refusal(f"{error.filename or 'a file'}: {error.strerror}. {remedy}"))
        if error.filename is None and isinstance(error, FileNotFoundError):  # As `tempfile` says it.
            remedy = "Set TMPDIR, free some space, or raise the limit on the size of files (`ulimit -f`)."
            return _fail(arguments, Refusal(f"{error.strerror}. {remedy}"))
        if error.filename is None:
            raise
        return _fail(arguments, InputError(f"{error.filename}: {error.strerror}. Choose another place."))


def _fail(arguments: argparse.Namespace, error: GazedError) -> int:
    print(f"gazed {arguments.command}: {error}", file=sys.stderr)
    if arguments.json and not arguments.has_shown:
        _print_error_document(error)
    return error.exit_code


def _print_error_document(error: GazedError) -> None:
    print(json.dumps({"error": str(error), "exit_code": error.exit_code}))


def _top_parser() -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = argparse.ArgumentParser("gazed", description="Real-time control for robots that carry a camera.")
    parser.add_argument("--version", action="version", version=f"gazed {version('gazed')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for command, (_, summary) in COMMANDS.items():
        commands.add_parser(command, help=summary)
    return parser
