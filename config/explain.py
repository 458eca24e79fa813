"""Turns a validation error into lines that name the file, the key, the bound and the nearest valid name."""

import difflib
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from .rig import Rig

MAX_ERRORS_SHOWN = 10


def nearest(word: str, valid: Iterable[str]) -> str:
    matches = difflib.get_close_matches(word[:200].lower(), list(valid), n=1, cutoff=0.5)
    return f" Did you mean {matches[0]}?" if matches else ""


def explain(error: ValidationError, document: Mapping[str, Any], origin: str) -> str:
    # A misspelt key is also a missing one; the misspelling is the more useful half.
    details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    lines = [f"{origin}: {_line(detail, document)}" for detail in details[:MAX_ERRORS_SHOWN]]
    return "\n".join(dict.fromkeys(lines))


def field_at(document: Mapping[str, Any], path: Sequence[str]) -> FieldInfo | None:
    return _fields_at(document, path[:-1]).get(path[-1])


def sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The sections that a field of this type can hold."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_in(argument)


def _fields_at(document: Any, path: Sequence[str | int]) -> dict[str, FieldInfo]:
    fields = Rig.model_fields
    for name in path:
        if name not in fields:
            return {}
        document = document.get(name, {}) if isinstance(document, Mapping) else {}
        driver = str(document.get("driver")).lower() if isinstance(document, Mapping) else None
        choices = [section.model_fields for section in sections_in(fields[name].annotation)]
        chosen = [c for c in choices if "driver" not in c or driver in get_args(c["driver"].annotation)]
        fields = {key: field for choice in chosen for key, field in choice.items()}
    return fields


def _dotted_keys(document: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[str]:
    for name in _fields_at(document, path):
        yield ".".join((*path, name))
        yield from _dotted_keys(document, (*path, name))


def _path(detail: ErrorDetails, document: Mapping[str, Any]) -> list[str | int]:
    """The error's place in the file, less the names that pydantic adds for the members of a union."""
    path: list[str | int] = []
    for position, name in enumerate(detail["loc"], 1):
        is_unknown_key = position == len(detail["loc"]) and detail["type"] == "extra_forbidden"
        if isinstance(name, int) or is_unknown_key or name in _fields_at(document, path):
            path.append(name)
    return path


def _line(detail: ErrorDetails, document: Mapping[str, Any]) -> str:
    path = _path(detail, document)
    key = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:80]}" for p in path).lstrip(".")
    context = detail.get("ctx", {})
    match detail["type"]:
        case "extra_forbidden":
            name, siblings = str(path[-1]), _fields_at(document, path[:-1])
            elsewhere = [k for k in _dotted_keys(document) if k.endswith(f".{name}")]
            hint = f" Did you mean {' or '.join(elsewhere)}?" if elsewhere else nearest(name, siblings)
            return f"{key}: unknown key.{hint or ' Valid keys here: ' + ', '.join(siblings) + '.'}"
        case "missing":
            return f"{key}: missing. Add it; the presets show an example."
        case "union_tag_not_found":
            return f"{key}.driver: missing. Add it; the presets show an example."
        case "string_pattern_mismatch" if key == "name":
            return (
                "name: it names folders, so it should be up to 64 of A-Z, a-z, 0-9, '_', '.' and '-', "
                f"starting with a letter or digit, not {reprlib.repr(detail['input'])}."
            )
        case "model_type":
            return f"{key}: should be a table of settings, not {reprlib.repr(detail['input'])}."
        case "value_error":
            return f"{key}{': ' if key else ''}{context['error']}."
        case "literal_error" | "union_tag_invalid":
            expected = context.get("expected") or context["expected_tags"]
            given = context.get("tag", detail["input"])
            key += ".driver" if "tag" in context else ""
            hint = nearest(str(given), re.findall(r"'([^']*)'", expected))
            return f"{key}: should be one of {expected}, not {reprlib.repr(given)}.{hint}"
        case _:
            return f"{key}: {detail['msg'].removeprefix('Input ')}, not {reprlib.repr(detail['input'])}."
