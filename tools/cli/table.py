"""Plain text tables."""

from collections.abc import Sequence


def table(rows: Sequence[Sequence[str | float | None]]) -> str:
    """The first row holds the headings."""
    cells = [[_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _text(cell: str | float | None) -> str:
    return "-" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
