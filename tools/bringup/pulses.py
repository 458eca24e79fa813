"""Moves a rig whose wiring is not yet trusted.

Feedback would make a reversed axis run away, and an unknown delay would make it ring. So each move is one
short pulse of effort, which starts too weak to do anything and grows only after its result has been seen.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...config.base import MAX_DELAY_MS
from ...config.errors import Refusal
from ...config.load import change
from ...config.rig import Rig
from ...rt_loop.compiler import Boxed, Floats
from ...rt_loop.kinematics.chain import gravity_torque, new_chain, place_links
from ...rt_loop.pilot import Pilot
from ...rt_loop.tick import Mode, Part, Phase
from .station import Station


class Travel(NamedTuple):
    step_rad: float
    """A pulse that moves the axis this far has clearly moved it."""
    visible_rad: float
    bound_rad: float
    """Beyond this the power is cut."""


JOINT_TRAVEL, WHEEL_TRAVEL = Travel(0.02, 0.1, 0.2), Travel(0.1, 0.6, math.tau)
CEILING_SHARE = 0.5
# A joint's pulse lasts so long that the strongest would move its bare inertia this far.
STRONGEST_PULSE_RAD = 0.05
WHEEL_PULSE_S, WHEEL_FIRST_SHARE = 0.15, 0.02
GROWTH_WHILE_STUCK, GROWTH, STUCK_SHARE, MAX_STRETCH = 1.8, 1.25, 0.05, 2.5
FIRST_MOTION_SHARE = 0.2
WATCH_S = MAX_DELAY_MS / 1e3 + 0.05
STILL_S, STILL_WITHIN_S = 0.05, 1.5
# A head whose weight is off by this share is still held, by a spring too soft to ring.
WEIGHT_ERROR, SPRING_RAD = 0.3, 0.1
SLIDE_RAD = JOINT_TRAVEL.step_rad / 2


class Strayed(Refusal):
    def __init__(self, axis: int) -> None:
        super().__init__("an axis left the bounds of the test")
        self.axis = axis


@dataclass(frozen=True)
class Pulse:
    axis: int
    effort: float
    ticks: int


@dataclass(frozen=True)
class Response:
    pulse: Pulse
    records: NDArray[Any]
    """Of every tick, from the one before the pulse."""

    @property
    def lasting_rad(self) -> Floats:
        return self.records["position_rad"][-1] - self.records["position_rad"][0]

    @property
    def moved_rad(self) -> Floats:
        """How far each axis went the way it first moved. A lifted joint may then fall further."""
        moved_rad = self.records["position_rad"] - self.records["position_rad"][0]
        first = (abs(moved_rad) >= FIRST_MOTION_SHARE * abs(moved_rad).max(axis=0)).argmax(axis=0)
        way = np.sign(moved_rad[first, range(len(first))])
        return way * (way * moved_rad).max(axis=0)


def placed_at_rest(rig: Rig) -> np.record:
    assert rig.mechanism
    chain = new_chain(rig.mechanism)[0]
    place_links(chain, np.array(rig.mechanism.rest_rad), rig.mechanism.joints)
    return chain


def inward(rig: Rig, axis: int) -> int:
    """The way off its stop for a joint that rests beyond a limit, and 0 for any other axis."""
    if not rig.mechanism or axis >= rig.mechanism.joints:
        return 0
    rest_rad = rig.mechanism.rest_rad[axis]
    return (rest_rad < rig.mechanism.position_min_rad[axis]) - (
        rest_rad > rig.mechanism.position_max_rad[axis]
    )


def weights_at_rest_nm(rig: Rig) -> Floats:
    weights_nm = np.zeros(rig.axes)
    gravity_torque(placed_at_rest(rig), np.array([0.0, 0.0, 1.0]), weights_nm)
    return weights_nm


def on_its_stops(rig: Rig) -> Rig:
    """The rig to pulse. A joint on its stop turns only once its weight is lifted too: that is no freeze."""
    if not (rig.mechanism and rig.mechanism.breakaway_nm):
        return rig
    weights_nm = abs(weights_at_rest_nm(rig)).tolist()
    breakaway_nm = [
        nm + abs(inward(rig, j)) * weights_nm[j] for j, nm in enumerate(rig.mechanism.breakaway_nm)
    ]
    return change(rig, {"mechanism.breakaway_nm": breakaway_nm})


class OpenLoop(Pilot):
    """Stands in for the controllers. It is never far from rest, so a fault may cut the power at once."""

    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        self.rig, self.ticks, self.controllers = rig, ticks, {}
        self.effort, self.centre_rad, self._weight_nm = np.zeros((3, rig.axes))
        self.position_rad: Floats = ticks["position_rad"][0, : rig.axes]
        self._command = ticks["command"][0, : rig.axes]
        if (mechanism := rig.mechanism) and not rig.takes_speeds:
            # An idle WAM brakes its wrist, and an active one does not.
            self._weight_nm[:] = weights_at_rest_nm(rig)
            self._weight_nm[mechanism.carrier_axes] = 0
            self._weight_nm[[inward(rig, axis) != 0 for axis in range(rig.axes)]] = 0
        self._spring_nm_rad = WEIGHT_ERROR * abs(self._weight_nm) / SPRING_RAD
        self._mode, self._phase = ticks["mode"][0], ticks["phase"][0]
        self._phase[:] = Phase.RESTING

    def take_up_sag(self, axis: int) -> None:
        """A joint sags until friction just holds it. A little more pull takes it off that edge."""
        sag_rad = self.position_rad[axis] - self.centre_rad[axis]
        more_rad = np.clip(sag_rad, -JOINT_TRAVEL.step_rad, JOINT_TRAVEL.step_rad)
        self._weight_nm[axis] -= self._spring_nm_rad[axis] * (sag_rad + more_rad)
        self.centre_rad[axis] = self.position_rad[axis]

    def control(self) -> None:
        self._phase[Part.GAZE] = Phase.PARKING if self._mode[Part.GAZE] == Mode.PARK else Phase.RESTING
        spring_nm = self._spring_nm_rad * (self.centre_rad - self.position_rad)
        self._command[:] = self.effort + self._weight_nm + spring_nm
        self.ticks["reference"][0, self.rig.joint_axes] = self.position_rad[self.rig.joint_axes]


class Pulser:
    def __init__(self, station: Station) -> None:
        self.station, self.rig = station, station.rig
        station.loop.pilot = self.pilot = OpenLoop(station.rig, station.ticks)
        self.position_rad = self.pilot.position_rad
        self.start_rad = self.position_rad.copy()
        self._bounds_rad = np.array([self.travel(axis).bound_rad for axis in range(self.rig.axes)])

    def travel(self, axis: int) -> Travel:
        return JOINT_TRAVEL if axis < self.rig.joint_axes.stop else WHEEL_TRAVEL

    def arm(self, part: Part) -> None:
        """Only `cut` ends it."""
        self.station.zero()
        self.start_rad[:] = self.pilot.centre_rad[:] = self.position_rad
        self.station.arm()
        if part == Part.GAZE:
            # Only while parking do the limits let a joint go back out to its stop.
            self.station.supervisor.disarm()
        self.settle(0)
        for axis in range(self.rig.axes):
            self.pilot.take_up_sag(axis)
        self.settle(0)

    def cut(self) -> None:
        self.pilot.effort[:] = 0
        self.station.supervisor.estop(cut=True)
        self.station.supervisor.reset()

    def run_for(self, duration_s: float) -> list[bytes]:
        records = []
        for _ in range(round(duration_s * self.rig.loop.rate_hz)):
            self.station.step()
            records.append(self.station.ticks.tobytes())
            beyond = abs(self.position_rad - self.start_rad) > self._bounds_rad
            if beyond.any():
                raise Strayed(int(beyond.argmax()))
        return records

    def settle(self, axis: int) -> list[bytes]:
        records = self.run_for(WATCH_S)
        for _ in range(round(STILL_WITHIN_S / STILL_S)):
            before_rad = self.position_rad[axis]
            records += self.run_for(STILL_S)
            if abs(self.position_rad[axis] - before_rad) < STUCK_SHARE * self.travel(axis).step_rad:
                break
        return records

    def fire(self, pulse: Pulse) -> Response:
        records = [self.station.ticks.tobytes()]
        self.pilot.take_up_sag(pulse.axis)
        self.pilot.effort[pulse.axis] = pulse.effort
        try:
            records += self.run_for(pulse.ticks * self.rig.loop.period_s)
        finally:
            self.pilot.effort[pulse.axis] = 0
        records += self.settle(pulse.axis)
        response = Response(pulse, np.frombuffer(b"".join(records), self.station.ticks.dtype))
        moved_rad, lasting_rad = response.moved_rad[pulse.axis], response.lasting_rad[pulse.axis]
        # What it has slid back counts as sag.
        slid_rad = np.clip(moved_rad - lasting_rad, -SLIDE_RAD, SLIDE_RAD)
        self.pilot.centre_rad[pulse.axis] = self.position_rad[pulse.axis] + slid_rad
        return response

    def mover(self, response: Response) -> int:
        """The axis that took the pulse. A heavy link shakes light ones, so joints compare by energy."""
        is_joint = response.pulse.axis < self.rig.joint_axes.stop
        axes = self.rig.joint_axes if is_joint else self.rig.wheel_axes
        inertia = self.rig.mechanism.inertia_kg_m2 if is_joint and self.rig.mechanism else 1.0
        return axes.start + int(np.argmax(np.multiply(inertia, response.moved_rad[axes] ** 2)))

    def first_pulse(self, axis: int, sign: int) -> Pulse:
        """Without friction it would move the axis by about a step."""
        loop, mechanism = self.rig.loop, self.rig.mechanism
        if mechanism and axis < mechanism.joints and self.rig.takes_speeds:
            width_s = max(STRONGEST_PULSE_RAD / self.ceiling(axis), loop.period_s)
            effort = JOINT_TRAVEL.step_rad / width_s
        elif mechanism and axis < mechanism.joints:
            inertia = mechanism.inertia_kg_m2[axis]
            width_s = max(math.sqrt(2 * STRONGEST_PULSE_RAD * inertia / self.ceiling(axis)), loop.period_s)
            effort = min(inertia * JOINT_TRAVEL.step_rad / (width_s * WATCH_S), self.ceiling(axis))
        else:
            width_s, effort = WHEEL_PULSE_S, WHEEL_FIRST_SHARE * self.ceiling(axis) / CEILING_SHARE
        return Pulse(axis, sign * effort, max(round(width_s * loop.rate_hz), 1))

    def ceiling(self, axis: int) -> float:
        if self.rig.mechanism and axis < self.rig.mechanism.joints:
            return CEILING_SHARE * self.rig.joint_effort_limits[axis]
        assert self.rig.chassis
        return CEILING_SHARE * self.rig.chassis.voltage_limit_v

    def steps(self, pulse: Pulse, must_last: bool = False) -> Iterator[Response]:
        """Fires pulses, each stronger after one that did too little. Ends when the strongest does so.

        With `must_last`, what the axis slides back afterwards counts only half.
        """
        axis, step_rad = pulse.axis, self.travel(pulse.axis).step_rad
        ceiling, longest = self.ceiling(axis), MAX_STRETCH * self.first_pulse(axis, 1).ticks
        while pulse.ticks <= longest:
            response = self.fire(pulse)
            mover = self.mover(response)
            yield response
            peak_rad, lasting_rad = abs(response.moved_rad[mover]), abs(response.lasting_rad[mover])
            if (max(lasting_rad, peak_rad / 2) if must_last else peak_rad) >= step_rad:
                continue
            if abs(pulse.effort) < ceiling:
                is_stuck = peak_rad < STUCK_SHARE * step_rad
                stronger = abs(pulse.effort) * (GROWTH_WHILE_STUCK if is_stuck else GROWTH)
                pulse = Pulse(axis, math.copysign(min(stronger, ceiling), pulse.effort), pulse.ticks)
            else:
                pulse = Pulse(axis, pulse.effort, math.ceil(GROWTH * pulse.ticks))

    def is_step(self, response: Response) -> bool:
        return abs(response.moved_rad[self.mover(response)]) >= self.travel(response.pulse.axis).step_rad
