"""Hands the controllers' arrays to the daemon through shared memory, for the price of one copy.

The memory holds one .npy image after another. The daemon reads it only between the loop's announcement
of a snapshot and its own next request, so the two never race.
"""

import io
import mmap
import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..config.errors import Refusal

Arrays: TypeAlias = dict[str, NDArray[Any]]
_MAX_HEADER_BYTES = 1 << 20


class SnapshotWriter:
    def __init__(self, memory_fd: int, live: Mapping[str, NDArray[Any]]) -> None:
        images = io.BytesIO()
        for array in live.values():
            npy.write_array(images, array.copy(order="C"), allow_pickle=False)
        try:
            os.ftruncate(memory_fd, images.tell())
        except OSError as error:
            raise Refusal(
                f"{error.strerror}: the loop shares {images.tell() // 1024 + 1} KiB with the daemon. "
                "Raise the limit on the size of files (`ulimit -f`, or LimitFSIZE of the service)."
            ) from None
        os.pwrite(memory_fd, images.getbuffer(), 0)
        self.names = list(live)
        shared = _views(memory_fd, self.names)
        self._copies = [(name, _raw(shared[name]), _raw(array)) for name, array in live.items()]

    def take(self, prefix: str = "") -> None:
        for name, copy, array in self._copies:
            if name.startswith(prefix):
                copy[...] = array


class SnapshotReader:
    def __init__(self, memory_fd: int, names: list[str]) -> None:
        self._shared = _views(memory_fd, names)

    def read(self, prefix: str) -> Arrays:
        """Copies of the arrays whose names start with `prefix`, under the rest of their names."""
        chosen = {name: array for name, array in self._shared.items() if name.startswith(prefix)}
        return {name.removeprefix(prefix): _raw(a).copy().view(a.dtype) for name, a in chosen.items()}


def _raw(array: NDArray[Any]) -> NDArray[Any]:
    # NumPy copies a structured array field by field, which is far slower.
    return array.view((np.void, array.itemsize)) if array.dtype.names else array


def _views(memory_fd: int, names: list[str]) -> Arrays:
    memory = mmap.mmap(memory_fd, 0)
    images = io.BytesIO(memory)
    views: Arrays = {}
    for name in names:
        array = npy.read_array(images, max_header_size=_MAX_HEADER_BYTES)
        views[name] = np.ndarray(array.shape, array.dtype, memory, images.tell() - array.nbytes)
    return views
