"""Checks a rig: first without power, then, if asked to and all is well, with small moves."""

from .devices import check_devices
from .findings import Finding, any_failed
from .host import check_links, check_process
from .moves import check_moves, describe_motion
from .station import Station


def check_rig(station: Station, move: bool) -> list[Finding]:
    """The station's ports must be `TimedPorts`, and its rig from `on_its_stops`."""
    rig = station.rig
    # In lockstep the computer plays no part.
    findings = check_process(rig, station.grants) + check_links(rig) if station.grants else []
    findings += check_devices(station)
    if not move:
        return [*findings, Finding("motion", "skip", "add --move to try wiring, delay and watchdog")]
    if any_failed([finding for finding in findings if finding.check != "camera"]):
        return [*findings, Finding("motion", "skip", "nothing is moved while a check fails")]
    station.get_consent(describe_motion(rig))
    return findings + check_moves(station)
