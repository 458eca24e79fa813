"""The part of `gazed check` that powers the motors."""

from collections.abc import Iterator

import numpy as np

from ...config.errors import Refusal
from ...config.rig import Rig
from ...rt_loop.faults import Cause
from ...rt_loop.safety.causes import CAUSES
from ...rt_loop.tick import Part
from .delay import check_delay
from .findings import Finding, any_failed
from .pulses import JOINT_TRAVEL, Pulser, Strayed
from .station import Station, Stopped
from .watchdog import prove_joints, prove_wheels
from .wiring import AxisTest

AT_REST_WITHIN_RAD = 0.15
_NOT_TRIED = Finding("further moves", "skip", "not tried; correct the wiring and check again")
_STRAY_CAUSES = (Cause.POSITION_LIMIT, Cause.SPEED_LIMIT, Cause.HOLD_FAILING)
_STRAY_REMEDY = (
    "Check for a reversed motor or encoder, that the robot stands still and level in its rest pose, "
    "and the rig file's masses and inertias."
)


def describe_motion(rig: Rig) -> str:
    parts = []
    if rig.mechanism:
        parts.append(
            f"Each joint in turn is nudged about {JOINT_TRAVEL.visible_rad:g} rad from rest, and back. "
            f"The power is cut at {JOINT_TRAVEL.bound_rad:g} rad."
        )
    if rig.chassis:
        parts.append("The wheels turn slowly, by up to two turns: raise them off the floor.")
    parts.append("Then the loop falls silent, to prove the watchdog.")
    if rig.devices.joints and rig.devices.joints.driver == "wam":
        parts.append("A WAM takes that for an emergency stop, and needs `gazed home` afterwards.")
    return " ".join(parts)


def check_moves(station: Station) -> list[Finding]:
    """Needs the operator's consent, and leaves the rig unpowered."""
    rig, pulser = station.rig, Pulser(station)
    tests = [AxisTest(pulser, axis) for axis in range(rig.axes)]
    findings: list[Finding] = []
    try:
        for finding in _try_axes(pulser, tests):
            findings.append(finding)
    except Strayed as strayed:
        bound_rad = pulser.travel(strayed.axis).bound_rad
        detail = f"{rig.axis_name(strayed.axis)} strayed by {bound_rad:.2g} rad, so the power was cut"
        findings.append(Finding("motion", "fail", detail, _STRAY_REMEDY))
    except Stopped as stopped:
        cause = stopped.fault.cause
        remedy = _STRAY_REMEDY if cause in _STRAY_CAUSES else f"{CAUSES[cause][1]}."
        findings.append(Finding("motion", "fail", f"{cause.name.lower()}: {stopped.fault.detail}", remedy))
    except Refusal as refusal:
        findings.append(Finding("motion", "fail", "the rig did not arm", str(refusal)))
    finally:
        pulser.cut()
        station.finish()
    # An axis whose test was cut short may have been moved by something other than the pulses.
    finished = {finding.check for finding in findings}
    timed = [test for test in tests if test.timed and test.check in finished]
    return findings + [check_delay(rig, test.axis, test.timed) for test in timed]


def _try_axes(pulser: Pulser, tests: list[AxisTest]) -> Iterator[Finding]:
    """Stops at the first miswired joint, since moving the next would shake it."""
    rig = pulser.rig
    if rig.mechanism:
        pulser.station.zero()
        if misplaced := _misplaced(pulser):
            yield misplaced
            return
        pulser.arm(Part.GAZE)
        # The head first: it is the part that must be held up.
        for test in tests[rig.mechanism.head] + tests[rig.mechanism.carrier_axes]:
            yield (finding := test.run())
            if finding.verdict == "fail":
                yield _NOT_TRIED
                return
        yield prove_joints(pulser)
    if wheels := tests[rig.wheel_axes]:
        pulser.arm(Part.DRIVE)
        yield from (wiring := [test.run() for test in wheels])
        if any_failed(wiring):
            yield _NOT_TRIED
            return
        yield from (test.current_sign() for test in wheels)
        # Opposite ways, so that a rover left on the floor turns on the spot.
        yield prove_wheels(pulser, np.array([abs(test.steps[0].pulse.effort) for test in wheels]) * (1, -1))


def _misplaced(pulser: Pulser) -> Finding | None:
    if (mechanism := pulser.rig.mechanism) and not pulser.station.supervisor.obstacle():
        off_rad = abs(pulser.position_rad[pulser.rig.joint_axes] - mechanism.rest_rad)
        if off_rad.max() > AT_REST_WITHIN_RAD:
            detail = (
                f"joint {off_rad.argmax() + 1} reads {off_rad.max():.2f} rad from rest, so nothing was moved"
            )
            remedy = "Put the robot in its rest pose. If it is there, its zero or its direction is wrong."
            return Finding("rest pose", "fail", detail, remedy)
    return None
