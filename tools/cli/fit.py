"""`gazed fit`: trains the network off line and scores it on rows that it has not seen."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from ...config.errors import InputError, Refusal
from ..fit.arrays import MOST_COLUMNS, read_arrays
from ..fit.outcome import Fit, Outcome, rows_to_train
from ..fit.plot import draw_regression
from ..fit.regression import default_hidden, fit_arrays
from ..fit.scores import score
from ..fit.training import TRAINERS
from ..table_file import TABLE_SUFFIXES
from .common import bounded, show
from .table import table

ARRAY_SUFFIXES = (".npz", ".mat", *TABLE_SUFFIXES)
OTHER_TABLE_SUFFIXES = (".xlsx", ".npy", ".h5", ".pkl")
MOST_HIDDEN = 256
MOST_SIZES = 16


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a recording, a CSV, or .npz or .mat with X and Y"
    )
    parser.add_argument(
        "--holdout",
        type=bounded(float, 0, 0.9),
        default=0.2,
        metavar="F",
        help="share of the rows, at the end, to score and not train on (default 0.2)",
    )
    parser.add_argument(
        "--hidden", type=_sizes, metavar="N[,N...]", help="tanh units; a list such as 0,4,8 is a sweep"
    )
    parser.add_argument(
        "--outputs",
        type=bounded(int, 1, MOST_COLUMNS),
        metavar="N",
        help="the file has one table in place of X and Y, and its last N columns are the targets",
    )
    parser.add_argument(
        "--method", type=str.lower, choices=list(TRAINERS), help="default: both, and their mean"
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="default: NAME-fit.png, in this directory")
    parser.add_argument("--dry-run", action="store_true", help="score a recording, and write no weights")


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.file
    if not os.path.isfile(path):
        raise InputError(
            f"{path} is not a file; give a recording, a CSV, or .npz or .mat with arrays X and Y"
        )
    plot = arguments.plot or Path(f"{path.stem}-fit.png")
    if plot.suffix.lower() != ".png" or not _is_writable(plot):
        raise InputError(
            f"cannot write the plot to {plot}; give --plot a .png in a directory you can write to"
        )
    methods = [arguments.method] if arguments.method else list(TRAINERS)
    weights = refusal = None
    if path.suffix.lower() in ARRAY_SUFFIXES:
        X, Y = read_arrays(path, arguments.outputs)
        sizes, training_rows = (
            arguments.hidden or [default_hidden(X.shape[1])],
            rows_to_train(len(Y), arguments.holdout),
        )
        outcomes = [
            fit_arrays(X, Y, training_rows, methods, sizes, lambda text: print(text, file=sys.stderr))
        ]
    elif arguments.outputs or path.suffix.lower() in OTHER_TABLE_SUFFIXES:
        raise InputError(
            f"{path}: fit reads arrays from .csv, .npz or .mat; save it as CSV, or with numpy.savez"
        )
    else:
        from ..fit.recording import fit_recording, save_weights

        trained = fit_recording(path, arguments.holdout, methods, arguments.hidden)
        outcomes = trained.outcomes
        try:
            weights = None if arguments.dry_run else str(save_weights(trained))
        except Refusal as error:
            refusal = Refusal(f"No weights were written. {error}")

    first = outcomes[0]
    kind = "held-out" if first.scored.start else "training"
    rows = len(first.targets[first.scored])
    title = f"{first.chosen.method}, {first.chosen.hidden} tanh units, {rows} {kind} rows"
    draw_regression(plot, outcomes, title)
    document = _result(first, first.chosen) | {
        "training_rows": first.training_rows,
        "held_out_rows": len(first.targets) - first.training_rows,
        "fits": [_result(outcome, fit) for outcome in outcomes for fit in outcome.fits],
        "plot": str(plot),
        "weights": weights,
    }
    show(arguments, document, _describe(document, title))
    if refusal:
        raise refusal
    return 0


def _is_writable(path: Path) -> bool:
    if os.path.exists(path):
        return os.path.isfile(path) and os.access(path, os.W_OK)
    return os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)


def _result(outcome: Outcome, fit: Fit) -> dict[str, Any]:
    scores = score(outcome.targets[outcome.scored], fit.predictions[outcome.scored])
    return {"targets": outcome.name, "method": fit.method, "hidden": fit.hidden} | scores


def _describe(document: dict[str, Any], title: str) -> str:
    columns = {key: key for key in ("targets", "method", "hidden")} | {
        "nmse": "nMSE",
        "r2": "R²",
        "mse": "MSE",
    }
    rows = [list(columns.values()), *([fit[key] for key in columns] for fit in document["fits"])]
    lines = [table(rows), "", f"Plotted in {document['plot']}: {title}."]
    if document["weights"]:
        lines.append(f"The daemon will start from the online weights, now in {document['weights']}.")
    return "\n".join(lines)


def _sizes(text: str) -> list[int]:
    sizes = sorted({bounded(int, 0, MOST_HIDDEN)(size) for size in text.replace(",", " ").split()})
    if not 1 <= len(sizes) <= MOST_SIZES:
        raise argparse.ArgumentTypeError(f"give 1 to {MOST_SIZES} sizes, such as 8 or 0,4,8")
    return sizes
