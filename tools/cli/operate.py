"""The operator's commands: changes of state, goals and live settings. Imports nothing heavy."""

import argparse
import re
import sys
import time
from collections.abc import Callable

from ...config.errors import InputError, NoDaemon, Refusal
from ...daemon import protocol
from ...daemon.client import Client, goal_in
from ...daemon.status import Status
from .common import bounded, show
from .status import describe_faults, headline

POLL_S = 0.005
PARKING = ("waiting", "parking")
_HINT_AFTER_S = 1.5
_ZEROING_S = 10.0
# Whoever stops a robot must soon learn that it was not confirmed.
_ESTOP_TIMEOUT_S = 1.0
_MAX_LASTS_S = 60.0
_COORDINATE, _RATE = bounded(float, -1e6, 1e6), bounded(float, -100, 100)


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    # argparse would take -1e-3 or -1. for an option.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
    parser.set_defaults(expires_in=protocol.DEFAULT_LIFETIME_S)
    if command == "estop":
        parser.add_argument("--cut", action="store_true", help="cut the power too; an arm then falls")
    elif command == "look":
        for name, way in (("x", "forward"), ("y", "left"), ("z", "up")):
            parser.add_argument(name, type=_COORDINATE, metavar=name.upper(), help=f"metres {way}")
        parser.add_argument("--direction", action="store_true", help="X Y Z is a direction, not a point")
        parser.add_argument(
            "--frame",
            type=str.lower,
            choices=("world", "body", "map"),
            default="world",
            help="default %(default)s",
        )
    elif command == "turn":
        parser.add_argument("pan", type=_RATE, metavar="PAN", help="rad/s, to the left")
        parser.add_argument("tilt", type=_RATE, metavar="TILT", help="rad/s, down")
    elif command == "point":
        parser.add_argument("angles", type=_RATE, nargs="+", metavar="ANGLE", help="rad, for each head joint")
    elif command == "drive":
        parser.add_argument("speed", type=_RATE, metavar="V", help="m/s, forward")
        parser.add_argument("turn", type=_RATE, metavar="W", help="rad/s, to the left")
    elif command == "follow":
        parser.add_argument("places", type=_COORDINATE, nargs="+", metavar="X Y", help="metres, by odometry")
    elif command == "dock":
        parser.add_argument("--teach", action="store_true", help="take the present view as the docked one")
    elif command == "set":
        parser.add_argument(
            "settings", nargs="+", metavar="KEY=VALUE", help="changed together, or not at all"
        )
    if command in ("drive", "turn"):
        lasts = bounded(float, 0.01, _MAX_LASTS_S)
        parser.add_argument("--for", dest="lasts_s", type=lasts, metavar="S", help="how long (default 0.5 s)")
    if command in ("arm", "disarm", "home", "dock"):
        parser.add_argument("--no-wait", dest="wait", action="store_false", help="return once it has begun")
    elif command in ("look", "point", "follow"):
        parser.add_argument("--wait", action="store_true", help="return once it is there, or exit with 1")
    if command not in ("estop", "disarm"):
        parser.add_argument(
            "--expires-in",
            type=bounded(float, 0.001, 3600),
            default=protocol.DEFAULT_LIFETIME_S,
            metavar="S",
            help="the daemon refuses it if it takes longer to arrive (default %(default)s)",
        )


def run(arguments: argparse.Namespace) -> int:
    timeout_s = _ESTOP_TIMEOUT_S if arguments.command == "estop" else protocol.DEFAULT_TIMEOUT_S
    with Client(lifetime_s=arguments.expires_in, timeout_s=timeout_s) as client:
        status = _send(client, arguments)
        if getattr(arguments, "wait", False):
            status = _WAITS.get(arguments.command, _await_goal)(client, status)
    lines = [headline(status), *describe_faults(status)]
    if "goal" in status and status["goal"]["message"]:
        lines.append(status["goal"]["message"])
    show(arguments, status, "\n".join(lines))
    return 0


def _send(client: Client, arguments: argparse.Namespace) -> Status:
    match arguments.command:
        case "estop":
            return client.estop(arguments.cut)
        case "look":
            return client.look(arguments.x, arguments.y, arguments.z, arguments.direction, arguments.frame)
        case "turn":
            return client.turn(arguments.pan, arguments.tilt, arguments.lasts_s)
        case "point":
            return client.point(*arguments.angles)
        case "follow":
            if len(places := arguments.places) % 2:
                raise InputError(f"Give X and Y for each place; {len(places)} numbers are one too few.")
            return client.follow(list(zip(places[::2], places[1::2], strict=True)))
        case "drive":
            return client.drive(arguments.speed, arguments.turn, arguments.lasts_s)
        case "dock":
            return client.dock(arguments.teach)
        case "set":
            return client.set(*arguments.settings)
    return {"arm": client.arm, "disarm": client.disarm, "reset": client.reset, "home": client.home}[
        arguments.command
    ]()


def _await_armed(client: Client, status: Status) -> Status:
    try:
        status = _poll_while(client, status, lambda s: s["state"] == "arming", _what_arming_waits_for)
    except KeyboardInterrupt:
        # Else a later press of the pendant would start a robot that its operator had given up on.
        client.disarm()
        raise
    return _require(status, "armed")


def _what_arming_waits_for(status: Status) -> str:
    notes = [
        d["note"]
        for r, d in status["devices"].items()
        if r in ("joints", "wheels") and d["link"] != "powered"
    ]
    return f"arming: {'; '.join(notes)}"


def _await_parked(client: Client, started: Status) -> Status:
    status = _poll_while(
        client, started, lambda s: s["activity"] in PARKING, lambda _: "parking", may_exit=True
    )
    require_parked(started, status)
    return status


def require_parked(started: Status, status: Status) -> None:
    if status["release"]:
        raise Refusal("\n".join([status["release"], *describe_faults(status)]))
    if status["was_cut"] and not started["was_cut"]:
        raise Refusal("\n".join(["The power was cut before the robot had parked.", *describe_faults(status)]))


def _await_zero(client: Client, status: Status) -> Status:
    deadline_s = time.monotonic() + _ZEROING_S

    def is_zeroing(status: Status) -> bool:
        return status["devices"]["joints"]["link"] == "connecting" and time.monotonic() < deadline_s

    status = _poll_while(client, status, is_zeroing, lambda s: s["devices"]["joints"]["note"])
    if not status["devices"]["joints"]["zeroed"]:
        raise Refusal(f"Homing failed: {status['devices']['joints']['note']}")
    return status


def _await_goal(client: Client, started: Status) -> Status:
    assert "goal" in started
    goal = started["goal"]

    def is_active(status: Status) -> bool:
        return status["state"] in ("arming", "armed") and goal_in(status, goal)["result"] == "active"

    def progress(status: Status) -> str:
        return f"docking: {status.get('dock', {}).get('stage')}" if goal["name"] == "dock" else ""

    if started["state"] == "disarmed":
        raise Refusal("The target is set, but the robot is not armed. Run `gazed arm`.")
    try:
        status = _poll_while(client, started, is_active, progress)
    except KeyboardInterrupt:
        if goal["name"] in ("dock", "follow"):
            client.drive(0, 0)
        raise
    status["goal"] = goal = goal_in(status, goal)
    if goal["result"] != "done":
        _require(status, "armed")
        raise Refusal(goal["message"])
    return status


def _poll_while(
    client: Client,
    status: Status,
    is_busy: Callable[[Status], bool],
    hint: Callable[[Status], str],
    may_exit: bool = False,
) -> Status:
    """Returns the last status. With `may_exit`, a daemon that said it would exit may do so."""
    hint_s, last_hint = time.monotonic() + _HINT_AFTER_S, ""
    while is_busy(status):
        if time.monotonic() > hint_s and hint(status) != last_hint:
            last_hint = hint(status)
            print(last_hint, file=sys.stderr)
        time.sleep(POLL_S)
        try:
            status = client.status()
        except NoDaemon:
            if not (may_exit and status["exiting"]):
                raise
            break
    return status


def _require(status: Status, state: str) -> Status:
    if status["state"] != state:
        raise Refusal("\n".join([f"It was interrupted. {headline(status)}", *describe_faults(status)]))
    return status


_WAITS = {"arm": _await_armed, "disarm": _await_parked, "home": _await_zero}
