"""`gazed report`."""

import argparse
import os
from pathlib import Path

from ...config.errors import InputError
from ...daemon.disk import replace_file
from ..report.digest import digest
from ..report.page import BEGINNING, render
from .common import refuse_to_replace, show


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a recording")
    parser.add_argument(
        "-o", "--out", metavar="PAGE", type=Path, help="default: beside FILE, or here if that is read-only"
    )


def run(arguments: argparse.Namespace) -> int:
    file: Path = arguments.file
    directory = file.parent if os.access(file.parent, os.W_OK) else Path()
    page: Path = arguments.out or directory / f"{file.stem}.html"
    refuse_to_replace(page, BEGINNING, "a report", "--out")
    try:
        found = digest(file)
        replace_file(page, render(found).encode(errors="replace"))
    except OSError as error:
        raise InputError(f"{page}: {error.strerror}. Give another place with --out.") from None
    show(arguments, {"report": str(page)} | found.summary(), f"Wrote {page}")
    return 0
