"""What a fit gives, whatever its source."""

from dataclasses import dataclass

from ...config.errors import InputError
from ...rt_loop.compiler import Floats

FEWEST_TRAINING_ROWS = 10


@dataclass(frozen=True, eq=False)
class Fit:
    method: str
    hidden: int
    predictions: Floats  # for every row


@dataclass(frozen=True)
class Outcome:
    name: str
    targets: Floats  # NaN where a row says nothing about an output
    training_rows: int
    fits: list[Fit]
    chosen: Fit

    @property
    def scored(self) -> slice:
        """The held-out rows, or all if there are none."""
        return slice(self.training_rows if self.training_rows < len(self.targets) else 0, None)


def rows_to_train(rows: int, holdout: float) -> int:
    training_rows = round(rows * (1.0 - holdout))
    if training_rows < FEWEST_TRAINING_ROWS or (holdout and training_rows == rows):
        raise InputError(
            f"{rows} rows leave {training_rows} to train on and {rows - training_rows} to score, and "
            f"it takes {FEWEST_TRAINING_ROWS} and 1; bring more rows or change --holdout"
        )
    return training_rows
