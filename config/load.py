"""Reads, changes and writes rig files."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from .errors import InputError
from .explain import explain, field_at, nearest
from .plugins import spell_out_plugins
from .rig import Rig

MAX_FILE_BYTES = 256 * 1024
MAX_SETTING_CHARACTERS = 4096
MAX_KEY_DEPTH = 8
MAX_NESTING = 16
# Parsing a dotted key takes time in the square of its parts, so such a key is found first.
_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{2 * MAX_NESTING}}}")
_PRESETS = resources.files(str(__package__)) / "presets"


def preset_names() -> list[str]:
    return sorted(f.name.removesuffix(".toml") for f in _PRESETS.iterdir() if f.name.endswith(".toml"))


def read_rig_text(source: str | Path) -> str:
    """`source` is a preset's name or a file's path."""
    if isinstance(source, str) and source.lower() in preset_names():
        return (_PRESETS / f"{source.lower()}.toml").read_text(encoding="utf-8")
    try:
        with open(source, encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        presets = preset_names()
        raise InputError(
            f"{source}: {error.strerror}. Give a rig file or a preset: {', '.join(presets)}."
            + nearest(str(source), presets)
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{source}: not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{source}: larger than {MAX_FILE_BYTES // 1024} KiB, the limit for a rig file.")
    return text


def load_rig(source: str | Path, settings: Iterable[str] = ()) -> Rig:
    """Loads a preset or file, then applies `KEY=VALUE` settings."""
    try:
        document = parse_toml(read_rig_text(source))
    except ValueError as error:
        raise InputError(f"{source}: not valid TOML: {error}. Correct that line.") from None
    changes = dict(map(parse_setting, settings))
    return validate(_changed(document, changes), f"{source} with --set" if changes else str(source))


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, at once, also for what is too deep or too large to check and write back."""
    too_deep = f"keys or values are nested more than {MAX_NESTING} deep"
    if key := _DEEP_KEY.search(text):
        line = text.count("\n", 0, key.start()) + 1
        raise ValueError(f"{too_deep} (at line {line})")
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise ValueError(too_deep) from None
    except tomllib.TOMLDecodeError as error:
        is_pasted = re.search(r"^[^#\n]*[\xa0“”‘’]", text, re.MULTILINE)
        hint = "; it has curly quotes or no-break spaces, as pasted text does" if is_pasted else ""
        raise ValueError(f"{error!s:.200}{hint}") from None
    level: list[tuple[str, Any]] = list(document.items())
    for _ in range(MAX_NESTING):
        for name, value in level:
            if isinstance(value, int) and value.bit_length() > 64:
                raise ValueError(f"{name[:80]} has more than the 64 bits of an integer")
        tables = [item for _, value in level if isinstance(value, dict) for item in value.items()]
        level = tables + [(name, item) for name, value in level if isinstance(value, list) for item in value]
    if level:
        raise ValueError(f"{too_deep} (at {level[0][0][:80]})")
    return document


def parse_setting(text: str) -> tuple[str, Any]:
    """Splits `KEY=VALUE`. The value is TOML, or else a bare string."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals or len(text) > MAX_SETTING_CHARACTERS:
        raise InputError(
            f"{text[:80]!r}: write a setting as KEY=VALUE, such as gaze.law=pid, "
            f"in at most {MAX_SETTING_CHARACTERS} characters."
        )
    try:
        return key, parse_toml(f"value = {value}")["value"]
    except ValueError:
        return key, value


def change(rig: Rig, changes: Mapping[str, Any]) -> Rig:
    """A validated copy of `rig` with new values under dotted keys."""
    return validate(_changed(to_document(rig), changes), rig.name)


def is_live(rig: Rig, key: str) -> bool:
    field = field_at(to_document(rig), key.split("."))
    return field is not None and field.json_schema_extra == {"live": True}


def validate(document: Mapping[str, Any], origin: str) -> Rig:
    document = spell_out_plugins(document)
    try:
        return Rig.model_validate(document)
    except ValidationError as error:
        raise InputError(explain(error, document, origin)) from None


def to_document(rig: Rig) -> dict[str, Any]:
    return rig.model_dump(exclude_none=True)


def to_toml(rig: Rig) -> str:
    return tomli_w.dumps(to_document(rig))


def _changed(document: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in changes.items():
        *tables, leaf = key.split(".", MAX_KEY_DEPTH)
        table = document
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise InputError(f"{key}: {name} is a value, not a table. Set {name} as a whole.")
        table[leaf] = value
    return document
