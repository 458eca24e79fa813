"""Reads the arrays X and Y from a NumPy or MATLAB file."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from scipy.io.matlab import MatReadError

from ...config.errors import InputError
from ...rt_loop.compiler import Floats

MOST_COLUMNS = 200
MOST_NUMBERS = 30_000_000  # in each array
LARGEST_VALUE = 1e100  # squares and their sums stay finite
_WIDEST_NUMBER_BYTES = 8


def read_arrays(path: Path) -> tuple[Floats, Floats]:
    """X and Y as matrices with one row per sample."""
    try:
        raw = _read_mat(path) if path.suffix.lower() == ".mat" else _read_npz(path)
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
    X, Y = (_matrix(path, name, array) for name, array in zip("XY", raw, strict=True))
    if len(X) != len(Y):
        raise InputError(f"{path}: X is {X.shape} and Y is {Y.shape}; both need one row per sample")
    for name, array in (("X", X), ("Y", Y)):
        if array.shape[1] > MOST_COLUMNS:
            raise InputError(
                f"{path}: {name} has {array.shape[1]} columns, and the limit is {MOST_COLUMNS}; "
                "transpose it if its samples are columns"
            )
    return X, Y


def _read_npz(path: Path) -> list[Any]:
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        arrays = []
        for name in _find_names(path, members):
            _check_size(path, name, members[name].file_size / _WIDEST_NUMBER_BYTES)
            with archive.open(members[name]) as stream:
                arrays.append(np.lib.format.read_array(stream, allow_pickle=False))
        return arrays


def _read_mat(path: Path) -> list[Any]:
    with path.open("rb") as stream:
        shapes = {name: shape for name, shape, _ in scipy.io.whosmat(stream)}
        names = _find_names(path, shapes)
        for name in names:
            _check_size(path, name, np.prod(shapes[name], dtype=float))
        contents = scipy.io.loadmat(stream, variable_names=names)
    return [contents[name] for name in names]


def _find_names(path: Path, present: Iterable[str]) -> list[str]:
    names = list(present)
    found = [wanted if wanted in names else wanted.lower() for wanted in "XY"]
    if not set(found) <= set(names):
        raise InputError(
            f"{path} needs arrays named X (inputs) and Y (targets), with rows in time order; "
            f"it has {', '.join(map(repr, names[:12])) or 'none'}"
        )
    return found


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
