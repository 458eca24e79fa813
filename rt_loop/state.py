"""Declares a kernel's state as a class, so that a reader and pyright see its fields.

    class Servo(State):
        is_held: bool
        error_rad: Annotated[Floats, MAX_AXES]
        path: Path

`Servo.new()` allocates an array of one such record, which `bind` passes to a kernel as `Box[Servo]`.
Its element `[0]` has the fields as attributes, in a kernel and in Python alike. Numba has no
arrays of bool inside a record, so flags for each joint go into a record for each joint: `Box[Joint]`.
"""

import functools
import typing
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
_SCALARS = {float: "f8", int: "i8", bool: "?", complex: "c16"}

if TYPE_CHECKING:

    class Box(np.ndarray[Any, np.dtype[Any]], Generic[T]):
        """An array of records of the state T."""

        @typing.overload
        def __getitem__(self, key: int) -> T: ...  # pyright: ignore[reportOverlappingOverload]
        @typing.overload
        def __getitem__(self, key: Any) -> Any: ...
        def __getitem__(self, key: Any) -> Any: ...  # pyright: ignore[reportIncompatibleMethodOverride]

else:

    class Box(Generic[T]):
        pass


class State:
    """Never instantiated. An array field is `Annotated[NDArray[...] or Box[...], *shape]`."""

    @classmethod
    @functools.cache
    def layout(cls) -> np.dtype[Any]:
        hints = typing.get_type_hints(cls, include_extras=True)
        fields = [(name, *_field(hint)) for name, hint in hints.items()]
        aligned = np.dtype(fields, align=True)
        # The same offsets without the flag, which Numba cannot carry through nested records.
        placed: Any = dict(aligned.fields or {})
        formats, offsets = zip(*placed.values(), strict=True)
        plain: Any = {"names": [*hints], "formats": formats, "offsets": offsets, "itemsize": aligned.itemsize}
        return np.dtype((np.record, np.dtype(plain)))

    @classmethod
    def new(cls, count: int = 1) -> Box[Self]:
        zeros: NDArray[Any] = np.zeros(count, cls.layout())
        return typing.cast("Box[Self]", zeros)


def _field(hint: Any) -> tuple[Any, tuple[int, ...]]:
    """A NumPy type, and a shape. `Annotated[Any, dtype]` takes a layout as it is."""
    if typing.get_origin(hint) is not typing.Annotated:
        return _SCALARS.get(hint) or hint.layout(), ()
    array, *shape = typing.get_args(hint)
    if isinstance(shape[0], np.dtype):
        return shape[0], tuple(shape[1:])
    element = typing.get_args(array)[-1]
    if typing.get_origin(array) is Box:
        return element.layout(), tuple(shape)
    return (typing.get_args(element) or [element])[0], tuple(shape)
