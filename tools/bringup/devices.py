"""Listens to each device of an unpowered rig."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...config.rig import Rig
from ...rt_loop.device import Link
from ...rt_loop.kinematics.chain import rpy_rotation
from .findings import Finding, judge
from .host import check_wake_up
from .round_trip import LONGEST_S, TimedPorts
from .station import Station

LISTEN_S, TIMING_S, CAMERA_WITHIN_S = 3.0, 0.5, 30.0
RATE_SHARE = 0.8
MAX_TILT_DEG = 20.0


def check_devices(station: Station) -> list[Finding]:
    rig, devices = station.rig, station.loop.devices
    station.connect()
    findings = _check_camera(station)
    bad_frames = {role: device.bad_frames for role, device in devices.items()}
    ticks: list[bytes] = []
    station.run_for(LISTEN_S, lambda: ticks.append(station.ticks.tobytes()))
    records = np.frombuffer(b"".join(ticks), station.ticks.dtype)
    notes = {role: (device.link != Link.CONNECTING, device.note) for role, device in devices.items()}
    bad_frames = {role: device.bad_frames - bad_frames[role] for role, device in devices.items()}
    trips_s = _time_round_trips(station)
    for role, (is_ready, note) in notes.items():
        if role == "camera":
            continue
        remedy = f"Check its power and cable, and [devices.{role}] in the rig file."
        findings.append(judge(f"{role} identity", is_ready, note, remedy))
        if not is_ready:
            continue
        findings.append(_check_rate(rig, role, records, bad_frames[role]))
        if role == "imu":
            findings.append(_check_upright(rig, records))
        else:
            findings += [_check_round_trip(rig, role, trips_s), _check_supply(rig, role, records)]
    return [check_wake_up(rig, records["wake_latency_s"]), *findings]


def _time_round_trips(station: Station) -> dict[str, list[float]]:
    ports = station.ports
    assert isinstance(ports, TimedPorts) and not station.supervisor.powered
    ports.timing = True
    try:
        station.run_until(lambda: False, TIMING_S)
    finally:
        ports.timing = False
    return {role: ports.trips_s[link.address] for role, link in station.rig.devices.links().items()}


def _check_camera(station: Station) -> list[Finding]:
    if (camera := station.camera) is None:
        return []
    # Its rate is counted over a window, which has to fill first.
    if station.run_until(lambda: camera.status()["state"] != "starting", CAMERA_WITHIN_S):
        station.run_for(LISTEN_S if camera.status()["state"] == "streaming" else 0.0)
    status = camera.status()
    detail = f"{status['state']} at {status['rate_hz']:.0f} Hz. {status['note']}".strip()
    remedy = "Check its power, USB port and driver (docs/camera.md), or remove [devices.camera]."
    return [judge("camera", status["state"] == "streaming", detail, remedy, rate_hz=status["rate_hz"])]


def _wanted_rate_hz(rig: Rig, role: str) -> float:
    if role == "wheels":
        return rig.loop.rate_hz / rig.drive.ticks_per_step(rig.loop)
    return min(getattr(getattr(rig.devices, role), "rate_hz", None) or math.inf, rig.loop.rate_hz)


def _check_rate(rig: Rig, role: str, records: NDArray[Any], bad_frames: int) -> Finding:
    captured_s = (
        records["imu_captured_s"][None] if role == "imu" else records["captured_s"].T[rig.axes_of(role)]
    )
    # Per tick that ran: the ticks that the host missed are not the device's doing.
    rate_hz = float((np.diff(captured_s) > 0).mean(axis=1).min()) * rig.loop.rate_hz
    wanted_hz = _wanted_rate_hz(rig, role)
    return judge(
        f"{role} rate",
        rate_hz >= RATE_SHARE * wanted_hz and not bad_frames,
        f"{rate_hz:.0f} of {wanted_hz:g} samples a second, and {bad_frames} bad frames",
        "Check its cable, shield and termination, its output rate, and what else uses the link.",
        "warn" if rig.simulated or rate_hz >= RATE_SHARE * wanted_hz / 2 else "fail",
        rate_hz=round(rate_hz, 1),
    )


def _check_round_trip(rig: Rig, role: str, trips_s: dict[str, list[float]]) -> Finding:
    check = f"{role} round trip"
    if not trips_s.get(role):
        return Finding(check, "skip", f"no request was answered within {1e3 * LONGEST_S:g} ms")
    trip_ms, period_ms = 1e3 * float(np.median(trips_s[role])), 1e3 / _wanted_rate_hz(rig, role)
    stated_ms = max(getattr(rig.devices, role).link_delay_ms)
    return judge(
        check,
        trip_ms <= period_ms + stated_ms,
        f"{trip_ms:.2f} ms, the median of {len(trips_s[role])}; a sample is due every {period_ms:g} ms",
        f"Use a faster adapter or port, or state the delay in devices.{role}.link_delay_ms.",
        "warn",
        round_trip_ms=round(trip_ms, 3),
    )


def _check_supply(rig: Rig, role: str, records: NDArray[Any]) -> Finding:
    readings_v = records["supply_v"][-1, rig.axes_of(role)]
    if not readings_v.any():
        return Finding(f"{role} supply", "skip", "the device does not say")
    supply_v, key = float(readings_v[readings_v != 0].min()), f"{role}_supply_v"
    low_v, high_v = getattr(rig.daemon, key)
    detail = f"{supply_v:.1f} V; daemon.{key} allows {low_v:g} to {high_v:g}"
    remedy = f"Charge the battery, or set daemon.{key} for your supply."
    return judge(f"{role} supply", low_v <= supply_v <= high_v, detail, remedy, supply_v=round(supply_v, 1))


def _check_upright(rig: Rig, records: NDArray[Any]) -> Finding:
    assert rig.devices.imu
    x, y, z = rpy_rotation(rig.devices.imu.rpy_deg) @ records["imu_acceleration_m_s2"].mean(axis=0)
    tilt_deg = math.degrees(math.atan2(math.hypot(x, y), z))
    remedy = "Stand the robot level, and give the IMU's mounting in devices.imu.rpy_deg."
    detail = f"it puts the body {tilt_deg:.1f}° from level"
    return judge("imu mounting", tilt_deg <= MAX_TILT_DEG, detail, remedy, tilt_deg=round(tilt_deg, 1))
