"""Writes the tables of docs/configuration.md from the schema. `make docs` runs it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..config.base import CanLink, SerialLink
from ..config.explain import sections_in
from ..config.rig import Rig

MARK = "<!-- Generated from the schema by `make docs`. -->\n"
LINK_KINDS: dict[type[BaseModel], str] = {CanLink: "on CAN", SerialLink: "on a serial port"}


def reference() -> str:
    seen: dict[type[BaseModel], str] = {}
    return "".join(_tables(Rig, "", seen))


def _tables(section: type[BaseModel], path: str, seen: dict[type[BaseModel], str]) -> Iterator[str]:
    fields = section.model_fields
    children = {name: list(sections_in(field.annotation)) for name, field in fields.items()}
    title = f"`[{path}]`" if path else "Top level"
    if "driver" in fields:
        title += f" with driver {_choices(fields['driver'].annotation)}"
    if section in LINK_KINDS:
        title += f" {LINK_KINDS[section]}"
    seen[section] = title
    rows = [_row(name, field) for name, field in fields.items() if not children[name] and name != "driver"]
    rows += [
        f"| `{name}` | | | As {seen[child]}. |\n"
        for name in fields
        for child in children[name]
        if child in seen
    ]
    if rows:
        yield f"\n### {title}\n\n| Key | Default | Allowed | Meaning |\n|---|---|---|---|\n{''.join(rows)}"
    seen_before = set(seen)
    for name in fields:
        for child in children[name]:
            if child not in seen:
                yield from _tables(child, f"{path}.{name}".lstrip("."), seen)
            elif child not in seen_before and child is next(reversed(seen)):
                yield f"\n`[{path}.{name}]` has the same keys.\n"


def _row(name: str, field: FieldInfo) -> str:
    default = (
        "required"
        if field.is_required()
        else ""
        if field.default is None
        else f"`{json.dumps(field.default)}`"
    )
    meaning = " ".join((field.description or "").split()).replace("|", "\\|")
    live = " *Live.*" if field.json_schema_extra else ""
    allowed = _choices(field.annotation) or _bounds([*field.metadata, *get_args(field.annotation)])
    return f"| `{name}` | {default} | {allowed} | {meaning}{live} |\n"


def _choices(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(annotation))
    return next(filter(None, map(_choices, get_args(annotation))), "")


def _bounds(constraints: list[Any]) -> str:
    signs = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
    found = [
        f"{sign} {getattr(c, key):g}" for c in constraints for key, sign in signs.items() if hasattr(c, key)
    ]
    nested = [part for c in constraints for part in (*get_args(c), *getattr(c, "metadata", ()))]
    return ", ".join(found) or (_bounds(nested) if nested else "")


if __name__ == "__main__":
    page = Path(sys.argv[1])
    page.write_text(
        page.read_text(encoding="utf-8").partition(MARK)[0] + MARK + reference(), encoding="utf-8"
    )
