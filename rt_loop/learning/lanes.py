"""Eight neighbouring numbers of a matrix row, handled as one value.

Uncompiled, they are a NumPy slice. Compiled, they are an LLVM vector, which becomes one AVX-512 register,
two AVX2 or four NEON. Numba's own vectoriser spends longer starting and ending a row of a small covariance
than working on it. Nothing here checks bounds: matrices come from `new_padded`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ..compiler import Floats, kernel

LANES = 8
_ITEM_BYTES = 8


@kernel
def padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


def new_padded(rows: int, columns: int) -> Floats:
    """Zeros, in rows that start on a cache line and leave room for a whole load from any column."""
    width = -(-columns // LANES) * LANES + LANES
    memory = np.zeros(rows * width + LANES)
    start = -memory.ctypes.data // _ITEM_BYTES % LANES
    return memory[start : start + rows * width].reshape(rows, width)


def load(matrix: Floats, row: int, column: int) -> Floats:
    return matrix[row, column : column + LANES].copy()


def store(matrix: Floats, row: int, column: int, lanes: Floats) -> None:
    matrix[row, column : column + LANES] = lanes


def repeat(value: float) -> Floats:
    return np.full(LANES, value)


def total(lanes: Floats) -> float:
    return lanes.sum()


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
_MATRIX = types.Array(types.float64, 2, "C")
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_ANY_ORDER = ("reassoc", "contract", "nsz")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _compiles(function: Callable[..., Any], result: Any, *parameters: Any) -> Callable[..., Any]:
    """Registers the decorated code generator as the compiled form of `function`."""

    def typing(context: Any) -> Callable[..., Any]:
        def typer(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
            given = [argument for argument in (a, b, c, d) if argument is not None]
            fits = len(given) == len(parameters) and all(map(context.can_convert, given, parameters))
            return result(*parameters) if fits else None

        return typer

    type_callable(function)(typing)
    return lower_builtin(function, *parameters)


def _address(context: Any, builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(_MATRIX)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, _MATRIX, array, [row, column])
    return builder.bitcast(first, _VECTOR.as_pointer())


@_compiles(load, _LANES, _MATRIX, types.intp, types.intp)
def _load(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, *arguments), align=_ITEM_BYTES)


@_compiles(store, types.none, _MATRIX, types.intp, types.intp, _LANES)
def _store(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    builder.store(arguments[-1], _address(context, builder, *arguments[:-1]), align=_ITEM_BYTES)
    return context.get_dummy_value()


@_compiles(repeat, _LANES, types.float64)
def _repeat(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


@_compiles(total, types.float64, _LANES)
def _total(_context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
    add_up = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f64")
    return builder.call(add_up, [ir.DoubleType()(0.0), arguments[0]], fastmath=_ANY_ORDER)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda _context, builder, _, arguments: getattr(builder, instruction)(*arguments, flags=_ANY_ORDER)


for _operator, _instruction in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.isub: "fsub",
    operator.mul: "fmul",
}.items():
    _compiles(_operator, _LANES, _LANES, _LANES)(_arithmetic(_instruction))
