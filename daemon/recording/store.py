"""Where recordings go: a rotation under a quota, or one file that the user named."""

import contextlib
import errno
import os
import re
import shutil
import time
from pathlib import Path
from typing import BinaryIO

from ...config.errors import InputError
from ...config.rig import Rig
from ..disk import sync_directory


class Rotation:
    """Deletes only files that are named as it names this rig's, so renaming a recording keeps it."""

    def __init__(self, rig: Rig, directory: Path) -> None:
        self._directory, self._limits = directory, rig.recording
        self._stem = rig.name
        self._own_name = re.compile(rf"{re.escape(self._stem)}-(\d{{6,}})-\d{{8}}T\d{{6}}Z\.mcap")
        self.file_bytes: float = rig.recording.file_bytes
        self.path: Path | None = None

    def create(self) -> BinaryIO:
        self._directory.mkdir(parents=True, exist_ok=True)
        # Numbered, because a robot's wall clock often starts in the past.
        number = max(self._own_files(), default=(0,))[0] + 1
        self.path = None
        self.make_room()
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        self.path = self._directory / f"{self._stem}-{number:06d}-{now}.mcap"
        return _create(self.path)

    def make_room(self) -> None:
        """Leaves room in the quota for the present file to fill. Raises OSError if the disk is full."""
        sizes = {path: path.stat().st_size for _, path in self._own_files()}
        present_bytes = sizes.pop(self.path, 0) if self.path else 0
        excess = sum(sizes.values()) + max(self.file_bytes, present_bytes) - 1e6 * self._limits.quota_mb
        for path, size in sizes.items():
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= size
        _require_space(self._directory, self._limits.keep_free_mb)

    def _own_files(self) -> list[tuple[int, Path]]:
        """Oldest first."""
        with os.scandir(self._directory) as entries:
            files = [entry for entry in entries if entry.is_file(follow_symlinks=False)]
        return sorted((int(m[1]), Path(f.path)) for f in files if (m := self._own_name.fullmatch(f.name)))

    def discard_if_unused(self) -> None:
        """Each new try on a full disk would leave an empty file."""
        with contextlib.suppress(OSError):
            if self.path and self.path.stat().st_size == 0:
                self.path.unlink()


class NamedFile:
    """Created at once, so that a bad name is refused before anything starts."""

    file_bytes = float("inf")

    def __init__(self, rig: Rig, path: Path) -> None:
        self.path, self._keep_free_mb = path.absolute(), rig.recording.keep_free_mb
        try:
            _require_space(self.path.parent, self._keep_free_mb)
            self._unused: BinaryIO | None = _create(self.path)
        except FileExistsError:
            raise InputError(f"{path} exists. Give --record a new name, or remove that file.") from None
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Give --record a place it can write to.") from None

    def create(self) -> BinaryIO:
        file, self._unused = self._unused, None
        if file is None:
            raise FileExistsError
        return file

    def make_room(self) -> None:
        _require_space(self.path.parent, self._keep_free_mb)

    def discard_if_unused(self) -> None:
        """An empty file left by a failed start would block the next."""
        if self._unused:
            self._unused.close()
            with contextlib.suppress(OSError):
                self.path.unlink()


def _create(path: Path) -> BinaryIO:
    file = path.open("xb")
    sync_directory(path.parent)
    return file


def _require_space(directory: Path, keep_free_mb: float) -> None:
    if shutil.disk_usage(directory).free < 1e6 * keep_free_mb:
        raise OSError(errno.ENOSPC, f"less than recording.keep_free_mb, {keep_free_mb:g} MB, is free")
