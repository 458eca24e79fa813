"""One of the papers' tables, with our figures."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]
