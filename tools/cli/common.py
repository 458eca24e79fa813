"""Arguments and output that several commands share. Imports nothing heavy."""

import argparse
import json
import math
from collections.abc import Callable
from typing import Any


def add_rig_argument(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "rig", metavar="RIG", nargs="?" if optional else None, help="a preset's name or a TOML file"
    )
    add_set_argument(parser)


def add_set_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting; may be repeated"
    )


def bounded(kind: type[float] | type[int], low: float, high: float) -> Callable[[str], Any]:
    """An argument type: a number from `low` to `high`."""

    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            noun = "whole number" if kind is int else "number"
            raise argparse.ArgumentTypeError(f"{text!r} is not a {noun} from {low:g} to {high:g}")
        return value

    return parse


def show(arguments: argparse.Namespace, document: Any, text: str) -> None:
    """Prints a command's result: the document with `--json`, else the text."""
    print(json.dumps(document, allow_nan=False) if arguments.json else text)
