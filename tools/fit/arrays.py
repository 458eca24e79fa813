"""Reads the arrays X and Y from a NumPy, MATLAB or CSV file."""

import re
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from scipy.io.matlab import MatReadError

from ...config.errors import InputError
from ...rt_loop.compiler import Floats
from ..table_file import TABLE_SUFFIXES, Table

MOST_COLUMNS = 200
MOST_NUMBERS = 30_000_000  # in each array
LARGEST_VALUE = 1e100  # squares and their sums stay finite
_WIDEST_NUMBER_BYTES = 8


def read_arrays(path: Path, outputs: int | None = None) -> tuple[Floats, Floats]:
    """X and Y as matrices with one row per sample. With `outputs`, Y is the last columns of one table."""
    try:
        if path.suffix.lower() in TABLE_SUFFIXES:
            raw = _read_csv(path, outputs)
        else:
            raw = (_read_mat if path.suffix.lower() == ".mat" else _read_npz)(path, bool(outputs))
    except NotImplementedError:
        raise InputError(f"{path} is in a format that cannot be read; in MATLAB, save with -v7") from None
    except (
        OSError,
        ValueError,
        TypeError,
        IndexError,
        EOFError,
        MemoryError,
        MatReadError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"cannot read {path}: {error}; save X and Y again as plain numeric arrays") from None
    matrices = [_matrix(path, name, array) for name, array in raw.items()]
    if outputs and outputs >= matrices[0].shape[1]:
        raise InputError(f"{path}: --outputs {outputs} leaves no input among {matrices[0].shape[1]} columns")
    X, Y = np.hsplit(matrices[0], [-outputs]) if outputs else matrices
    if len(X) != len(Y) and X.shape[1] in (Y.shape[1], Y.size) and X.shape[1] > len(X):
        # The samples are columns, as MATLAB's network tools have them.
        X, Y = X.T, Y.reshape(-1, X.shape[1]).T
    if len(X) != len(Y):
        raise InputError(f"{path}: X is {X.shape} and Y is {Y.shape}; both need one row per sample")
    for name, array in (("X", X), ("Y", Y)):
        if array.shape[1] > MOST_COLUMNS:
            raise InputError(
                f"{path}: {name} has {array.shape[1]} columns, and the limit is {MOST_COLUMNS}; "
                "transpose it if its samples are columns"
            )
    return np.ascontiguousarray(X), np.ascontiguousarray(Y)


def _read_npz(path: Path, is_table: bool) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        sizes = {name: member.file_size / _WIDEST_NUMBER_BYTES for name, member in members.items()}
        arrays = {}
        for name in _choose(path, sizes, is_table):
            with archive.open(members[name]) as stream:
                arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
        return arrays


def _read_mat(path: Path, is_table: bool) -> dict[str, Any]:
    with path.open("rb") as stream:
        sizes = {name: float(np.prod(shape, dtype=float)) for name, shape, _ in scipy.io.whosmat(stream)}
        names = _choose(path, sizes, is_table)
        contents = scipy.io.loadmat(stream, variable_names=names)
    return {name: contents[name] for name in names}


def _read_csv(path: Path, outputs: int | None) -> dict[str, Any]:
    table = Table(path)
    # Among named columns, a first one with no name is the row number that pandas and R write.
    columns = [
        at
        for at, name in enumerate(table.headings)
        if at not in table.text_columns
        and (name or (at in table.numeric_columns and (at or not table.has_header)))
    ]
    if len(columns) < 2:
        raise table.error("it needs two or more columns of numbers. Save inputs and targets as one table")
    named = {
        name: [
            at for at in columns if re.fullmatch(rf"{name}[\W_]*\d*\W*(\(.*\))?", table.headings[at].upper())
        ]
        for name in "XY"
    }
    if not outputs and not (all(named.values()) and len(named["X"] + named["Y"]) == len(columns)):
        raise table.error(
            "give the number of its last columns that are targets with --outputs, "
            "or name the inputs x1, x2, ... and the targets y1, y2, ..."
        )
    if others := [table.name(at) for at, name in enumerate(table.headings) if name and at not in columns]:
        print(f"{path}: left out {', '.join(others[:12])}, for want of numbers.", file=sys.stderr)
    if outputs:
        print(f"{path}: the targets are {', '.join(map(table.name, columns[-outputs:]))}.", file=sys.stderr)
        return {"the table": _rows(table, columns)}
    return dict(zip("XY", np.hsplit(_rows(table, named["X"] + named["Y"]), [len(named["X"])]), strict=True))


def _rows(table: Table, columns: list[int]) -> Floats:
    rows = table.read(columns)[1]
    if len(rows) < 2:
        raise table.error(f"it has {len(rows)} rows of numbers. Bring more rows")
    return rows


def _choose(path: Path, sizes: dict[str, float], is_table: bool) -> list[str]:
    """The names of the arrays to read."""
    pair = [name if name in sizes else name.lower() for name in "XY"]
    has_pair = set(pair) <= set(sizes)
    if is_table and has_pair:
        raise InputError(f"{path} has X and Y; leave out --outputs, which is for one table")
    if not (has_pair or (is_table and sizes)):
        raise InputError(
            f"{path} needs arrays named X (inputs) and Y (targets), with rows in time order; "
            f"it has {', '.join(map(repr, list(sizes)[:12])) or 'none'}. "
            "If the largest holds both, give the number of its last columns that are targets with --outputs"
        )
    names = pair if has_pair else [max(sizes, key=sizes.__getitem__)]
    for name in names:
        _check_size(path, name, sizes[name])
    return names


def _check_size(path: Path, name: str, numbers: float) -> None:
    if numbers > MOST_NUMBERS:
        raise InputError(f"{path}: {name} holds more than {MOST_NUMBERS:,} numbers; keep fewer rows")


def _matrix(path: Path, name: str, array: Any) -> Floats:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiub":
        raise InputError(f"{path}: {name} must be a full matrix of real numbers")
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"{path}: {name} has shape {array.shape}; it needs one row per sample")
    _check_size(path, name, array.size)
    # MATLAB files store a plain vector as one row.
    is_vector = array.ndim == 1 or len(array) == 1
    matrix = np.ascontiguousarray(array.reshape(-1, 1) if is_vector else array, dtype=np.float64)
    usable = np.abs(matrix) <= LARGEST_VALUE
    if not usable.all():
        row, column = np.unravel_index(usable.argmin(), usable.shape)
        raise InputError(
            f"{path}: {name}[{row}, {column}] is {matrix[row, column]} (counting from 0); "
            "remove or fill that row"
        )
    return matrix
