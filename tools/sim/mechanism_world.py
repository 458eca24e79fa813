"""A world whose axes are the joints of one mechanism."""

from typing import Any

from .mechanism import MechanismPlant
from .world import Emulator, World


class MechanismWorld(World):
    def __init__(self, plant: MechanismPlant, emulators: dict[str, Emulator[Any]]) -> None:
        super().__init__(plant.step_s, emulators)
        self.plant = plant

    def effort(self) -> list[float]:
        return self.plant.applied_nm.tolist()

    def position_rad(self) -> list[float]:
        return self.plant.position_rad.tolist()

    def truth(self) -> dict[str, Any]:
        return self.plant.truth()
