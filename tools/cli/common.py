"""Arguments and output that several commands share. Imports nothing heavy."""

import argparse
import json
import math
import os
from collections.abc import Callable
from typing import Any

from ...config.errors import InputError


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
            raise argparse.ArgumentTypeError(f"{text!r} is not a {noun} from {low:.10g} to {high:.10g}")
        return value

    return parse


def show(arguments: argparse.Namespace, document: Any, text: str) -> None:
    """Prints a command's result: the document with `--json`, else the text."""
    print(json.dumps(document, allow_nan=False) if arguments.json else text, flush=True)
    arguments.has_shown = True


def refuse_to_replace(path: os.PathLike[str], beginning: str | bytes, kind: str, option: str) -> None:
    """An output may take the place only of an empty file, or of one with that output's `beginning`."""
    if not os.path.exists(path):
        return
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            if file.read(len(beginning)) in (b"", os.fsencode(beginning)):
                return
    raise InputError(f"{path} exists and is not {kind}. Choose another name with {option}.")
