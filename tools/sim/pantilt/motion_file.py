"""Reads recorded body motion from a CSV file, as loggers and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....config.errors import InputError
from ....rt_loop.compiler import Floats

MAX_FILE_BYTES = 64 * 1024 * 1024
MAX_ROWS = 1_000_000
MAX_LINES_BEFORE_HEADER = 100
MIN_ROWS, MIN_LENGTH_S = 4, 0.5
SLOWEST_HZ, FASTEST_HZ = 2.0, 20_000.0
MAX_RATE_RAD_S, MAX_ACCELERATION_M_S2 = 12.0, 200.0
MAX_GAP_PERIODS = 5.0
RATES, ACCELERATIONS = ("wx", "wy", "wz"), ("ax", "ay", "az")
SEPARATORS = (",", ";", "\t", "|", " ")

_TIME_UNITS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_RATE_UNITS = {"rads": 1.0, "radsec": 1.0} | dict.fromkeys(("degs", "degsec", "°s", "dps"), np.pi / 180)
_ACCELERATION_UNITS = {"ms2": 1.0, "ms²": 1.0, "mss": 1.0, "g": 9.80665}
_UNITS = (
    {"time": _TIME_UNITS}
    | dict.fromkeys(RATES, _RATE_UNITS)
    | dict.fromkeys(ACCELERATIONS, _ACCELERATION_UNITS)
)
_HEADING = re.compile(r"[#%\s]*(time|[wa][xyz])(?:\s*[(\[](.*)[)\]]|[_ /]+(.*))?")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_COMMENT = re.compile(r"#(?![A-Z#])")  # Spreadsheets write errors as #N/A or ####.
_Columns = dict[str, tuple[int, float]]


@dataclass(frozen=True)
class MotionLog:
    """Evenly spaced rows, in the body's axes."""

    period_s: float
    rate_rad_s: Floats
    acceleration_m_s2: Floats | None


def read_motion(path: str | Path) -> MotionLog:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a CSV file of body rates.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as CSV in UTF-8.") from None
    try:
        if len(text) > MAX_FILE_BYTES or text.count("\n") > MAX_ROWS:
            raise ValueError(f"the limit is {MAX_FILE_BYTES >> 20} MiB and {MAX_ROWS:,} rows. Cut it shorter")
        return _evenly_spaced(*_read_table(text))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {error}.") from None


def _read_table(text: str) -> tuple[list[int], Floats]:
    """Each row's line number, and the rows in SI units: time, rates, then any accelerations."""
    separator, header_line, header = _find_header(text)
    columns, width = _columns(header, strict=True), len(header)
    lines, rows = [], []
    for line, cells in _rows(text, separator):
        if line <= header_line or cells == header or _COMMENT.match(cells[0]):
            continue
        if not rows and not any(_NUMBER.fullmatch(cell.replace(",", ".")) for cell in cells):
            columns = _columns(_with_units(header, cells), strict=True)
            continue
        if any(cells[width:]):
            raise ValueError(
                f"line {line} has more values than the header has names. "
                "If its commas are decimal marks, separate the columns with semicolons"
            )
        cells += [""] * (width - len(cells))
        lines.append(line)
        rows.append([_number(cells[at], name, line) * scale for name, (at, scale) in columns.items()])
    if len(rows) < MIN_ROWS:
        raise ValueError(f"only {len(rows)} rows follow the header. Give at least {MIN_ROWS}")
    return lines, np.array(rows)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _find_header(text: str) -> tuple[str, int, list[str]]:
    top = "\n".join(text.split("\n", MAX_LINES_BEFORE_HEADER)[:MAX_LINES_BEFORE_HEADER])
    best: _Columns = {}
    for separator in SEPARATORS:
        for line, cells in _rows(top, separator):
            cells = cells[1:] if separator == " " and cells[0] in ("#", "%") else cells
            columns = _columns(cells, strict=False)
            if all(name in columns for name in ("time", *RATES)):
                return separator, line, cells
            best = max(best, columns, key=len)
    missing = ", ".join(name for name in ("time", *RATES) if name not in best)
    raise ValueError(f"no column named {missing}. The header must name time,wx,wy,wz, and may add ax,ay,az")


def _columns(cells: list[str], strict: bool) -> _Columns:
    """The place of each known heading, and what takes its unit to SI."""
    found: _Columns = {}
    for at, cell in enumerate(cells):
        if not (heading := _HEADING.fullmatch(cell.lower())):
            continue
        name, unit = heading[1], re.sub(r"[\s_/^]", "", heading[2] or heading[3] or "")
        scale = _UNITS[name].get(unit) if unit else 1.0
        if strict and scale is None and heading[2]:
            raise ValueError(f"the unit of column {cell[:40]!r} is not known. Use s, rad/s and m/s^2")
        if strict and scale and name in found:
            raise ValueError(f"two columns are named {name}. Remove one")
        if scale or heading[2]:
            found[name] = at, scale or 1.0
    missing = [name for name in ACCELERATIONS if name not in found]
    if strict and 0 < len(missing) < len(ACCELERATIONS):
        raise ValueError(f"no column named {', '.join(missing)}. Give all of ax,ay,az or none")
    return {name: found[name] for name in _UNITS if name in found}


def _with_units(header: list[str], units: list[str]) -> list[str]:
    """Some loggers put the units on a line below the names."""
    bare = [unit.strip("()[]-") for unit in units] + [""] * len(header)
    return [f"{name} ({unit})" if unit else name for name, unit in zip(header, bare, strict=False)]


def _number(cell: str, name: str, line: int) -> float:
    text = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        shown = repr(cell[:40]) if cell else "empty"
        raise ValueError(f"line {line}: {name} is {shown}, not a plain number. Correct or remove that line")
    return float(text)


def _evenly_spaced(lines: list[int], table: Floats) -> MotionLog:
    limits = [np.finfo(float).max / 2] + [MAX_RATE_RAD_S] * 3 + [MAX_ACCELERATION_M_S2] * 3
    for row, column in np.argwhere(np.abs(table) > limits[: table.shape[1]])[:1]:
        raise ValueError(
            f"line {lines[row]}: {list(_UNITS)[column]} is {table[row, column]:g}, too large for a vehicle "
            "in rad/s and m/s^2. If the unit is another, name it in the header, as in wx (deg/s)"
        )
    times_s = table[:, 0] - table[0, 0]
    steps_s = np.diff(times_s)
    for row in np.flatnonzero(steps_s <= 0)[:1]:
        raise ValueError(
            f"line {lines[row + 1]}: time does not increase. "
            "Sort the rows, remove repeated ones, and save time with all its digits"
        )
    usual_s = float(np.median(steps_s))
    if not 1 / FASTEST_HZ <= usual_s <= 1 / SLOWEST_HZ:
        raise ValueError(
            f"rows are {usual_s:g} s apart, outside {SLOWEST_HZ:g} to {FASTEST_HZ:g} Hz. "
            "If time is not in seconds, name its unit in the header, as in time (ms)"
        )
    for row in np.flatnonzero(steps_s > MAX_GAP_PERIODS * usual_s)[:1]:
        raise ValueError(
            f"line {lines[row + 1]}: a gap of {steps_s[row]:g} s, where rows are {usual_s:g} s apart. "
            "Keep one unbroken stretch"
        )
    if times_s[-1] < MIN_LENGTH_S:
        raise ValueError(f"it lasts {times_s[-1]:g} s. Give at least {MIN_LENGTH_S:g} s")
    grid_s = np.linspace(0, times_s[-1], round(times_s[-1] / usual_s) + 1)
    values = np.column_stack([np.interp(grid_s, times_s, column) for column in table.T[1:]])
    return MotionLog(float(grid_s[1]), values[:, :3], values[:, 3:] if values.shape[1] > 3 else None)
