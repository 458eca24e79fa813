"""The simulated rovers: how they are built, drawn from a seed, and damaged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ....config.chassis import Chassis
from ....rt_loop.compiler import Floats, bind, kernel
from ....rt_loop.state import Box
from .dynamics import MOTOR_SHARE_OF_INERTIA, SAG_PER_W, STEP_S, Rover, step_rolling, step_slipping
from .gearmotor import draw_gearmotors, log_uniform
from .sensors import Sensors, draw_flaws, record_past, sensed, true_delay_s

BACKLASH_SUBSTEPS = 4  # A wheel that is loose from its motor is light, and the tyre stiff.
FLEX_SUBSTEPS = 2
FLUX_SPREAD = 0.15
SPREAD = 0.2
RADIUS_ERROR = 0.005
TRACK_ERROR = 0.02
_PAPER_GEAR = 62.55

# Motor constants are those seen at the wheel.
_SMALL = {
    "mass_kg": 16.0,
    "yaw_inertia_kg_m2": 0.45,
    "centre_ahead_m": 0.05,
    "wheel_inertia_kg_m2": 0.011,
    "kt_nm_a": 0.96,
    "ke_v_s": 1.2,
    "resistance_ohm": 2.0,
    "inductance_h": 0.002,
    "viscous_nm_s": 0.01,
    "coulomb_nm": 0.35,
    "sag_per_w": SAG_PER_W,
}
_PAPER = {
    "mass_kg": 32.0,
    "yaw_inertia_kg_m2": 19.455,
    "centre_ahead_m": 0.3 * 30 / 32,  # The wheels' 2 kg sit on the axle.
    "wheel_inertia_kg_m2": 0.005,
    "kt_nm_a": _PAPER_GEAR * 0.2613,
    "ke_v_s": _PAPER_GEAR * 0.02,
    "resistance_ohm": 2.5,
    "inductance_h": 0.048,
    "viscous_nm_s": 0.5,
}


@dataclass(frozen=True)
class Faults:
    payload: bool = False
    """Doubles mass and yaw inertia."""
    slope_deg: float = 0.0
    weak_left_motor: bool = False
    """Twice the resistance, and four fifths of the flux."""
    load_nm: float = 0.0
    """A steady torque against each wheel's forward direction."""


ALL_FAULTS = Faults(payload=True, slope_deg=4.0, weak_left_motor=True)


@dataclass(frozen=True)
class RoverSetup:
    build: Literal["small", "family", "paper"] = "small"
    """A 16 kg rover with tyres and friction, any of a wide family of such, or the paper's ideal one."""
    flaws: Literal["none", "real", "unseen"] = "none"
    """Of real gears, drives, encoders and links. No tuning may use the forms that `unseen` draws."""
    faults: Faults = Faults()
    faults_at_s: float = 0.0
    start_pose: tuple[float, float, float] = (0.0, 0.0, 0.0)
    odometry_errors: bool = True
    """The true radii and track differ from the rig file's. The paper's rover has none."""
    backlash_deg: float = 0.0
    """To either side, between the encoder and the wheel."""
    read_jitter_s: float = 0.0
    """Standard deviation of the instant at which the encoders are read."""
    lost_packets: float = 0.0
    """Share of requests, and of replies, that vanish."""
    battery_v: float = 24.0


class RoverPlant:
    """Its arrays are live views. Write `duty`, then `step`."""

    def __init__(
        self, chassis: Chassis, setup: RoverSetup, seed: int, link_delays_s: Sequence[float] = (0.0, 0.0)
    ) -> None:
        self.record, self.sensors = Rover.new(), Sensors.new()
        self.sensors["delay_s"] = link_delays_s
        self._setup, self._steps = setup, 0
        self._fault_step = round(setup.faults_at_s / STEP_S)
        is_paper = setup.build == "paper"
        self.record["has_tyres"] = not is_paper
        self.current_noise_a = 0.001 if is_paper else 0.03
        random = np.random.default_rng([seed, *b"rover"])
        values = {"small": _vary, "family": _draw_family, "paper": lambda _: _PAPER}[setup.build](random)
        errors = random.uniform(-1, 1, 3) * (setup.odometry_errors and not is_paper)
        for name, value in values.items():
            self[name][:] = value
        self["radius_m"][:] = chassis.wheel_radius_m * (1 + RADIUS_ERROR * errors[:2])
        self["half_track_m"][:] = chassis.half_track_m * (1 + TRACK_ERROR * errors[2])
        self["backlash_rad"][:] = math.radians(setup.backlash_deg)
        self["battery_v"][:] = self["open_circuit_v"][:] = setup.battery_v
        if setup.flaws != "none":
            self._draw_flaws(np.random.default_rng([seed, *b"flaws"]))
        self._step = bind(_step, self.record, self.sensors)
        self.sensed = bind(sensed, self.sensors, self.record)
        """A wheel's angle, speed and current as its sensors tell them, as old as the link's delay."""
        self.pose = self["pose"]
        """True x, y and heading of the axle's centre."""
        self.pose[:] = setup.start_pose
        self.duty, self.wheel_rad_s = self["duty"], self["wheel_rad_s"]

    def __getitem__(self, field: str) -> Floats:
        """A live view of any field of `Rover`, such as `speed_m_s` or `jammed`."""
        return self.record[field].reshape(-1)

    def step(self, steps: int = 1) -> None:
        """Moves on by `steps` times STEP_S."""
        if self._steps <= self._fault_step < self._steps + steps:
            self.suffer(self._setup.faults)
        self._steps += steps
        self._step(steps)

    def link_delay_s(self) -> float:
        """The true one, at present."""
        return max(true_delay_s(self.sensors[0], wheel) for wheel in range(2))

    def restart_clock(self) -> None:
        """The setup's `faults_at_s` counts from now."""
        self._steps = 0

    def suffer(self, faults: Faults) -> None:
        self["slope_rad"][:] = math.radians(faults.slope_deg)
        self["load_nm"][:] = faults.load_nm
        if faults.payload:
            self["mass_kg"][:] *= 2
            self["yaw_inertia_kg_m2"][:] *= 2
        if faults.weak_left_motor:
            self["resistance_ohm"][1] *= 2
            self["kt_nm_a"][1] *= 0.8
            self["ke_v_s"][1] *= 0.8

    def _draw_flaws(self, random: np.random.Generator) -> None:
        p = self.record[0]
        p.has_real_gears = True
        p.backlash_rad = math.radians(random.uniform(0.25, 1.0)) / 2
        flux = random.uniform(1 - FLUX_SPREAD, 1 + FLUX_SPREAD, 2)
        p.kt_nm_a[:] *= flux
        p.ke_v_s[:] *= flux
        p.inductance_h[:] = p.resistance_ohm * random.uniform(0.3e-3, 1.5e-3)
        rotor_kg_m2 = MOTOR_SHARE_OF_INERTIA * p.wheel_inertia_kg_m2
        load_kg_m2 = p.wheel_inertia_kg_m2 - rotor_kg_m2 + p.mass_kg * p.radius_m[0] ** 2 / 2
        unseen = self._setup.flaws == "unseen"
        p.gearmotors[:] = draw_gearmotors(random, unseen, p.coulomb_nm, rotor_kg_m2, load_kg_m2)
        draw_flaws(self.sensors[0], random)


@kernel
def _step(rover: Box[Rover], sensors: Box[Sensors], steps: int) -> None:
    p = rover[0]
    substeps = FLEX_SUBSTEPS if p.has_real_gears else BACKLASH_SUBSTEPS if p.backlash_rad else 1
    for _ in range(steps):
        record_past(sensors[0], p)
        if p.has_tyres:
            step_slipping(p, STEP_S / substeps, substeps)
        else:
            step_rolling(p, STEP_S, 1)


def _vary(random: np.random.Generator) -> dict[str, float]:
    varied = ("mass_kg", "yaw_inertia_kg_m2", "viscous_nm_s", "coulomb_nm")
    return _SMALL | {name: _SMALL[name] * random.uniform(1 - SPREAD, 1 + SPREAD) for name in varied}


def _draw_family(random: np.random.Generator) -> dict[str, float]:
    mass_kg, resistance_ohm, ke_v_s = (
        random.uniform(10, 25),
        log_uniform(random, 0.7, 3),
        log_uniform(random, 0.8, 1.4),
    )
    return _SMALL | {
        "mass_kg": mass_kg,
        "yaw_inertia_kg_m2": mass_kg * log_uniform(random, 0.02, 0.04),
        "resistance_ohm": resistance_ohm,
        "inductance_h": 0.001 * resistance_ohm,
        "ke_v_s": ke_v_s,
        "kt_nm_a": 0.8 * ke_v_s,
        "wheel_inertia_kg_m2": log_uniform(random, 0.008, 0.02),
        "coulomb_nm": log_uniform(random, 0.15, 0.6),
    }
