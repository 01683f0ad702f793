"""`invoke` with keyword arguments, and Python types for its `returns`."""

import ast
import collections.abc
import dataclasses
import json
import typing
from collections.abc import Callable, Mapping
from datetime import date, datetime
from types import NoneType, UnionType
from typing import Any, Literal, Union

from .channel import Remote
from .encoding import ask
from .state import current

V1_OPTIONS = ("returns", "scope", "model", "hooks")
OPTIONS = (*V1_OPTIONS, "key")
SIMPLE = {
    **dict.fromkeys((int, float), "number"),
    **dict.fromkeys((Any, object), "unknown"),
    **dict.fromkeys((None, NoneType), "null"),
    **dict.fromkeys((date, datetime), "Date"),
    str: "string",
    bool: "boolean",
    bytes: "Uint8Array",
}
NAMES = {
    **{kind.__name__: kind for kind in (int, float, str, bool, bytes, list, tuple, dict, set, datetime)},
    **{name: getattr(typing, name) for name in ("Any", "Dict", "List", "Literal", "Optional", "Tuple", "Union")},
}


def typescript(kind: Any) -> str:
    """The type that a value of a Python type has once it is with the host."""
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    first, second = (*parts, Any, Any)[:2]
    if isinstance(kind, type | NoneType) and kind in SIMPLE:
        return SIMPLE[kind]
    if origin in (Union, UnionType):
        return " | ".join(map(typescript, parts))
    if origin is Literal:
        return " | ".join(map(json.dumps, parts))
    if origin is tuple and parts and second is not Ellipsis:
        return f"[{', '.join(map(typescript, parts))}]"
    if origin in (list, tuple, collections.abc.Sequence):
        item = typescript(first)
        return f"({item})[]" if "|" in item else f"{item}[]"
    if origin in (set, frozenset):
        return f"Set<{typescript(first)}>"
    if origin in (dict, Mapping):
        return (
            f"Record<string, {typescript(second)}>"
            if first in (str, Any)
            else f"Map<{typescript(first)}, {typescript(second)}>"
        )
    if origin is collections.abc.Callable:
        return "Function"
    if typing.is_typeddict(kind) or dataclasses.is_dataclass(kind):
        optional = getattr(kind, "__optional_keys__", ())
        fields = typing.get_type_hints(kind).items()
        written = [
            f"{name if name.isidentifier() else json.dumps(name)}{'?' * (name in optional)}: {typescript(field)}"
            for name, field in fields
        ]
        return f"{{ {'; '.join(written)} }}"
    raise TypeError(f"returns cannot be {kind!r}. Give a type such as list[int], dict[str, float] or a TypedDict.")


def _schema(returns: Any) -> Any:
    if isinstance(returns, Remote | dict):
        return returns
    if not isinstance(returns, str):
        return typescript(returns)
    # A string may hold a type in either language.
    try:
        tree = ast.parse(returns, mode="eval")
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        return typescript(eval(returns, dict(NAMES))) if names and names <= NAMES.keys() else returns
    except SyntaxError:
        return returns


def with_keywords(start: Callable[..., Any]) -> Callable[..., Any]:
    def invoke(inputs: Mapping[str, object] | str = (), options: Mapping[str, object] = (), /, **named: object) -> Any:
        """Hands a subtask to a fresh model: `await invoke(task="...", data=data, returns=list[int])`."""
        if isinstance(inputs, str):
            inputs = {"task": inputs}
        if not all(given == () or isinstance(given, Mapping) for given in (inputs, options)):
            raise TypeError('invoke takes named inputs, as in invoke(task="Count the rows", rows=rows).')
        keywords = V1_OPTIONS if current.realm.is_language_v1 else OPTIONS
        chosen = {**dict(options), **{name: named.pop(name) for name in keywords if name in named}}
        chosen = {name: value for name, value in chosen.items() if value is not None}
        if "returns" in chosen:
            chosen["returns"] = _schema(chosen["returns"])
        return start({**dict(inputs), **named}, chosen)

    return invoke


def tail_call(function: Any) -> Any:
    """What `return invoke(...)` calls. The code may have given that name to something else."""
    realm = current.realm
    is_given = function is not None and function is realm.invoke
    return with_keywords(ask("tailCall", realm.host_invoke)) if is_given else function
