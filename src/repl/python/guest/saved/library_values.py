"""Values of the standard library, numpy and pandas that plain pickle refuses, or would change."""

import ast
import gc
import itertools
import sys
import typing
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from ..loop import Loop, loop
from ..row_numbers import MARK
from .format import PROTOCOL, TOO_LARGE, Reduction, UnsavedError, builder, set_attributes, with_state


@builder
def make_type_variable(name: str, constraints: tuple[object, ...], options: dict[str, Any]) -> object:
    return typing.TypeVar(name, *constraints, **options)


def _reduce_type_variable(variable: Any) -> Reduction:
    options = {name: getattr(variable, f"__{name}__") for name in ("bound", "covariant", "contravariant")}
    return make_type_variable, (variable.__name__, variable.__constraints__, options)


@builder
def make_forward_reference(text: str) -> object:
    return typing.ForwardRef(text)


def _reduce_new_type(kind: Any) -> Reduction:
    construction = typing.NewType, (kind.__name__, kind.__supertype__)
    return with_state(construction, set_attributes, {"__module__": kind.__module__})


def _reduce_count(counter: object) -> Reduction:
    """Python 3.14 no longer pickles it, and only its text shows how far it has come."""
    return itertools.count, tuple(map(ast.literal_eval, ast.parse(repr(counter), mode="eval").body.args))


@builder
def event_loop() -> Loop:
    """A semaphore or a queue that has been waited for refers to it."""
    return loop


@builder
def read_only_view(mapping: Any) -> object:
    return MappingProxyType(mapping)


def _viewing(method: Callable[..., object]) -> Callable[[Any], Reduction]:
    """Only the collector tells which dict a view shows."""
    return lambda view: (method, tuple(gc.get_referents(view)))


REDUCERS: dict[type, Callable[[Any], Reduction]] = {
    typing.TypeVar: _reduce_type_variable,
    typing.NewType: _reduce_new_type,
    typing.ForwardRef: lambda reference: (make_forward_reference, (reference.__forward_arg__,)),
    itertools.count: _reduce_count,
    Loop: lambda _: (event_loop, ()),
    MappingProxyType: _viewing(read_only_view),
    **{type(method({})): _viewing(method) for method in (dict.keys, dict.values, dict.items)},
}


@builder
def mark_row_numbers(index: object, holds_row_numbers: bool) -> None:
    vars(index)[MARK] = holds_row_numbers


def reduce_table(value: Any, max_bytes: float) -> Reduction | None:
    """Gives up on what is too large before it is copied. None leaves the value to its own `__reduce__`."""
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    kind = type(value)
    if (
        numpy
        and issubclass(kind, numpy.ndarray)
        and (value.size if value.dtype.hasobject else value.nbytes) > max_bytes
    ):
        raise UnsavedError(TOO_LARGE)
    if pandas and issubclass(kind, pandas.DataFrame | pandas.Series):
        if value.size > max_bytes:
            raise UnsavedError(TOO_LARGE)
        # Frames share arrays until one is written to. Restored ones would not know that, and would change each other.
        copy = value.copy()
        copy.index = value.index
        if value.ndim == 2:
            copy.columns = value.columns
        return copy.__reduce_ex__(PROTOCOL) if type(copy) is kind else None
    if pandas and issubclass(kind, pandas.Index) and MARK in vars(value):
        return with_state(value.__reduce__()[:2], mark_row_numbers, vars(value)[MARK])
    return None
