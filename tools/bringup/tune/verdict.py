"""Tries new gains against the rig file's, on runs that the search never saw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....config.load import change
from ....config.rig import Rig
from ..calibrate.estimate import Reading, Result

Changes: TypeAlias = dict[str, Any]
SEARCH_SEED = 1000
# A seed, then factors on the inertia, the friction and the delay.
AS_FOUND = ((2000, (1.0, 1.0, 1.0)), (2001, (1.0, 1.0, 1.0)))
PERTURBED = ((2002, (0.8, 0.7, 1.1)), (2003, (1.3, 1.3, 1.1)))
# Two runs of a sticky joint differ by a tenth for no reason.
BETTER, NO_WORSE = 0.9, 1.15
UNSTABLE_FACTOR = 10.0


class Score(NamedTuple):
    error: float
    is_stable: bool
    load: float = 0.0
    """The busiest joint's RMS torque, over what it can sustain."""
    buzz: float = 0.0

    @property
    def cost(self) -> float:
        return self.error * (1.0 if self.is_stable else UNSTABLE_FACTOR)


Scorer: TypeAlias = Callable[[Rig, int, tuple[float, float, float]], Score]


@dataclass(frozen=True)
class Trial:
    scores: list[Score]

    @property
    def errors(self) -> Any:
        """A row for the plant as found, and one for the perturbed plants."""
        return np.reshape([score.error for score in self.scores], (2, -1))

    @property
    def costs(self) -> Any:
        return np.reshape([score.cost for score in self.scores], (2, -1)).mean(axis=1)

    @property
    def load(self) -> float:
        return float(np.mean([score.load for score in self.scores[: len(AS_FOUND)]]))

    def matches(self, other: "Trial") -> bool:
        is_stable = all(score.is_stable for score in self.scores)
        return is_stable and bool(self.costs.sum() <= NO_WORSE * other.costs.sum())

    def beats(self, other: "Trial") -> bool:
        return self.matches(other) and bool(np.all(self.costs <= other.costs * (BETTER, NO_WORSE)))


@dataclass(frozen=True)
class Contest:
    """For one part. `facts` are what the recording showed, and go with any gains."""

    part: str
    law_key: str
    unit: str
    score: Scorer
    facts: Changes

    def judge(self, rig: Rig, readings: list[Reading], gains: Mapping[str, Sequence[Changes]]) -> Result:
        """`gains` has each law's candidates, boldest first. No law may suffer. Gains alone must gain."""
        changes, readings, has_gained, shortfall = dict(self.facts), list(readings), False, ""
        for law, candidates in gains.items():
            before = self._trial(rig, law, {})
            chosen, after = self._choose(rig, law, changes, candidates, before)
            if chosen is None:
                refusal = f"No gains for {law} were both stable and as good as the rig file's. Those stay."
                return Result(self.part, readings, shortfall=refusal)
            changes |= chosen
            if not shortfall and after.load > 1:
                shortfall = (
                    f"On the test's motion {law} needs {after.load:.2f} times mechanism.sustained_torque_nm, "
                    "and the loop would stop that. Lower the friction or the load, or fit stronger motors."
                )
            has_gained |= after.beats(before)
            for plant, old, new in zip(("", ", perturbed"), before.errors, after.errors, strict=True):
                stated, found, sd = (1e3 * float(x) for x in (old.mean(), new.mean(), new.std()))
                readings.append(Reading(f"{law} error{plant}", self.unit, stated, found, sd))
        if not (has_gained or self.facts):
            return Result(
                self.part, readings, shortfall="No gains were a tenth better than the rig file's. Those stay."
            )
        return Result(self.part, readings, changes, shortfall)

    def _choose(
        self, rig: Rig, law: str, settled: Changes, candidates: Sequence[Changes], before: Trial
    ) -> tuple[Changes | None, Trial]:
        """Gains that are better; else the old ones, if they bear what is `settled`; else any that do."""
        tried = []
        for candidate in candidates:
            tried.append((candidate, after := self._trial(rig, law, settled | candidate)))
            if after.beats(before):
                return candidate, after
        kept = self._trial(rig, law, settled) if settled else before
        return next((pair for pair in [({}, kept), *tried] if pair[1].matches(before)), (None, kept))

    def _trial(self, rig: Rig, law: str, changes: Changes) -> Trial:
        tried = change(rig, changes | {self.law_key: law})
        return Trial([self.score(tried, seed, factors) for seed, factors in AS_FOUND + PERTURBED])


def significant(value: float) -> float:
    return float(f"{value:.3g}")


def delay_facts(rig: Rig, role: str, axes: slice, delay_s: Any, tolerance_s: float) -> Changes:
    """A new `link_delay_ms`, if the measured one differs by more than the tolerance."""
    delays_s = np.array(rig.link_delays_s())
    if abs(delays_s[axes] - delay_s).max() <= tolerance_s:
        return {}
    delays_s[axes] = delay_s
    delays_ms = np.rint(1e3 * delays_s[rig.axes_of(role)]).tolist()
    return {f"devices.{role}.link_delay_ms": delays_ms if len(set(delays_ms)) > 1 else delays_ms[0]}
