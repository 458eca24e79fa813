"""`gazed report`."""

import argparse
import os
from pathlib import Path

from ...config.errors import InputError
from ...daemon.disk import replace_file
from ..report.digest import digest
from ..report.page import BEGINNING, render
from .common import show


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a recording")
    parser.add_argument(
        "-o", "--out", metavar="PAGE", type=Path, help="default: beside FILE, or here if that is read-only"
    )


def run(arguments: argparse.Namespace) -> int:
    file: Path = arguments.file
    directory = file.parent if os.access(file.parent, os.W_OK) else Path()
    page: Path = arguments.out or directory / f"{file.stem}.html"
    try:
        if page.exists() and not _is_replaceable(page):
            raise InputError(f"{page} exists and is not a report. Give another name with --out.")
        found = digest(file)
        replace_file(page, render(found).encode(errors="replace"))
    except OSError as error:
        raise InputError(f"{page}: {error.strerror}. Give another place with --out.") from None
    show(arguments, {"report": str(page)} | found.summary(), f"Wrote {page}")
    return 0


def _is_replaceable(page: Path) -> bool:
    if not page.is_file():
        return False
    with page.open("rb") as file:
        return file.read(len(BEGINNING)) in (b"", BEGINNING.encode())
