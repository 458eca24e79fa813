"""`gazed bench`: each figure beside its peer, measured in the same run."""

import argparse
import dataclasses
import importlib
import os
import sys

from ..research.bench.figure import Figure
from .common import show
from .table import table

# Each is a module of tools/research/bench with `measure() -> Iterator[Figure]`.
NAMES = (
    "ekf-openblas",
    "ekf-filterpy",
    "wake-p99",
    "tick-wam",
    "read-to-write",
    "wake-flood",
    "estop",
    "cold-start",
)


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "name", metavar="NAME", nargs="?", choices=NAMES, help=f"one of {', '.join(NAMES)}; default: all"
    )


def run(arguments: argparse.Namespace) -> int:
    # Before NumPy loads OpenBLAS, so that the peer runs the kernel made for this processor.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    figures: list[Figure] = []
    for name in [arguments.name] if arguments.name else NAMES:
        print(f"measuring {name}", file=sys.stderr)
        figures += importlib.import_module(
            f"..research.bench.{name.replace('-', '_')}", __package__
        ).measure()
    rows = [("name", "ours", "peer", "peer/ours", "peer's name", "note"), *map(_row, figures)]
    show(arguments, [dataclasses.asdict(figure) for figure in figures], table(rows))
    return 0


def _row(figure: Figure) -> tuple[str, ...]:
    peer = "missing" if figure.peer is None else f"{figure.peer:.2f} {figure.unit}"
    ratio = f"{figure.peer / figure.ours:.2f}" if figure.peer and figure.ours else "-"
    return figure.name, f"{figure.ours:.2f} {figure.unit}", peer, ratio, figure.peer_name, figure.note
