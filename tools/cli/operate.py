"""The operator's commands: changes of state, goals and live settings. Imports nothing heavy."""

import argparse
import re
import sys
import time
from collections.abc import Callable

from ...config.errors import Refusal
from ...daemon import protocol
from ...daemon.client import Client
from ...daemon.status import Status
from .common import bounded, show
from .status import describe_faults, headline

POLL_S = 0.02
_HINT_AFTER_S = 1.5
_ZEROING_S = 10.0
# Whoever stops a robot must soon learn that it was not confirmed.
_ESTOP_TIMEOUT_S = 1.0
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
    elif command == "drive":
        parser.add_argument("speed", type=_RATE, metavar="V", help="m/s, forward")
        parser.add_argument("turn", type=_RATE, metavar="W", help="rad/s, to the left")
        parser.add_argument(
            "--for",
            dest="lasts_s",
            type=bounded(float, 0.01, protocol.MAX_DRIVE_S),
            default=protocol.DEFAULT_DRIVE_S,
            metavar="S",
            help="brake after S seconds (default %(default)s)",
        )
    elif command == "dock":
        parser.add_argument("--teach", action="store_true", help="take the present view as the docked one")
    elif command == "set":
        parser.add_argument(
            "settings", nargs="+", metavar="KEY=VALUE", help="changed together, or not at all"
        )
    if command in ("arm", "disarm", "home", "dock"):
        parser.add_argument("--no-wait", action="store_true", help="return as soon as it has begun")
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
        if not getattr(arguments, "no_wait", True) and not getattr(arguments, "teach", False):
            status = _WAITS[arguments.command](client, status)
    lines = [headline(status), *describe_faults(status)]
    if arguments.command == "dock" and "dock" in status and not arguments.no_wait:
        lines.append("Taught." if arguments.teach else status["dock"]["message"])
    show(arguments, status, "\n".join(lines))
    return 0


def _send(client: Client, arguments: argparse.Namespace) -> Status:
    match arguments.command:
        case "estop":
            return client.estop(arguments.cut)
        case "look":
            return client.look(arguments.x, arguments.y, arguments.z, arguments.direction)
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


def _await_parked(client: Client, status: Status) -> Status:
    status = _poll_while(client, status, lambda s: s["state"] == "stopping", lambda _: "parking")
    return _require(status, "disarmed") if status["powered"] or status["state"] != "fault" else status


def _await_zero(client: Client, status: Status) -> Status:
    deadline_s = time.monotonic() + _ZEROING_S

    def is_zeroing(status: Status) -> bool:
        return status["devices"]["joints"]["link"] == "connecting" and time.monotonic() < deadline_s

    status = _poll_while(client, status, is_zeroing, lambda s: s["devices"]["joints"]["note"])
    if not status["devices"]["joints"]["zeroed"]:
        raise Refusal(f"The joints took no zero: {status['devices']['joints']['note']}")
    return status


def _await_docked(client: Client, started: Status) -> Status:
    def is_docking(status: Status) -> bool:
        # The records up to the answer still show how the last run ended.
        under_way = "dock" in status and status["dock"]["stage"] != "idle"
        return status["state"] == "armed" and (under_way or status["ticks"] <= started["ticks"])

    try:
        status = _poll_while(
            client, started, is_docking, lambda s: f"docking: {s.get('dock', {}).get('stage')}"
        )
    except KeyboardInterrupt:
        client.drive(0, 0)
        raise
    dock = _require(status, "armed").get("dock")
    if not dock or dock["ending"] != "docked":
        raise Refusal((dock and dock["message"]) or "Another goal took over.")
    return status


def _poll_while(
    client: Client, status: Status, is_busy: Callable[[Status], bool], hint: Callable[[Status], str]
) -> Status:
    hint_s, last_hint = time.monotonic() + _HINT_AFTER_S, ""
    while is_busy(status):
        if time.monotonic() > hint_s and hint(status) != last_hint:
            last_hint = hint(status)
            print(last_hint, file=sys.stderr)
        time.sleep(POLL_S)
        status = client.status()
    return status


def _require(status: Status, state: str) -> Status:
    if status["state"] != state:
        raise Refusal("\n".join([f"It was interrupted. {headline(status)}", *describe_faults(status)]))
    return status


_WAITS = {"arm": _await_armed, "disarm": _await_parked, "home": _await_zero, "dock": _await_docked}
