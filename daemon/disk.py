"""Files that survive a power cut, and archives of arrays that are safe to open."""

import io
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

MAX_ARCHIVE_BYTES = 64_000_000
MAX_ARCHIVE_MEMBERS = 1000


def sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    """After a crash at any moment, `path` holds either all of its old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_directory(path.parent)


def read_archive(file: BinaryIO) -> dict[str, NDArray[Any]]:
    """The arrays of an .npz file. Raises ValueError if it is damaged or too large."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if len(members) > MAX_ARCHIVE_MEMBERS or sum(m.file_size for m in members) > MAX_ARCHIVE_BYTES:
                raise ValueError(f"it holds over {MAX_ARCHIVE_MEMBERS} arrays or {MAX_ARCHIVE_BYTES} bytes")
            # Whole members are read, because only then is their checksum tested.
            contents = {m.filename.removesuffix(".npy"): io.BytesIO(archive.read(m)) for m in members}
        return {name: np.lib.format.read_array(data, allow_pickle=False) for name, data in contents.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError) as error:
        raise ValueError(f"it is damaged ({error})") from None
