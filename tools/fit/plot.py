"""The regression plot: prediction against target, one panel per output."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...rt_loop.compiler import Floats
from .outcome import Outcome
from .scores import score

_MOST_POINTS = 4000
_PANELS_PER_ROW = 4
_PANEL_INCHES = 3.0


def draw_regression(path: Path, outcomes: Sequence[Outcome], title: str) -> None:
    panels = [panel for outcome in outcomes for panel in _panels(outcome)]
    columns = max(min(len(panels), _PANELS_PER_ROW), 1)
    rows = max(math.ceil(len(panels) / columns), 1)
    figure = Figure(figsize=(max(columns, 2) * _PANEL_INCHES, rows * _PANEL_INCHES), layout="constrained")
    figure.suptitle(title)
    for number, (label, targets, predictions) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, title=label, xlabel="measured", ylabel="predicted")
        axes.plot(targets, predictions, ".", markersize=2, alpha=0.4)
        ends = np.nanmin(targets), np.nanmax(targets)
        axes.plot(ends, ends, color="black", linewidth=0.8)
    figure.savefig(path, dpi=100)


def _panels(outcome: Outcome) -> Iterator[tuple[str, Floats, Floats]]:
    targets, predictions = outcome.targets[outcome.scored], outcome.chosen.predictions[outcome.scored]
    shown = slice(None, None, math.ceil(len(targets) / _MOST_POINTS))
    scores = score(targets, predictions)
    for k, (r2, mse) in enumerate(zip(scores["r2_per_output"], scores["mse_per_output"], strict=True)):
        if mse is not None:
            label = f"{outcome.name} {k + 1}" + ("" if r2 is None else f", R² {r2:.3f}")
            yield label, targets[shown, k], predictions[shown, k]
