"""The regression plot: prediction against target, one panel per output."""

import math
from pathlib import Path

from matplotlib.figure import Figure

from ...rt_loop.compiler import Floats
from .scores import score

_MOST_POINTS = 4000
_PANELS_PER_ROW = 4
_PANEL_INCHES = 3.0


def draw_regression(path: Path, targets: Floats, predictions: Floats, title: str) -> None:
    outputs = targets.shape[1]
    columns = min(outputs, _PANELS_PER_ROW)
    rows = math.ceil(outputs / columns)
    figure = Figure(
        figsize=(max(columns, 2) * _PANEL_INCHES, rows * _PANEL_INCHES + 0.4), layout="constrained"
    )
    figure.suptitle(title)
    shown = slice(None, None, math.ceil(len(targets) / _MOST_POINTS))
    for k, r2 in enumerate(score(targets, predictions)["r2_per_output"]):
        axes = figure.add_subplot(rows, columns, k + 1, xlabel="measured", ylabel="predicted")
        axes.plot(targets[shown, k], predictions[shown, k], ".", markersize=2, alpha=0.4)
        ends = (targets[:, k].min(), targets[:, k].max())
        axes.plot(ends, ends, color="black", linewidth=0.8)
        axes.set_title(f"output {k + 1}" + ("" if r2 is None else f", R² {r2:.3f}"))
    figure.savefig(path, dpi=100)
