"""`gazed papers`: repeats the comparisons of the papers that the laws come from."""

import argparse
import dataclasses
import importlib
import sys

from .common import bounded, show
from .table import table

# Each is a module of tools/papers with `compare(seeds) -> Comparison`.
NAMES = ("training", "feedforward", "wheels")


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "name", metavar="NAME", nargs="?", choices=NAMES, help=f"one of {', '.join(NAMES)}; default: all"
    )
    parser.add_argument(
        "--seeds", type=bounded(int, 1, 1000), default=3, metavar="N", help="median of N seeds (default 3)"
    )


def run(arguments: argparse.Namespace) -> int:
    comparisons = {}
    for name in [arguments.name] if arguments.name else NAMES:
        print(f"comparing {name}", file=sys.stderr)
        module = importlib.import_module(f"..research.papers.{name}", __package__)
        comparisons[name] = module.compare(range(arguments.seeds))
    document = {name: dataclasses.asdict(comparison) for name, comparison in comparisons.items()}
    text = "\n\n".join(f"{each.title}\n{table([each.columns, *each.rows])}" for each in comparisons.values())
    show(arguments, document, text)
    return 0
