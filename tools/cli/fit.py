"""`gazed fit`: trains the network off line and scores it on rows that it has not seen."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from ...config.errors import InputError
from ..fit.arrays import read_arrays
from ..fit.plot import draw_regression
from ..fit.regression import TRAINERS, Fit, default_hidden, fit_arrays, rows_to_train
from ..fit.scores import score
from .common import bounded, show
from .table import table

ARRAY_SUFFIXES = (".npz", ".mat")
MOST_HIDDEN = 256
MOST_SIZES = 16


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a recording, or .npz or .mat with X and Y")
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
    parser.add_argument("--method", type=str.lower, choices=list(TRAINERS), help="default: both")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="default: NAME-fit.png, in this directory")


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.file
    if not path.is_file():
        raise InputError(f"{path} is not a file; give a recording, or .npz or .mat with arrays X and Y")
    plot = arguments.plot or Path(f"{path.stem}-fit.png")
    if plot.suffix.lower() != ".png" or plot.is_dir() or not os.access(plot.parent, os.W_OK):
        raise InputError(
            f"cannot write the plot to {plot}; give --plot a .png in a directory you can write to"
        )
    methods = [arguments.method] if arguments.method else list(TRAINERS)

    X, Y = read_arrays(path)
    training_rows = rows_to_train(len(Y), arguments.holdout)
    fits: list[Fit] = []
    for fit in fit_arrays(X, Y, training_rows, methods, arguments.hidden or [default_hidden(X.shape[1])]):
        print(f"trained {fit.hidden} tanh units ({fit.method})", file=sys.stderr)
        fits.append(fit)

    scored = slice(training_rows if arguments.holdout else 0, None)
    best = min(fits, key=lambda fit: fit.validation_mse)
    results = [
        {"method": fit.method, "hidden": fit.hidden, "validation_mse": fit.validation_mse}
        | score(Y[scored], fit.predictions[scored])
        for fit in fits
    ]
    kind = "held-out" if arguments.holdout else "training"
    title = f"{best.method}, {best.hidden} tanh units, on {len(Y[scored])} {kind} rows"
    draw_regression(plot, Y[scored], best.predictions[scored], title)
    document = results[fits.index(best)] | {
        "training_rows": training_rows,
        "held_out_rows": len(Y) - training_rows,
        "fits": results,
        "plot": str(plot),
    }
    show(arguments, document, _describe(document, title))
    return 0


def _describe(document: dict[str, Any], title: str) -> str:
    columns = {"method": "method", "hidden": "hidden", "nmse": "nMSE", "r2": "R²", "mse": "MSE"}
    rows = [list(columns.values()), *([fit[key] for key in columns] for fit in document["fits"])]
    return f"{table(rows)}\n\nChosen from the training rows alone: {title}.\nPlot: {document['plot']}"


def _sizes(text: str) -> list[int]:
    sizes = sorted({bounded(int, 0, MOST_HIDDEN)(size) for size in text.replace(",", " ").split()})
    if not 1 <= len(sizes) <= MOST_SIZES:
        raise argparse.ArgumentTypeError(f"give 1 to {MOST_SIZES} sizes, such as 8 or 0,4,8")
    return sizes
