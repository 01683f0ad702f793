"""Arguments from JSON to the types of their hints, and results to JSON."""

import contextlib
import dataclasses
import enum
import json
import math
from collections import abc
from typing import Any, Literal, get_args, get_origin

from .hints import AS_TEXT, SCALARS, TIMES, UNIONS, bare, fields_of

MAX_SAFE_INTEGER = 2**53 - 1
MAX_ITEMS = 1_000_000


class ResultError(TypeError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"the call was made, but its result {problem}")


def from_json(value: Any, hint: Any) -> Any:
    """The host has checked the value against the hint's schema."""
    hint = bare(hint)
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind in UNIONS:
        return from_union(value, arguments)
    if kind is Literal:
        return next((one for one in arguments if isinstance(one, enum.Enum) and one.value == value), value)
    if value is None or not isinstance(kind, type) or kind is Any:
        return value
    if issubclass(kind, enum.Enum):
        return kind(value)
    # JavaScript cannot tell 5.0 from 5.
    if kind is float and type(value) is int:
        return float(value)
    if isinstance(value, str) and issubclass(kind, TIMES + AS_TEXT):
        return kind.fromisoformat(value) if issubclass(kind, TIMES) else kind(value)
    if isinstance(value, dict) and (record := fields_of(kind)):
        return kind(**{name: from_json(part, record[0].get(name, Any)) for name, part in value.items()})
    if isinstance(value, dict) and issubclass(kind, abc.Mapping) and len(arguments) == 2:
        key = int if bare(arguments[0]) is int else lambda name: from_json(name, arguments[0])
        return {key(name): from_json(part, arguments[1]) for name, part in value.items()}
    if isinstance(value, list) and issubclass(kind, abc.Iterable):
        is_fixed = kind is tuple and arguments and arguments[-1] is not ...
        hints = arguments if is_fixed else [arguments[0] if arguments else Any] * len(value)
        items = [from_json(part, one) for part, one in zip(value, hints, strict=True)]
        return kind(items) if kind in (tuple, set, frozenset) else items
    return value


def from_union(value: Any, hints: tuple[Any, ...]) -> Any:
    """A scalar stays as it is if its type is allowed. Otherwise the first type that takes the value decides."""
    if type(value) in SCALARS and type(value) in map(bare, hints):
        return value
    failure = None
    for hint in hints:
        try:
            converted = from_json(value, hint)
        except (ArithmeticError, TypeError, ValueError) as error:
            failure = error
            continue
        if converted is not value or (isinstance(value, dict) and bare(hint) in (dict, Any)):
            return converted
    if failure and not any(get_origin(bare(hint)) is Literal and value in get_args(bare(hint)) for hint in hints):
        raise failure
    return value


def to_json(value: Any) -> Any:
    try:
        return plain(value)
    except RecursionError:
        raise ResultError("contains itself, or is nested too deeply") from None


def plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        return value if abs(value) <= MAX_SAFE_INTEGER else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else json.dumps(value)
    if isinstance(value, TIMES):
        return value.isoformat()
    if isinstance(value, AS_TEXT):
        return str(value)
    if isinstance(value, abc.Mapping):
        return plain_record(value)
    if dataclasses.is_dataclass(type(value)):
        return {one.name: plain(getattr(value, one.name)) for one in dataclasses.fields(value)}
    if isinstance(value, abc.Set):
        # Sorted where that can be, since the order of a set differs from process to process.
        with contextlib.suppress(TypeError):
            value = sorted(value)
    elif (other := library_value(value)) is not value:
        return plain(other)
    if isinstance(value, abc.Collection | abc.Iterator) and not isinstance(value, bytes | bytearray):
        return plain_list(value)
    raise ResultError(f"has a {type(value).__name__}, which JSON cannot hold")


def library_value(value: Any) -> Any:
    """Named tuples and the values of pandas, pydantic and numpy, as built-in types."""
    if type(value).__name__ == "DataFrame" and hasattr(value, "reset_index"):
        return value.reset_index(drop=not any(value.index.names) and value.index.dtype.kind == "i").to_dict("records")
    if type(value).__name__ == "Series" and hasattr(value, "to_dict"):
        return value.to_dict() if value.index.is_unique else value.tolist()
    method = next((name for name in ("_asdict", "model_dump", "tolist") if hasattr(type(value), name)), None)
    return getattr(value, method)() if method else value


def plain_list(items: abc.Iterable[Any]) -> list[Any]:
    result = []
    for item in items:
        if len(result) == MAX_ITEMS:
            raise ResultError(f"has a list of over {MAX_ITEMS:,} items")
        result.append(plain(item))
    return result


def plain_record(value: abc.Mapping[Any, Any]) -> dict[str, Any]:
    keys = [key if isinstance(key, str) else json.dumps(key) for key in map(plain, value)]
    if len(set(keys)) < len(keys):
        raise ResultError("has a dict with two keys that are the same as text")
    return dict(zip(keys, map(plain, value.values()), strict=True))
