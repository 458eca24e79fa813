"""The ticks that a tuning is based on: from a file, or from shaking the robot."""

import math
from pathlib import Path

import numpy as np

from ....config.errors import InputError
from ....config.rig import Rig
from ....daemon.recording.layout import Ticks
from ....daemon.recording.reader import Recording
from ....rt_loop.tick import TICK, Part, Phase
from ..calibrate.driving import drive
from ..calibrate.guide import Guide
from ..station import Station

RECORDED_S, LONGEST_READ_S = 12.0, 30.0
# The head: an effort that sweeps a band, and grows or shrinks until each joint has the wanted mean speed.
BAND_HZ, SPEEDS_BAND_HZ, SWEEP_S = (3.0, 9.0), (1.0, 3.0), 7.0
SHAKE_RAD_S, SPEED_LIMIT_SHARE, SPEED_MEMORY_S = 0.5, 0.1, 0.15
FIRST_SHARE, GROWTH_S, FASTEST_SHRINK = 0.04, 0.7, 4.0
EFFORT_LIMIT_SHARE = 0.8
# A stiff joint needs more torque than it can sustain, so it is shaken in bursts and cools between them.
HEAT_MEMORY_S, REST_FROM_HEAT, REST_S, LONGEST_SHAKE_S = 4.0, 0.9, 3.0, 40.0
# The wheels: speed and turn rate, each of which reverses this often.
TWIST, REVERSES_S = (0.25, 0.8), (0.8, 0.53)
_WORKING = {
    Part.GAZE: [Phase.TRACKING],
    Part.DRIVE: [Phase.DRIVING, Phase.FOLLOWING, Phase.SEARCHING, Phase.DOCKING],
}


def parts_of(rig: Rig) -> list[Part]:
    has = {Part.GAZE: rig.mechanism and rig.mechanism.head_axes, Part.DRIVE: rig.chassis}
    if not any(has.values()):
        raise InputError(f"{rig.name} has neither a head nor wheels, so it has no gains to tune.")
    return [part for part in Part if has[part]]


def read_ticks(path: Path, rig: Rig) -> tuple[Rig, dict[Part, Ticks]]:
    """The recorded rig, and the first half minute in which each part was at work."""
    recording, wanted = Recording(path), round(LONGEST_READ_S * rig.loop.rate_hz)
    recorded = recording.rig
    if (recorded.joint_axes, recorded.wheel_axes) != (rig.joint_axes, rig.wheel_axes):
        raise InputError(
            f"{path} is of {recorded.name}, which has other axes than {rig.name}. Give its own recording."
        )
    if recorded.takes_speeds != rig.takes_speeds:
        raise InputError(f"{path} was recorded with another devices.joints.command. Record it again.")
    if recorded.name != rig.name:
        raise InputError(
            f"{path} is of {recorded.name}, not {rig.name}. If that is one robot, --set name to match."
        )
    tapes = {part: bytearray() for part in parts_of(rig)}
    for item in recording:
        unfilled = [part for part, tape in tapes.items() if len(tape) < wanted * TICK.itemsize]
        if not unfilled:
            break
        if isinstance(item, np.ndarray):
            for part in unfilled:
                tapes[part] += item[np.isin(item["phase"][:, part], _WORKING[part])].tobytes()
    return recorded, {part: np.frombuffer(tape, TICK)[:wanted] for part, tape in tapes.items()}


def record_ticks(station: Station) -> dict[Part, Ticks]:
    """Asks for consent, and leaves the robot parked."""
    parts, motions = parts_of(station.rig), []
    if Part.GAZE in parts:
        motions.append(
            f"The joints unfold, and the head shakes by up to 0.15 rad for {RECORDED_S:g} s, "
            "with pauses if its motors must cool."
        )
    if Part.DRIVE in parts:
        motions.append(
            f"The rover shuffles to and fro within 0.5 m for {RECORDED_S:g} s. Stand it on the floor."
        )
    guide = Guide(station) if station.rig.mechanism else None
    station.get_consent(" ".join(motions))
    station.arm()
    tapes = {}
    if guide:
        guide.wait()
    if guide and Part.GAZE in parts:
        tapes[Part.GAZE] = _shake_head(station, guide)
    if Part.DRIVE in parts:
        tapes[Part.DRIVE] = _shuffle(station)
    station.disarm()
    return {part: np.frombuffer(b"".join(tape), TICK) for part, tape in tapes.items()}


def _shake_head(station: Station, guide: Guide) -> list[bytes]:
    assert station.rig.mechanism
    mechanism, period_s, tape = station.rig.mechanism, station.rig.loop.period_s, []
    head, (low_hz, high_hz) = mechanism.head, SPEEDS_BAND_HZ if station.rig.takes_speeds else BAND_HZ
    largest = EFFORT_LIMIT_SHARE * np.array(station.rig.joint_effort_limits[head])
    wanted_rad_s = np.minimum(SHAKE_RAD_S, SPEED_LIMIT_SHARE * np.array(mechanism.speed_limit_rad_s[head]))
    # No two joints are at one frequency for long, so that their effects can be told apart.
    sweeps = np.arange(0, RECORDED_S, period_s)[:, None] / SWEEP_S + np.arange(mechanism.head_axes) / 3
    frequencies_hz = low_hz + (high_hz - low_hz) * abs(2 * (sweeps % 1) - 1)
    speed_rad_s, share = station.ticks["speed_rad_s"][0, head], np.full(mechanism.head_axes, FIRST_SHARE)
    mean_rad_s, heat = np.zeros((2, mechanism.head_axes))
    effort_nm = station.ticks["load_nm" if station.rig.takes_speeds else "effort"][0, head]
    sustained_nm = np.array(mechanism.sustained_torque_nm[head])
    heat_gain = period_s / (min(HEAT_MEMORY_S, station.rig.daemon.sustained_for_s) + period_s)
    end_s = station.now_s + LONGEST_SHAKE_S

    def note_tick() -> None:
        tape.append(station.ticks.tobytes())
        heat[:] += ((effort_nm / sustained_nm) ** 2 - heat) * heat_gain

    for wave in np.sin(math.tau * period_s * np.cumsum(frequencies_hz, axis=0)):
        mean_rad_s += (abs(speed_rad_s) - mean_rad_s) * period_s / (SPEED_MEMORY_S + period_s)
        growth = np.maximum(1 - mean_rad_s / wanted_rad_s, -FASTEST_SHRINK)
        share = np.minimum(share * np.exp(growth * period_s / GROWTH_S), 1.0)
        guide.push[head] = share * largest * wave
        station.step()
        note_tick()
        if heat.max() > REST_FROM_HEAT:
            guide.push[:] = 0
            station.run_for(REST_S, note_tick)
        if station.now_s >= end_s:
            break
    guide.push[:] = 0
    return tape


def _shuffle(station: Station) -> list[bytes]:
    limits, start_s, tape = station.rig.drive, station.now_s, []
    twist = np.minimum(TWIST, (limits.speed_limit_m_s, limits.turn_limit_rad_s))
    while (elapsed_s := station.now_s - start_s) < RECORDED_S:
        speed_m_s, turn_rad_s = (twist * np.sign(np.cos(np.pi * elapsed_s / np.array(REVERSES_S)))).tolist()
        drive(station, speed_m_s, turn_rad_s, lambda: tape.append(station.ticks.tobytes()))
    return tape
