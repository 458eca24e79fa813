"""`gazed check`."""

import argparse
import sys
from collections import Counter
from dataclasses import asdict

from ...config.errors import InputError
from ...config.load import load_rig
from ..bringup.check import check_rig
from ..bringup.findings import Finding, any_failed
from ..bringup.operator import Terminal, add_consent_argument
from ..bringup.pulses import on_its_stops
from ..bringup.round_trip import TimedPorts
from ..bringup.station import open_station
from ..sim.rigs import Setting
from .common import add_rig_argument, show


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_rig_argument(parser)
    parser.add_argument("--sim", action="store_true", help="check emulators, not the rig's devices")
    parser.add_argument(
        "--move", action="store_true", help="also try wiring, delay and watchdog, with small moves"
    )
    add_consent_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.yes and not arguments.move:
        raise InputError("--yes consents to the moves of --move. Add that, or leave it out.")
    rig = on_its_stops(load_rig(arguments.rig, arguments.set))
    # `--sim` is a rehearsal only at a terminal: a script is asked nothing.
    operator = Terminal(arguments.yes or (arguments.sim and not (sys.stdin and sys.stdin.isatty())))
    with open_station(rig, operator, Setting() if arguments.sim else None, wrap_ports=TimedPorts) as station:
        findings = check_rig(station, arguments.move)
    failed = any_failed(findings)
    document = {"rig": rig.name, "passed": not failed, "findings": list(map(asdict, findings))}
    show(arguments, document, _describe(findings))
    return int(failed)


def _describe(findings: list[Finding]) -> str:
    width, lines = max(len(finding.check) for finding in findings), []
    for finding in findings:
        verdict = "FAIL" if finding.verdict == "fail" else finding.verdict
        lines.append(f"{verdict}  {finding.check:{width}}  {finding.detail}")
        if finding.remedy:
            lines.append(f"      {'':{width}}  -> {finding.remedy}")
    count = Counter(finding.verdict for finding in findings)
    total = f"{count['pass']} passed, {count['warn']} warned, {count['fail']} failed, {count['skip']} skipped"
    return "\n".join([*lines, total])
