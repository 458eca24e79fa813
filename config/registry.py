"""Laws by name: gazed's own, other packages', and those that an experiment adds.

A law's code is imported only when it is loaded, so that checking a rig file stays quick.
"""

import difflib
import pkgutil
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any

from .errors import InputError
from .mechanism import RECORDED

Maker = Callable[[Any], Any]
"""Builds a law on a situation."""


class LawRegistry:
    """Of one `kind`, which also names its entry-point group and the package of its `built_in` laws."""

    def __init__(self, kind: str, key: str, built_in: Mapping[str, str]) -> None:
        self._kind, self._key, self._built_in = kind, key, built_in
        self._registered: dict[str, Maker] = {}

    def register(self, name: str, make: Maker) -> None:
        """Lets a rig name a law in this process, with no package to install."""
        if name.lower() in self._built_in:
            raise InputError(f"{name!r} is one of gazed's own {self._kind} laws. Choose another name.")
        self._registered[name.lower()] = make

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._built_in, *self._registered, *self._installed()]))

    def checked(self, name: str, context: object) -> str:
        """For a validator. A recording can be read where its law's package is missing."""
        if name in self._built_in or context == RECORDED or name in (names := self.names()):
            return name
        hint = "".join(f". Did you mean {near}?" for near in difflib.get_close_matches(name, names, n=1))
        raise ValueError(f"must be one of {', '.join(names)}, not {name!r}{hint}")

    def load(self, name: str, built_in: Mapping[str, str] | None = None) -> Maker:
        """No package can take the name of a built-in law. `built_in` gives those names other code."""
        if place := (built_in or self._built_in).get(name):
            return pkgutil.resolve_name(f"gazed.rt_loop.laws.{self._kind}.{place}")
        if name in self._registered:
            return self._registered[name]
        if not (entry_point := self._installed().get(name)):
            raise InputError(
                f"{self._key}: the {self._kind} law {name!r} is not installed. Install its package."
            )
        try:
            return entry_point.load()
        except Exception as error:
            raise InputError(
                f"{self._key}: {entry_point.value} could not be loaded: {error!r}. Reinstall its package."
            ) from error

    def _installed(self) -> dict[str, metadata.EntryPoint]:
        return {
            point.name.lower(): point for point in metadata.entry_points(group=f"gazed.{self._kind}_laws")
        }
