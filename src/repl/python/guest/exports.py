"""What the host can do with the agent's functions and instances."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from inspect import Parameter
from types import FunctionType
from typing import Any

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def _arity(function: Callable[..., Any]) -> tuple[int | None, bool]:
    """How many positional arguments it takes, if there is a limit, and whether it takes others by keyword."""
    if type(function) is FunctionType and not hasattr(function, "__wrapped__"):
        code = function.__code__
        keywords = code.co_kwonlyargcount > 0 or bool(code.co_flags & inspect.CO_VARKEYWORDS)
        return None if code.co_flags & inspect.CO_VARARGS else code.co_argcount, keywords
    try:
        kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    except ValueError:
        # Built-in types such as `str` do not say.
        return 1 if isinstance(function, type) else None, False
    keywords = Parameter.KEYWORD_ONLY in kinds or Parameter.VAR_KEYWORD in kinds
    return None if Parameter.VAR_POSITIONAL in kinds else sum(kind in POSITIONAL for kind in kinds), keywords


def call(function: Callable[..., Any], args: list[Any], keywords: Mapping[str, Any] | None) -> Any:
    """`keywords` is None in a call from JavaScript, which passes spare arguments and has a record for keywords."""
    if keywords is None:
        max_args, takes_keywords = _arity(function)
        spare = args[max_args] if max_args is not None and len(args) > max_args else None
        args, keywords = args[:max_args], spare if takes_keywords and isinstance(spare, dict) else {}
    return function(*args, **keywords)


def signature(function: Callable[..., Any]) -> str:
    try:
        text = str(inspect.signature(function)).replace("__main__.", "")
    except (ValueError, NameError):
        text = "(...)"
    return f"{text}  # async: await it" if inspect.iscoroutinefunction(function) else text


def get(instance: object, name: str) -> list[Any]:
    try:
        return [getattr(instance, name)]
    except AttributeError:
        return []


def member(instance: object, name: str) -> str | None:
    """Tells what kind of member it is, without running it."""
    missing = object()
    found = inspect.getattr_static(instance, name, missing)
    if found is missing:
        return None
    if isinstance(found, property | cached_property):
        return "property"
    return "method" if inspect.isroutine(found) else "field"


def next_item(iterator: Any) -> list[Any]:
    for item in iterator:
        return [item]
    return []


async def async_next_item(iterator: Any) -> list[Any]:
    try:
        return [await anext(iterator)]
    except StopAsyncIteration:
        return []


OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": call,
    "signature": signature,
    "get": get,
    "set": setattr,
    "delete": delattr,
    "member": member,
    "names": lambda instance: [name for name in dir(instance) if not name.startswith("_")],
    "iterator": iter,
    "next": next_item,
    "asyncIterator": aiter,
    "asyncNext": async_next_item,
    "repr": repr,
    "str": str,
}
