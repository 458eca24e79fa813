import importlib
import pkgutil
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from gazed import drivers, rt_loop
from gazed.rt_loop.compiler import Floats, bind, kernel
from gazed.rt_loop.state import Box, State
from gazed.tools import sim


class Inner(State):
    count: int


class Outer(State):
    is_on: bool
    angle_rad: Annotated[Floats, 2, 3]
    marks: Annotated[NDArray[np.int8], 2]
    one: Inner
    many: Annotated[Box[Inner], 4]
    given: Annotated[Any, np.dtype([("x", "f8")])]


@kernel
def _touch(outers: Box[Outer], value: float) -> None:
    outer = outers[0]
    outer.is_on = outer.marks[1] = True
    outer.angle_rad[1, 2] = outer.given.x = value
    outer.many[3].count = outer.one.count + 1


def test_python_and_a_kernel_share_the_declared_fields():
    outers = Outer.new()
    outer = outers[0]
    outer.one.count = 4
    bind(_touch, outers)(0.5)
    assert (outer.is_on, outer.marks.tolist(), outer.many[3].count) == (True, [False, True], 5)
    assert outer.angle_rad[1, 2] == outer.given.x == 0.5


def field_names(layout):
    for name in layout.base.names or ():
        yield name
        yield from field_names(layout.base[name])


def test_no_field_hides_behind_an_attribute_of_numpy():
    """Compiled, `record.size` is the field; in plain Python it is NumPy's 1."""
    layouts = []
    for package in (drivers, rt_loop, sim):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            values = vars(importlib.import_module(module.name)).values()
            layouts += [value for value in values if isinstance(value, np.dtype)]
    layouts += [state.layout() for state in State.__subclasses__()]
    names = {name for layout in layouts for name in field_names(layout)}
    assert {"weights", "facing_rad"} <= names
    assert not names & set(dir(np.record))
