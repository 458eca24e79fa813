"""Puts new values into a rig file, keeping its comments and layout, and never losing the old one."""

import argparse
import contextlib
import itertools
import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ....config.errors import GazedError, InputError
from ....config.load import change, preset_names, read_rig_text, validate
from ....daemon.disk import replace_file


def add_saving_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--write", action="store_true", help="change the rig file itself, keeping a backup")
    group.add_argument("--output", type=Path, metavar="FILE", help="write the result to this new rig file")


def as_settings(changes: Mapping[str, Any]) -> list[str]:
    return [f"{key} = {json.dumps(value)}" for key, value in changes.items()]


def edited(text: str, changes: Mapping[str, Any]) -> str:
    document: Any = tomlkit.parse(text)
    for key, value in changes.items():
        *names, leaf = key.split(".")
        table = document
        for name in names:
            if name not in table:
                table[name] = {}
            table = table[name]
        _put(table, leaf, value, table.get(leaf))
    result = tomlkit.dumps(document)
    before, after = (validate(tomllib.loads(source), "the rig file") for source in (text, result))
    if after != change(before, changes):
        raise ValueError("its layout cannot take the new values")
    return result


def _put(container: Any, place: str | int, value: Any, old: Any) -> None:
    """Entry by entry, so that a comment inside a list stays where it is."""
    if isinstance(value, list) and isinstance(old, list) and len(value) == len(old):
        for index, entry in enumerate(value):
            _put(old, index, entry, old[index])
    elif value != old:
        container[place] = value


class Destination:
    """Where a result goes. Build it first: it refuses a bad place before anything has moved."""

    def __init__(self, arguments: argparse.Namespace, label: str, from_simulation: bool) -> None:
        self._source: str = arguments.rig
        self._in_place: bool = arguments.write
        self._path: Path | None = arguments.output
        is_preset = self._source.lower() in preset_names()
        if self._in_place and from_simulation:
            raise InputError(
                "--write would put a simulator's values into a real rig's file. Use --output FILE."
            )
        if self._in_place and is_preset:
            raise InputError(
                f"{self._source} is a preset. Use --output FILE, or make a file with `gazed init`."
            )
        if self._in_place:
            self._path = Path(self._source).resolve()
        elif self._path and os.path.lexists(self._path):
            raise InputError(
                f"{self._path} exists, and was left as it is. Choose another name, or use --write."
            )
        elif not (self._path or from_simulation):
            self._path = _unused(Path(self._source).with_suffix(f".{label}.toml"))
        if self._path and not (self._path.parent.is_dir() and os.access(self._path.parent, os.W_OK)):
            raise InputError(f"cannot write in {self._path.parent}. Name another place with --output FILE.")

    def save(self, changes: Mapping[str, Any]) -> tuple[dict[str, str | None], str]:
        """The files written, and the same in words with the new values."""
        path, backup = self._path if changes else None, None
        lines = as_settings(changes)
        if path:
            try:
                # Read again, since the user may have edited it meanwhile.
                text = edited(read_rig_text(self._source), changes)
                if self._in_place:
                    backup = _replace(path, text)
                else:
                    with path.open("x", encoding="utf-8") as file:
                        file.write(text)
            except (OSError, ValueError, TOMLKitError, InputError) as error:
                raise GazedError(
                    "\n".join([f"cannot write {path}: {error}. Enter these by hand:", *lines])
                ) from None
            lines.append(f"Wrote {path}." + (f" The old one is {backup}." if backup else ""))
        else:
            lines.append("Nothing was written." + (" Use --output FILE to keep these." if changes else ""))
        return {"file": path and str(path), "backup": backup and str(backup)}, "\n".join(lines)


def _unused(path: Path) -> Path:
    numbered = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(2))
    return next(p for p in itertools.chain([path], numbered) if not os.path.lexists(p))


def _replace(path: Path, text: str) -> Path:
    backup, before = _unused(path.with_name(f"{path.name}.bak")), path.stat()
    for target, content in ((backup, path.read_bytes()), (path, text.encode())):
        replace_file(target, content)
        target.chmod(before.st_mode)
        with contextlib.suppress(PermissionError):
            os.chown(target, before.st_uid, before.st_gid)
    return backup
