"""Wheel radius, track and the camera's mount, from stops at which the camera sights the circle."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....config.devices.camera import STRIP_SPAN
from ....config.rig import Rig
from ....drivers.camera.depth import depth_noise_m
from ....rt_loop.compiler import Floats
from ....rt_loop.goals import Drive
from ..station import Station
from .estimate import Reading, Result, Undetermined, fit_views
from .geometry import MOUNT_PRIOR, corrected, into, last_links, mount_result, stated_mount
from .guide import Guide

SPEED_M_S, TURN_RAD_S, GLANCE_RAD = 0.2, 0.8, 0.3
STEP_M, MOST_STEPS, CLEARANCE_M = 0.3, 5, 0.75
GOAL_RENEWED_S, SETTLE_S = 0.05, 0.3
FRAMES, FRAMES_WITHIN_S, FIRST_FRAME_WITHIN_S = 6, 2.0, 15.0
LEAST_STOPS, HEAD_ASKEW_RAD = 6, 0.15
RAY_SD, DEPTH_SD_M = 0.0005, 0.002
# Of the radius and the track, of one wheel against the other, and of the camera's depth.
SHARE_PRIORS = (0.1, 0.1, 0.005, 0.003)
TARGET_PRIOR_M = 0.5
SLIP_RAD_SQRT_M = 0.001
LARGEST_SD_SHARE = 0.006
_REMEDY = "Start 2 m from the circle, with a clear and flat floor on which the wheels grip."


@dataclass(frozen=True)
class Stop:
    row: int
    """Of the wheels' angles."""
    angles_rad: Floats
    sighting: Floats
    """x/z, y/z and z."""


def drive(
    station: Station, speed_m_s: float, turn_rad_s: float, each_tick: Callable[[], object] | None = None
) -> None:
    """For one short period. The goal expires unless it is renewed."""
    station.loop.pursue(Drive(speed_m_s, turn_rad_s, 2 * GOAL_RENEWED_S + 2 / station.rig.drive.rate_hz))
    station.run_for(max(GOAL_RENEWED_S, station.rig.loop.period_s), each_tick)


class Driving:
    def __init__(self, station: Station, guide: Guide | None) -> None:
        if not station.rig.devices.camera:
            raise Undetermined("Only a camera can tell how far the wheels roll. Add [devices.camera].")
        if mechanism := station.rig.mechanism:
            link = last_links(mechanism, np.array([mechanism.ready_rad]))[0]
            if link[0, :3] @ stated_mount(station.rig)[:, 2] < math.cos(HEAD_ASKEW_RAD):
                raise Undetermined("The camera must watch the way. Make mechanism.ready_rad look ahead.")
        self._station, self._guide, self._tick = station, guide, station.ticks[0]
        self._wheels_rad, self._stops = [], []
        self.motion = (
            f"The rover turns on the spot, drives up to {STEP_M * MOST_STEPS:g} m towards the circle, "
            "turns round and comes back. Put it on a flat floor, facing the circle from about 2 m."
        )

    def measure(self) -> None:
        if self._guide and (mechanism := self._station.rig.mechanism):
            self._guide.move_to(np.array(mechanism.ready_rad))
        if not self._look(FIRST_FRAME_WITHIN_S):
            raise Undetermined(
                "The camera sees no circle with a depth. Check devices.camera.color. " + _REMEDY
            )
        bearing_rad = -math.atan(self._stops[0].sighting[0])
        for turn_rad in (bearing_rad + GLANCE_RAD, -2 * GLANCE_RAD, GLANCE_RAD + math.tau, -math.tau):
            self._move(0.0, turn_rad)
            seen = self._look()
        steps = 0
        while seen and steps < MOST_STEPS and self._way_is_clear():
            self._move(STEP_M, 0.0)
            seen, steps = self._look(), steps + 1
        # Unequal wheels curve both ways alike, which tells them from a camera that looks sideways.
        self._move(0.0, math.pi)
        while steps and self._way_is_clear():
            self._move(STEP_M, 0.0)
            steps -= 1
        self._move(0.0, -math.pi)
        self._look()

    def _move(self, distance_m: float, turn_rad: float) -> None:
        station, limits = self._station, self._station.rig.drive
        speed_m_s = math.copysign(min(SPEED_M_S, limits.speed_limit_m_s), distance_m) if distance_m else 0.0
        turn_rad_s = math.copysign(min(TURN_RAD_S, limits.turn_limit_rad_s), turn_rad) if turn_rad else 0.0
        moving_s = distance_m / speed_m_s if distance_m else turn_rad / turn_rad_s if turn_rad else 0.0
        braking_s = (
            abs(speed_m_s) / limits.acceleration_m_s2 + abs(turn_rad_s) / limits.turn_acceleration_rad_s2
        )
        for twist, lasts_s in (((speed_m_s, turn_rad_s), moving_s), ((0.0, 0.0), braking_s + SETTLE_S)):
            end_s = station.now_s + lasts_s
            while station.now_s < end_s:
                drive(station, *twist)
                self._note_wheels()

    def _note_wheels(self) -> None:
        self._wheels_rad.append(self._tick["position_rad"][self._station.rig.wheel_axes].copy())

    def _look(self, within_s: float = FRAMES_WITHIN_S) -> bool:
        """Standing still, so that the camera's delay does not count."""
        station, tick, frames = self._station, self._tick, {}
        from_s = station.now_s + SETTLE_S

        def has_enough() -> bool:
            if tick["sighting_captured_s"] > from_s and tick["sighting_found"] and tick["sighting_depth_m"]:
                frames[tick["sighting_captured_s"]] = [*tick["sighting_ray"], tick["sighting_depth_m"]]
            return len(frames) >= FRAMES

        if seen := station.run_until(has_enough, within_s):
            self._note_wheels()
            angles_rad = tick["position_rad"][station.rig.joint_axes].copy()
            self._stops.append(
                Stop(len(self._wheels_rad) - 1, angles_rad, np.median(list(frames.values()), axis=0))
            )
        return seen

    def _way_is_clear(self) -> bool:
        """For one step, by a frame taken since the rover stopped."""
        station, rig, from_s = self._station, self._station.rig, self._station.now_s - SETTLE_S
        assert rig.chassis
        if not station.run_until(lambda: self._tick["sighting_captured_s"] > from_s, FRAMES_WITHIN_S):
            return False
        ahead_m = self._tick["sighting_nearest_m"]
        aside_m = ahead_m * np.linspace(-STRIP_SPAN, STRIP_SPAN, len(ahead_m))
        in_the_way = (ahead_m > 0) & (abs(aside_m) < rig.chassis.half_track_m + rig.dock.side_margin_m)
        return not (ahead_m[in_the_way] < CLEARANCE_M + STEP_M).any()

    def solve(self) -> list[Result]:
        return solve_driving(self._station.rig, np.array(self._wheels_rad), self._stops)


def solve_driving(rig: Rig, wheels_rad: Floats, stops: list[Stop]) -> list[Result]:
    """Also fits the circle's place, unequal wheels, the depth's scale and each leg's slip."""
    assert rig.chassis
    if len(stops) < LEAST_STOPS:
        raise Undetermined(f"The circle was seen at only {len(stops)} stops. {_REMEDY}")
    radius_m, half_track_m, mount = rig.chassis.wheel_radius_m, rig.chassis.half_track_m, stated_mount(rig)
    rows, seen = [stop.row for stop in stops], np.array([stop.sighting for stop in stops])
    angles_rad = np.array([stop.angles_rad for stop in stops])
    links = last_links(rig.mechanism, angles_rad) if rig.mechanism else np.eye(3, 4)[None]
    rolled_rad = np.diff(wheels_rad, axis=0, prepend=wheels_rad[:1])
    travel_m = radius_m * np.cumsum(abs(rolled_rad).mean(axis=1))
    first_m = links[0] @ np.append(mount @ [*(seen[0, :2] * seen[0, 2]), seen[0, 2], 1], 1)
    sd = np.column_stack([np.full((len(stops), 2), RAY_SD), DEPTH_SD_M + depth_noise_m(seen[:, 2]) / 2])

    def residuals(x: Floats) -> Floats:
        error, (radius, track, unequal, depth), shift_m, slips_rad = np.split(x, [6, 10, 13])
        right_m, left_m = (radius_m * (1 + radius) * rolled_rad * [1 + unequal, 1 - unequal]).T
        heading = np.cumsum(right_m - left_m) / (2 * half_track_m * (1 + track))
        heading += np.interp(travel_m, travel_m[rows], np.cumsum([0, *slips_rad]))
        midway = heading - np.diff(heading, prepend=0) / 2
        place_m = np.cumsum((right_m + left_m) / 2 * np.exp(1j * midway))
        x_m, y_m, z_m = first_m + shift_m
        level_m = ((complex(x_m, y_m) - place_m) * np.exp(-1j * heading))[rows]
        on_body_m = np.column_stack([level_m.real, level_m.imag, np.full(len(stops), z_m)])
        sight = into(corrected(mount, error), into(links, on_body_m))
        return (np.column_stack([sight[:, :2] / sight[:, 2:], sight[:, 2] * (1 + depth)]) - seen) / sd

    slips_sd = SLIP_RAD_SQRT_M * np.sqrt(np.diff(travel_m[rows]))
    found = fit_views(
        residuals, np.array([*MOUNT_PRIOR, *SHARE_PRIORS, *[TARGET_PRIOR_M] * 3, *slips_sd]), _REMEDY
    )
    known = bool(found.sd[6:8].max() <= LARGEST_SD_SHARE)
    readings = [
        Reading(key, "m", stated, float(stated * (1 + found.values[k])), float(stated * found.sd[k]), known)
        for k, key, stated in ((6, "wheel_radius_m", radius_m), (7, "half_track_m", half_track_m))
    ]
    changes = {f"chassis.{reading.name}": round(reading.measured, 5) for reading in readings if known}
    wheels = Result("wheels", readings, changes, "" if known else f"The drive was too short. {_REMEDY}")
    return [wheels, mount_result(rig, found.values[:3], found.sd[:3], _REMEDY)]
