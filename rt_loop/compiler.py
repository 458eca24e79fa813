"""Compiles kernels with Numba, and allocates the state they work on."""

import contextlib
import functools
import gc
import hashlib
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from .callee import CalleeCompiler
from .workers import share_out

Floats: TypeAlias = NDArray[np.float64]
# One element of a structured array. Kernels get it by reference and name its fields as attributes.
Record: TypeAlias = Any
# An array of one record. Python passes this to a kernel, which takes `[0]`: a bare record costs 4 µs a call.
Boxed: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# Lets sums vectorise, without assuming that there is no NaN or infinity.
_REORDER_SUMS = {"reassoc", "contract", "nsz", "arcp"}
_TYPES = {float: numba.float64, int: numba.int64, bool: numba.boolean, Floats: numba.float64[:]}
_postponed: ContextVar[dict[Any, list[Any]]] = ContextVar("postponed")


def new_record(dtype: np.dtype) -> Boxed:
    return np.zeros(1, _record_dtype(dtype))


@functools.cache
def _record_dtype(dtype: np.dtype) -> np.dtype:
    # One object for each layout: on every call Numba would compare two equal ones field by field.
    return np.dtype((np.record, dtype))


def kernel(function: F) -> F:
    return _compile(function, fastmath=False)


def vector_kernel(function: F) -> F:
    """For long sums, which it may reorder. That defeats `math.isfinite`: test `abs(x) < math.inf`."""
    return _compile(function, fastmath=_REORDER_SUMS)


def bind(function: Callable[..., T], *arguments: Any) -> Callable[..., T]:
    """A kernel with its first arguments fixed; any others are `float`, `int`, `bool` or 1-D `Floats`.

    It is compiled now, and called without Numba's search for the types, which costs more than most kernels.
    """
    compiled: Any = function
    bound = functools.partial(function, *arguments)
    if hasattr(compiled, "py_func"):
        later = list(inspect.signature(compiled.py_func).parameters.values())[len(arguments) :]
        types = (*map(numba.typeof, arguments), *(_TYPES[parameter.annotation] for parameter in later))
        if (postponed := _postponed.get(None)) is None:
            _link(bound, compiled, types)
        else:
            postponed[compiled].append((bound, types))
    return bound


@contextlib.contextmanager
def on_all_cores() -> Iterator[None]:
    """What is bound within is compiled at the end, side by side. It forks, so no other thread may run."""
    token = _postponed.set(postponed := defaultdict(list))
    try:
        yield
    finally:
        _postponed.reset(token)

    def link(compiled: Any) -> None:
        for bound, types in postponed[compiled]:
            _link(bound, compiled, types)

    # The compiler makes much garbage, and each collection would scan every module loaded so far.
    gc.freeze()
    waiting = list(postponed)
    while waiting:
        link(compiled := waiting.pop(0))
        if compiled.stats.cache_misses:
            break
    # The laws are bound last and take longest. One worker takes all of a kernel, which has one cache index.
    share_out([functools.partial(link, compiled) for compiled in reversed(waiting)])
    for compiled in waiting:
        link(compiled)


def _link(bound: Any, compiled: Any, types: tuple[Any, ...]) -> None:
    bound.__setstate__((compiled.compile(types), bound.args, None, None))


def _compile(function: F, fastmath: bool | set[str]) -> F:
    options: Any = {"error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    # The loop's own kernels never allocate, and compile and run faster without counting references.
    options["_nrt"] = not function.__module__.startswith(f"{__package__}.")
    compiled: Any = numba.njit(cache=True, **options)(function)
    if compiled is not function:
        callee: Any = numba.njit(pipeline_class=CalleeCompiler, **options)(function)
        compiled.get_overload = callee.get_overload
        # Numba would compile a kernel again for each constant that another kernel passes to it.
        compiled.get_call_template = lambda types, named: callee.get_call_template(
            tuple(map(numba.types.unliteral, types)), named
        )
        # Numba looks at the kernel's own file only, so after an upgrade it would run stale callees.
        compiled._cache._cache_file._source_stamp = _source_digest(function.__module__)
        # A full disk, or a limit on file size, only means that the next start compiles again.
        compiled._cache._guard_against_spurious_io_errors = lambda: contextlib.suppress(OSError)
    return compiled


@functools.cache
def _source_digest(module_name: str) -> str:
    """Covers a module's source and every kernel, enum and number that it imports."""
    module = sys.modules[module_name]
    digest = hashlib.sha256(inspect.getsource(module).encode())
    for name, value in vars(module).items():
        if hasattr(value, "py_func") and value.__module__ != module_name:
            digest.update(_source_digest(value.__module__).encode())
        elif isinstance(value, int | float):
            digest.update(f"{name}={value}".encode())
        elif isinstance(value, type) and issubclass(value, int):
            digest.update(repr(getattr(value, "__members__", "")).encode())
    return digest.hexdigest()
