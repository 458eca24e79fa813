"""A link whose delay is not quite what the rig file states, and wanders."""

import math

import numpy as np

LARGEST_ERROR_S, LARGEST_WANDER_S = 0.015, 0.005
FULL_SIZE_FROM_S = 0.06
"""A shorter delay has errors in proportion."""
WANDER_PERIODS_S = (5.0, 30.0)
FADE_IN_S = 1.0


class DelayError:
    """Samples that are only held back in the loop can be later than that, but no earlier."""

    def __init__(self, error_s: float = 0.0, wander_s: float = 0.0, seed: int = 0) -> None:
        random = np.random.default_rng([seed, *b"wander"])
        self.error_s, self.wander_s = error_s, wander_s
        self._rates_rad_s = (math.tau / random.uniform(*WANDER_PERIODS_S, 2)).tolist()
        self._phases_rad = random.uniform(0, math.tau, 2).tolist()
        self.since_s = -math.inf

    @classmethod
    def drawn(cls, link_s: float, injected_s: float, seed: int) -> "DelayError":
        random, share = (
            np.random.default_rng([seed, *b"link"]),
            min((link_s + injected_s) / FULL_SIZE_FROM_S, 1),
        )
        wander_s = share * random.uniform(0, LARGEST_WANDER_S)
        error_s = random.uniform(max(-share * LARGEST_ERROR_S, wander_s - link_s), share * LARGEST_ERROR_S)
        drawn = cls(error_s, wander_s, seed)
        # An injected delay applies to tracking alone, and so does its error: whoever tracks sets the time.
        drawn.since_s = math.inf if injected_s else -math.inf
        return drawn

    def at(self, time_s: float) -> float:
        (a, b), (phase_a, phase_b) = self._rates_rad_s, self._phases_rad
        wander = (math.sin(a * time_s + phase_a) + math.sin(b * time_s + phase_b)) / 2
        return (self.error_s + self.wander_s * wander) * min(
            max((time_s - self.since_s) / FADE_IN_S, 0.0), 1.0
        )
