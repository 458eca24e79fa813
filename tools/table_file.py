"""Reads a table of numbers from a CSV file, as loggers and spreadsheets save it."""

import csv
import math
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..config.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_FILE_BYTES = 256 * 1024 * 1024
MAX_ROWS = 2_000_000
MAX_COLUMNS = 5000
SAMPLE_ROWS = 200
"""The header is among this many rows at the top, and they show the separator."""
SEPARATORS = (",", ";", "\t", "|", " ")

_NUMBER = re.compile(r"[+\-\N{MINUS SIGN}]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"\W?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"[+\-\N{MINUS SIGN}]?[1-9][0-9]{0,2}([,.'\xa0\u202f])[0-9]{3}(\1[0-9]{3})*((?!\1)[.,][0-9]+)?"
)
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|#+$)|%|//|```")  # Not the errors of spreadsheets, as #REF!.
_COMMENT_MARK = re.compile(r"^(#|%|//)\s*(units?\s*[:=]\s*)?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[]?([mun]?s|sec|seconds|m?g|dps|(rad|deg|°|m) ?/ ?s.{0,3})[)\]]?", re.IGNORECASE)
_Row = tuple[int, list[str]]


def spelled(*units: tuple[str, float]) -> dict[str, float]:
    """Each unit's scale, under each of its spellings."""
    return {name: scale for names, scale in units for name in names.split()}


TIME_UNITS = spelled(
    ("s sec secs second seconds", 1.0),
    ("ms msec millis millisec milliseconds", 1e-3),
    ("us usec micros microsec microseconds", 1e-6),
    ("ns nsec nsecs nanos nanosec nanoseconds", 1e-9),
)


class Table:
    """`is_wanted` tells the headings that the caller knows, which sets the header apart from a title."""

    def __init__(self, path: str | Path, is_wanted: Callable[[str], object] = lambda heading: False) -> None:
        self.path, self._text = path, _read_text(path)
        self._separator = max(SEPARATORS, key=self._share_of_numbers)
        top = list(islice(self._rows(self._separator), SAMPLE_ROWS))
        body = _lower_half(top)
        width = max(map(len, body), default=0)
        if max((len(cells) for _, cells in top), default=0) > MAX_COLUMNS:
            raise self.error(f"the limit is {MAX_COLUMNS} columns. Keep fewer")
        self.numeric_columns = sorted({at for cells in body for at, c in enumerate(cells) if _is_value(c)})
        """Those that hold numbers near the top of the file."""
        worded = {at for cells in body for at, cell in enumerate(cells) if cell.lower() not in _MISSING}
        self.text_columns = sorted(worded.difference(self.numeric_columns))
        header_line, self._header = self._find_header(top, width, is_wanted)
        # With no header to end them, titles are told from data by having few numbers.
        fewest = 1 if self._header else len(self.numeric_columns) // 2 + 1
        self._first_line = next(
            (line for line, cells in top if line > header_line and self._numbers(cells) >= fewest), math.inf
        )
        above = [(line, cells) for line, cells in top if header_line != line < self._first_line]
        self.has_header = bool(self._header)
        self.headings = self._uncommented(self._header) or [""] * width
        """With any unit from a line of its own, as in `wx (deg/s)`."""
        self.remarks: list[str] = []
        """The other titles and comments above the numbers."""
        for line, cells in above:
            self._take_in(self._uncommented(cells), line > header_line and not _COMMENT.match(cells[0]))
        self._repeated = [self._header, *(cells for _, cells in above)]

    def error(self, reason: str) -> InputError:
        return InputError(f"{self.path}: {reason}.")

    def name(self, column: int) -> str:
        return self.headings[column][:60] or f"column {column + 1}"

    def read(
        self, columns: Sequence[int], *, may_lack: bool = False
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Each row's line number, and its values. A date gives Unix seconds, and a lacking value NaN."""
        lines, values, width = array("q"), array("d"), len(self.headings)
        unfinished_line = self._text.count("\n") + 1
        last_line = self._text.rstrip(" \t\n,;|").count("\n") + 1
        marks = _Marks()
        for line, cells in self._rows(self._separator):
            if line < self._first_line or _COMMENT.match(cells[0]) or cells in self._repeated:
                continue
            if any(cells[width:]):
                raise self.error(
                    f"line {line} has more values than the header has names. "
                    "If its commas are decimal marks, separate the columns with semicolons"
                )
            if line == last_line and _TOTAL.fullmatch(cells[0]):
                continue
            if len(cells) < width and line == unfinished_line:
                cells = cells[:-1]  # A logger that was killed leaves half a row, ending in half a number.
            cells += [""] * (width - len(cells))
            for at in columns:
                cell = cells[at]
                if (value := marks.number(cell, line, at)) is not None:
                    values.append(value)
                elif may_lack and cell.lower() in _MISSING:
                    values.append(math.nan)
                else:
                    values.append(self._date_s(cell, line, at))
            lines.append(line)
        for line, at, cell in marks.ambiguous():
            raise self.error(
                f"line {line}: {self.name(at)} is {cell!r}, which is ambiguous. "
                "Use one decimal mark, and no separator of thousands"
            )
        table = np.array(values).reshape(len(lines), len(columns))
        for row, at in np.argwhere(np.isinf(table))[:1]:
            raise self.error(f"line {lines[row]}: {self.name(columns[at])} is too large. Correct that line")
        return np.array(lines), table

    def _date_s(self, cell: str, line: int, column: int) -> float:
        try:
            if _DATE.match(cell):
                date = datetime.fromisoformat(cell)
                return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
        except ValueError:
            pass
        shown = repr(cell[:40]) if cell else "empty"
        raise self.error(
            f"line {line}: {self.name(column)} is {shown}, not a plain number. Correct or remove that line"
        )

    def _rows(self, separator: str) -> Iterator[_Row]:
        lines = (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", self._text))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise self.error(f"line {reader.line_num}: {error}. Save it as CSV") from None

    def _share_of_numbers(self, separator: str) -> tuple[float, int]:
        try:
            rows = _lower_half(list(islice(self._rows(separator), SAMPLE_ROWS)))
        except InputError:
            return 0, 0
        cells = [cell for row in rows for cell in row[:MAX_COLUMNS] if cell]
        numbers = sum(map(_is_value, cells))
        return numbers / max(len(cells), 1), numbers or len(cells)

    def _uncommented(self, cells: list[str]) -> list[str]:
        if not cells or not _COMMENT_MARK.match(cells[0]):
            return cells
        first = _COMMENT_MARK.sub("", cells[0])
        return [first, *cells[1:]] if first or self._separator != " " else cells[1:]

    def _names(self, cells: list[str]) -> int:
        """How many of the columns of numbers have a word in this row; 0 if any has a number."""
        found = [cells[at] for at in self.numeric_columns if at < len(cells)]
        return 0 if any(map(_is_value, found)) else sum(cell.lower() not in _MISSING for cell in found)

    def _find_header(self, top: list[_Row], width: int, is_wanted: Callable[[str], object]) -> _Row:
        best, header = (0, 0, False, False), (0, [])
        for line, written in top:
            cells = self._uncommented(written)
            names = self._names(cells) if 2 * self._names(cells) >= len(self.numeric_columns) else 0
            if cells != written and len(cells) != width:
                names = 0
            if line == top[0][0] and _counts_from_zero(cells):
                names = width
            rank = (sum(bool(is_wanted(c)) for c in cells), names, len(cells) == width, cells == written)
            is_units = all(_UNIT.fullmatch(cell) for cell in cells if cell)
            if rank[:2] > (0, 0) and rank > best and not (is_units and (header[1] or not rank[0])):
                best, header = rank, (line, written)
            elif self._numbers(written) == len(self.numeric_columns) > 0:
                break
        return header

    def _numbers(self, cells: list[str]) -> int:
        is_comment = _COMMENT.match(cells[0])
        return (
            0 if is_comment else sum(_is_value(cells[at]) for at in self.numeric_columns if at < len(cells))
        )

    def _take_in(self, cells: list[str], is_below_header: bool) -> None:
        fits = len(cells) == len(self.headings) and sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > 1
        if self._header and cells != self._uncommented(self._header) and (fits or is_below_header):
            units = ["" if cell.lower() in _MISSING else cell.strip("()[]-") for cell in cells]
            units += [""] * len(self.headings)
            self.headings = [f"{h} ({u})" if u else h for h, u in zip(self.headings, units, strict=False)]
        else:
            self.remarks.append(" ".join(cells))


class _Marks:
    """Reads numbers, and keeps the evidence on whether 1,250 is about one or about a thousand."""

    def __init__(self) -> None:
        self._decimal: set[tuple[int, str]] = set()
        self._doubtful: dict[tuple[int, str], tuple[int, int, str]] = {}

    def number(self, cell: str, line: int, column: int) -> float | None:
        if _NUMBER.fullmatch(cell):
            mark = "," if "," in cell else "."
            if mark in cell and (column, mark) not in self._decimal:
                if _THOUSANDS.fullmatch(cell):
                    self._doubtful.setdefault((column, mark), (line, column, cell))
                else:
                    self._decimal.add((column, mark))
        elif grouped := _GROUPED.fullmatch(cell):
            if grouped[1] in ",.":
                self._decimal.add((column, "," if grouped[1] == "." else "."))
            cell = cell.replace(grouped[1], "")
        else:
            return None
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))

    def ambiguous(self) -> Iterator[tuple[int, int, str]]:
        """The line, column and text of each first such number. With no evidence the mark is a point."""
        marks = {mark for _, mark in self._decimal} or {"."}
        for key, place in self._doubtful.items():
            if key not in self._decimal and marks != {key[1]}:
                yield place


def _read_text(path: str | Path) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a CSV file.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as CSV in UTF-8.") from None
    if len(text) > MAX_FILE_BYTES or text.count("\n") > MAX_ROWS:
        raise InputError(f"{path}: the limit is {MAX_FILE_BYTES >> 20} MiB and {MAX_ROWS:,} rows. Cut it.")
    return text


def _lower_half(rows: list[_Row]) -> list[list[str]]:
    """Of the rows that are no comments. Titles and the header are above it."""
    kept = [cells for _, cells in rows if not _COMMENT.match(cells[0])]
    return kept[len(kept) // 2 :]


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell) or _DATE.match(cell))


def _counts_from_zero(cells: list[str]) -> bool:
    """The header that pandas gives columns without names."""
    names = cells[1:] if cells and not cells[0] else cells
    return len(names) > 1 and names == [str(n) for n in range(len(names))]
