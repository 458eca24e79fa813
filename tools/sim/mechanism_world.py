"""A world whose axes are the joints of one mechanism."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from .mechanism_physics import Scenario, as_scenario
from .plant import Plant
from .real.link import DelayError
from .world import Emulator, World

DELAY_UPDATE_S = 0.02


class MechanismWorld(World):
    def __init__(
        self, rig: Rig, plant: Plant, emulators: dict[str, Emulator[Any]], scenario: str | Scenario, seed: int
    ) -> None:
        assert rig.mechanism
        super().__init__(plant.step_s, emulators)
        self.plant, self._head = plant, rig.mechanism.head
        self._stated_s, self._updated_s = rig.link_delays_s()[rig.joint_axes], 0.0
        self.delay_error: DelayError | None = None
        """Of the head's link."""
        link_s, injected_s = min(self._stated_s[self._head], default=0.0), rig.loop.inject_delay_ms / 1e3
        if as_scenario(scenario).forms and link_s + injected_s:
            self.delay_error = DelayError.drawn(link_s, injected_s, seed)

    @abstractmethod
    def set_link_delay(self, link_delay_ms: Sequence[float]) -> None:
        """The real delay: one value, or one for each joint."""

    def sensed_body(self) -> tuple[Floats, Floats]:
        """The body's attitude as x, y, z, w, and the IMU's error in it as a rotation vector in the world."""
        return np.array([0.0, 0.0, 0.0, 1.0]), np.zeros(3)

    def advance_to(self, time_s: float) -> None:
        if self.delay_error and time_s >= self._updated_s + DELAY_UPDATE_S:
            self._updated_s, error_s, delays_s = time_s, self.delay_error.at(time_s), list(self._stated_s)
            delays_s[self._head] = [max(delay_s + error_s, 0.0) for delay_s in delays_s[self._head]]
            self.set_link_delay([1e3 * delay_s for delay_s in delays_s])
        super().advance_to(time_s)

    def effort(self) -> list[float]:
        return self.plant.applied_nm.tolist()

    def position_rad(self) -> list[float]:
        return self.plant.position_rad.tolist()

    def truth(self) -> dict[str, Any]:
        return self.plant.truth()
