"""Which measurements a rig has, and their order."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Protocol

from ....config.errors import InputError
from ....config.load import change
from ....config.rig import Rig
from ..station import Station
from .driving import Driving
from .estimate import Result, Undetermined
from .gravity import Gravity, feels_gravity
from .guide import Guide
from .imu import Tipping
from .pointing import Pointing

PARTS = ("gravity", "camera", "wheels", "imu")


class Measurement(Protocol):
    """Its constructor and each method may raise Undetermined."""

    motion: str
    """What moves under power, if anything does."""

    def measure(self) -> None: ...

    def solve(self) -> list[Result]: ...


def parts_of(rig: Rig, only: Collection[str] = ()) -> list[str]:
    mechanism, drives = rig.mechanism, rig.chassis and rig.devices.camera
    has = (
        mechanism and feels_gravity(mechanism).any() and not rig.takes_speeds,
        drives or (mechanism and mechanism.head_axes),
        rig.chassis,
        rig.devices.imu,
    )
    parts = [part for part, present in zip(PARTS, has, strict=True) if present]
    if lacking := [part for part in only if part not in parts]:
        raise InputError(f"{rig.name} has no {lacking[0]} to calibrate. Choose from: {', '.join(parts)}.")
    return [part for part in parts if part in only or not only]


class Calibration:
    """`measure` needs the station open. `solve` is slow, and needs it no longer."""

    def __init__(self, station: Station, parts: Collection[str]) -> None:
        self._station, self._parts = station, parts
        self._measurements: dict[tuple[str, ...], Measurement] = {}
        self._results: list[Result] = []

    def measure(self) -> None:
        station = self._station
        for parts, build in self._builders().items():
            if set(parts) & set(self._parts):
                with self._attempt(parts):
                    self._measurements[parts] = build()
        powered = {parts: m for parts, m in self._measurements.items() if m.motion}
        unpowered = {parts: m for parts, m in self._measurements.items() if not m.motion}
        if powered:
            station.get_consent("\n".join(measurement.motion for measurement in powered.values()))
            station.arm()
            self._take(powered)
            station.disarm()
        station.connect()
        self._take(unpowered)

    def solve(self) -> list[Result]:
        for parts, measurement in list(self._measurements.items()):
            with self._attempt(parts):
                self._results += map(self._checked, measurement.solve())
        return [result for part in self._parts for result in self._results if result.part == part]

    def _builders(self) -> dict[tuple[str, ...], Callable[[], Measurement]]:
        station, rig = self._station, self._station.rig
        guide = Guide(station) if rig.mechanism else None
        builders: dict[tuple[str, ...], Callable[[], Measurement]] = {}
        if guide:
            builders["gravity",] = lambda: Gravity(station, guide)
        sees = bool(rig.chassis and rig.devices.camera)
        if guide and not sees:
            builders["camera",] = lambda: Pointing(station, guide)
        builders[("wheels", "camera") if sees else ("wheels",)] = lambda: Driving(station, guide)
        builders["imu",] = lambda: Tipping(station)
        return builders

    def _take(self, measurements: dict[tuple[str, ...], Measurement]) -> None:
        for parts, measurement in measurements.items():
            with self._attempt(parts):
                measurement.measure()

    @contextlib.contextmanager
    def _attempt(self, parts: tuple[str, ...]) -> Iterator[None]:
        try:
            yield
        except Undetermined as refusal:
            self._measurements.pop(parts, None)
            self._results += [Result(part, shortfall=str(refusal)) for part in parts]

    def _checked(self, result: Result) -> Result:
        try:
            change(self._station.rig, result.changes)
        except InputError as error:
            return Result(result.part, result.readings, {}, f"No rig file may say this; remount it. {error}")
        return result
