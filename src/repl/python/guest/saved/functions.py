"""The agent's functions, and the standard wrappers around them."""

import contextlib
import functools
import sys
from collections.abc import Callable
from types import CellType, FunctionType, MethodType
from typing import Any

from ..invoking import with_keywords
from ..state import current
from .format import Reduction, UnsavedError, builder, set_attributes, with_state
from .sources import Source, compile_source, source_of

ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")
#: What `lru_cache` puts on its wrapper, in either of its implementations.
CACHE_MEMBERS = ("cache_info", "cache_clear", "cache_parameters", "__annotate__", "__type_params__")
INVOKE_CODE = with_keywords(print).__code__
CONTEXT_MANAGERS = {
    decorator(print).__code__: decorator for decorator in (contextlib.contextmanager, contextlib.asynccontextmanager)
}


def is_agents_function(value: object) -> bool:
    return type(value) is FunctionType and value.__globals__ is current.realm.variables


def annotations_of(owner: Any) -> dict[str, object]:
    """From Python 3.14 on they are evaluated when first read. This leaves them unread."""
    if sys.version_info >= (3, 14) and owner.__annotate__:
        import annotationlib

        try:
            return owner.__annotate__(annotationlib.Format.VALUE)
        except Exception:
            return annotationlib.get_annotations(owner, format=annotationlib.Format.STRING)
    if sys.version_info < (3, 14) and isinstance(owner, type):
        return dict(vars(owner).get("__annotations__", {}))
    return dict(owner.__annotations__)


@builder
def make_function(source: tuple[Any, ...], cells: dict[str, CellType]) -> FunctionType:
    code = compile_source(Source(*source), list(cells))
    return FunctionType(code, current.realm.variables, closure=tuple(cells[name] for name in code.co_freevars))


def reduce_function(function: FunctionType) -> Reduction:
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    attributes = {name: getattr(function, name) for name in ATTRIBUTES}
    attributes.update(vars(function), __annotations__=annotations_of(function))
    return with_state((make_function, (source_of(code), cells)), set_attributes, attributes)


@builder
def make_cell() -> CellType:
    return CellType()


def reduce_cell(cell: CellType) -> Reduction:
    try:
        return with_state((make_cell, ()), set_attributes, {"cell_contents": cell.cell_contents})
    except ValueError:
        return make_cell, ()


@builder
def make_cached(function: Callable[..., Any], maxsize: int | None, typed: bool) -> Callable[..., Any]:
    return functools.lru_cache(maxsize, typed)(function)


@builder
def given_invoke() -> Callable[..., Any]:
    if current.realm.invoke is None:
        raise UnsavedError("invoke is no longer an input")
    return current.realm.invoke


def reduce_wrapper(wrapper: Any) -> Reduction | None:
    """For a function that the runtime or the standard library has made."""
    code, attributes = getattr(wrapper, "__code__", None), vars(wrapper)
    if code is INVOKE_CODE:
        return given_invoke, ()
    if code in CONTEXT_MANAGERS:
        return with_state((CONTEXT_MANAGERS[code], (wrapper.__wrapped__,)), set_attributes, dict(attributes))
    # In Pyodide the cache is a plain function, and `wraps` copies these attributes to any wrapper around it.
    if "cache_parameters" in attributes and (code is None or code.co_qualname.startswith("_lru_cache_wrapper.")):
        options = wrapper.cache_parameters()
        own = {name: value for name, value in attributes.items() if name not in CACHE_MEMBERS}
        return with_state(
            (make_cached, (wrapper.__wrapped__, options["maxsize"], options["typed"])), set_attributes, own
        )
    return None


@builder
def make_method(function: Callable[..., Any], owner: object) -> MethodType:
    return MethodType(function, owner)


def _reduce_cached_property(cached: functools.cached_property[Any]) -> Reduction:
    return with_state((functools.cached_property, (cached.func,)), set_attributes, {"attrname": cached.attrname})


REDUCERS: dict[type, Callable[[Any], Reduction]] = {
    CellType: reduce_cell,
    property: lambda found: (property, (found.fget, found.fset, found.fdel, found.__doc__)),
    staticmethod: lambda found: (staticmethod, (found.__func__,)),
    classmethod: lambda found: (classmethod, (found.__func__,)),
    functools.cached_property: _reduce_cached_property,
}
