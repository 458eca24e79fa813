"""A rover behind an emulated RoboClaw."""

from typing import Any

from ....config.devices.roboclaw import RoboclawSection
from ....config.errors import InputError
from ....config.rig import Rig
from ..world import World
from .plant import ALL_FAULTS, STEP_S, RoverPlant, RoverSetup
from .roboclaw import RoboclawEmulator

FAULTS_AT_S = 15.0
SETUPS = {
    "real": RoverSetup(flaws="real"),
    "real-unseen": RoverSetup(flaws="unseen"),
    "nominal": RoverSetup(),
    "faults": RoverSetup(faults=ALL_FAULTS, faults_at_s=FAULTS_AT_S),
    "family": RoverSetup(build="family"),
    "paper": RoverSetup(build="paper"),
    "track": RoverSetup(),
    "dock": RoverSetup(flaws="real"),
    "paper-track": RoverSetup(build="paper"),
    "backlash": RoverSetup(backlash_deg=0.5),
    "jitter": RoverSetup(read_jitter_s=0.0003),
    "lossy": RoverSetup(lost_packets=0.01),
}


def wire_rover(rig: Rig, setup: RoverSetup, seed: int) -> tuple[RoverPlant, RoboclawEmulator]:
    """For any world with wheels. Advance the emulator, then step the plant, every STEP_S."""
    section = rig.devices.wheels
    if rig.chassis is None or not isinstance(section, RoboclawSection):
        raise InputError(
            'Only wheels on a RoboClaw can be simulated. Set devices.wheels.driver = "roboclaw".'
        )
    plant = RoverPlant(rig.chassis, setup, seed, rig.link_delays_s()[rig.wheel_axes])
    roboclaw = RoboclawEmulator(section, plant, seed)
    roboclaw.read_jitter_s, roboclaw.lost_packets = setup.read_jitter_s, setup.lost_packets
    roboclaw.patience_s = rig.loop.overrun_after_ms / 1e3
    return plant, roboclaw


class RoverWorld(World):
    def __init__(self, rig: Rig, scenario: str | RoverSetup = "nominal", seed: int = 0) -> None:
        if isinstance(scenario, str) and scenario not in SETUPS:
            raise InputError(f"A rover has no scenario {scenario!r}. Choose from: {', '.join(SETUPS)}.")
        setup = SETUPS[scenario] if isinstance(scenario, str) else scenario
        self.plant, self.roboclaw = wire_rover(rig, setup, seed)
        super().__init__(STEP_S, {"wheels": self.roboclaw})

    def step(self) -> None:
        self.plant.step()

    def effort(self) -> list[float]:
        return self.plant["voltage_v"].tolist()

    def truth(self) -> dict[str, Any]:
        return {"pose": self.plant.pose.tolist(), "wheel_speed_rad_s": self.plant.wheel_rad_s.tolist()}

    def position_rad(self) -> list[float]:
        return self.plant["wheel_rad"].tolist()
