"""Proves that a device stops by itself when the loop falls silent. The rig is at rest, so nothing drops."""

import numpy as np

from ...config.devices.ratings import cuts_within_s
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ...rt_loop.faults import Cause, DeviceError
from .findings import Finding, judge
from .pulses import Pulser

JOINTS_WITHIN_S, WHEELS_WITHIN_S = 0.1, 0.3
REPORT_WITHIN_S = 0.5
RUN_UP_S, SPEED_OVER_S, WHEELS_SILENT_S = 0.5, 0.2, 0.6


def prove_joints(pulser: Pulser) -> Finding:
    """After the silence the device is fed again, so only a watchdog that fired in time can report."""
    station, rig = pulser.station, pulser.rig
    device, clock = station.loop.devices["joints"], station.clock
    effort = station.ticks["effort"][0, rig.joint_axes]
    assert rig.devices.joints
    silent_s = cuts_within_s(rig.devices.joints) + _patience_s(rig)
    clock.sleep_until(clock.now() + silent_s)
    report, until_s = None, clock.now() + REPORT_WITHIN_S
    try:
        while clock.now() < until_s:
            device.read(clock.now())
            device.write(clock.now(), effort)
            clock.sleep_until(clock.now() + rig.loop.period_s)
    except DeviceError as error:
        report = error
    finally:
        pulser.cut()
    silence = f"{1e3 * silent_s:.0f} ms of silence"
    if report is None or report.cause == Cause.FEEDBACK_LOST:
        detail = f"it did not report a stop after {silence}" + (f": {report}".rstrip(".") if report else "")
        remedy = "Set the device's watchdog as its page in docs/ says. Do not run the robot without it."
        return Finding("joints watchdog", "fail", detail, remedy)
    # What follows the first sentence is advice, which matters only if the power has to be restored.
    account = str(report) if report.cause == Cause.POWER_LOST else str(report).partition(". ")[0]
    return Finding("joints watchdog", "pass", f"after {silence}, as intended: {account}")


def prove_wheels(pulser: Pulser, volts: Floats) -> Finding:
    """A RoboClaw does not report a timeout. So the run-on after a silence is set against a normal one."""
    station, wheels = pulser.station, pulser.rig.wheel_axes
    run_on_s = []
    for silent_s in (0.0, WHEELS_SILENT_S + _patience_s(pulser.rig)):
        pulser.start_rad[wheels] = pulser.position_rad[wheels]
        pulser.pilot.effort[wheels] = volts
        pulser.run_for(RUN_UP_S)
        before_rad = pulser.position_rad[wheels].copy()
        pulser.run_for(SPEED_OVER_S)
        stop_rad = pulser.position_rad[wheels].copy()
        pulser.pilot.effort[wheels] = 0
        if silent_s:
            station.clock.sleep_until(station.now_s + silent_s)
            pulser.cut()
            station.run_for(REPORT_WITHIN_S)
        else:
            pulser.settle(wheels.start)
        turned_rad = abs(stop_rad - before_rad).sum()
        if turned_rad < pulser.travel(wheels.start).step_rad / 2:
            pulser.cut()
            return Finding("wheels watchdog", "fail", "the wheels did not keep turning", "Raise them clear.")
        run_on_s.append(np.abs(pulser.position_rad[wheels] - stop_rad).sum() * SPEED_OVER_S / turned_rad)
    driven_s = float(run_on_s[1] - run_on_s[0])
    allowed_s = WHEELS_WITHIN_S + _patience_s(pulser.rig) / 2
    return judge(
        "wheels watchdog",
        driven_s <= allowed_s,
        f"they were driven for {1e3 * driven_s:.0f} ms of a silence, of {1e3 * allowed_s:g} allowed",
        "Update the board's firmware: it ignores its serial timeout. Do not run the robot without it.",
        driven_ms=round(1e3 * driven_s),
    )


def _patience_s(rig: Rig) -> float:
    """A patient simulation waits for a stalled loop, and then its watchdogs wait as long again."""
    overrun_s = rig.loop.overrun_after_ms / 1e3
    return 2 * overrun_s if rig.simulated and overrun_s > JOINTS_WITHIN_S / 2 else 0.0
