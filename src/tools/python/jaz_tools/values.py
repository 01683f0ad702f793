"""Arguments from JSON to the types of their hints, and results to JSON."""

import contextlib
import dataclasses
import enum
import json
import math
import reprlib
import sys
from collections import Counter, OrderedDict, abc, deque
from typing import Annotated, Any, Literal, get_args, get_origin

from .hints import (
    AS_TEXT,
    SCALARS,
    TIMES,
    UNIONS,
    array_element,
    bare,
    fields_of,
    fits,
    is_ndarray,
    schema_of,
    unwrapped,
)
from .limits import limits_of

MAX_SAFE_INTEGER = 2**53 - 1
MAX_ITEMS = 1_000_000


class ResultError(TypeError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"the call was made, but its result {problem}")


def argument_from_json(name: str, value: Any, hint: Any) -> Any:
    try:
        return from_json(value, hint)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"the call was not made, because {name} is wrong: {error}") from None


def from_json(value: Any, hint: Any) -> Any:
    """The host has checked the value against the hint's schema."""
    if get_origin(hint) is Annotated:
        return within_limits(from_json(value, hint.__origin__), hint.__metadata__)
    if (inner := unwrapped(hint)) is not hint:
        return from_json(value, inner)
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind in UNIONS:
        return from_union(value, arguments)
    if kind is Literal:
        return next((one for one in arguments if isinstance(one, enum.Enum) and one.value == value), value)
    if value is None or not isinstance(kind, type) or kind is Any:
        return value
    if kind is int and isinstance(value, int | float) and abs(value) > MAX_SAFE_INTEGER:
        raise ValueError(f"{value} is too large for JavaScript to hold exactly")
    if kind in SCALARS:
        # JavaScript cannot tell 5.0 from 5.
        return float(value) if kind is float and type(value) is int else value
    if issubclass(kind, (enum.Enum, *SCALARS)):
        return kind(value)
    if isinstance(value, str) and issubclass(kind, TIMES + AS_TEXT):
        try:
            return kind.fromisoformat(value) if issubclass(kind, TIMES) else kind(value)
        except (ArithmeticError, ValueError):
            raise ValueError(f"{value!r} is not a valid {kind.__name__}") from None
    if is_ndarray(kind):
        element, dtype = array_element(arguments)
        check_elements(value, schema_of(element))
        return sys.modules["numpy"].array(value, dtype)
    if isinstance(value, dict) and (record := fields_of(kind, from_agent=True)):
        return from_fields(kind, {name: from_json(part, record[0].get(name, Any)) for name, part in value.items()})
    value = from_collection(value, kind, arguments)
    # A function that expects its own class would otherwise compute something else with a list or a string.
    if not (schema_of(kind) or getattr(kind, "_is_protocol", False) or isinstance(value, kind)):
        raise TypeError(f"{kind.__name__} cannot be made from JSON")
    return value


def within_limits(value: Any, metadata: tuple[Any, ...]) -> Any:
    for words, allows in limits_of(metadata):
        if value is not None and not allows(value):
            raise ValueError(f"{reprlib.repr(value)} is not {words}")
    return value


def check_elements(value: Any, schema: dict[str, Any]) -> None:
    """The host checks only an array's first dimension, and numpy would cut 1.5 to 1."""
    if isinstance(value, list):
        for part in value if schema else ():
            check_elements(part, schema)
    elif not fits(value, schema):
        raise ValueError(f"{reprlib.repr(value)} is no {schema['type']}")


def from_key(text: str, hint: Any) -> Any:
    """A key is text in JSON, so the host has not checked it. It stands for that text, or for the JSON that it holds."""
    # Text holds an integer of any size exactly.
    if hint in (int, float):
        return hint(text)
    readings = [text]
    with contextlib.suppress(ValueError):
        readings.append(json.loads(text))
    for key in readings:
        with contextlib.suppress(TypeError, ValueError):
            if fits(key, schema_of(hint, from_agent=True)):
                return from_json(key, hint)
    raise ValueError(f"{text!r} is not a valid key")


def from_fields(kind: type, fields: dict[str, Any]) -> Any:
    # The agent is shown the names of the fields, and pydantic takes a field that has an alias only by that.
    for name, field in getattr(kind, "model_fields", {}).items():
        alias = getattr(field.validation_alias, "choices", [field.validation_alias])[0]
        if alias is None or name not in fields or not kind.model_config.get("validate_by_alias", True):
            continue
        if not isinstance(alias, str):
            raise TypeError(f"{kind.__name__}.{name} has a path as its alias, which is not supported")
        fields[alias] = fields.pop(name)
    return kind(**fields)


def from_collection(value: Any, kind: type, arguments: tuple[Any, ...]) -> Any:
    if isinstance(value, dict) and issubclass(kind, abc.Mapping):
        key_hint, value_hint = (*arguments, Any, Any)[:2]
        entries = {from_key(name, key_hint): from_json(part, value_hint) for name, part in value.items()}
        return kind(entries) if kind in (OrderedDict, Counter) else entries
    if isinstance(value, list) and issubclass(kind, abc.Iterable):
        is_fixed = kind is tuple and arguments and arguments[-1] is not ...
        hints = arguments if is_fixed else [arguments[0] if arguments else Any] * len(value)
        items = [from_json(part, one) for part, one in zip(value, hints, strict=True)]
        builders = {abc.Set: set, abc.MutableSet: set, abc.Iterator: iter}
        return kind(items) if kind in (tuple, set, frozenset, deque) else builders.get(kind, list)(items)
    return value


def from_union(value: Any, hints: tuple[Any, ...]) -> Any:
    """A scalar stays as it is if its type is allowed. Otherwise the first type that takes the value decides."""
    failure = None
    for hint in sorted(hints, key=lambda one: type(value) not in SCALARS or bare(one) is not type(value)):
        if fits(value, schema_of(hint, from_agent=True)):
            try:
                return from_json(value, hint)
            except (TypeError, ValueError) as error:
                failure = failure or error
    if failure:
        raise failure
    return value


def is_numpy(kind: type) -> bool:
    return kind.__module__ == "numpy"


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
    # The missing values of pandas. NaT is a datetime, and would become the text "NaT".
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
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
        names = [one.name for one in dataclasses.fields(value) if not one.name.startswith("_")]
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, abc.Set):
        # Sorted where that can be, since the order of a set differs from process to process.
        with contextlib.suppress(TypeError):
            value = sorted(value)
    elif (other := library_value(value)) is not value:
        return plain(other)
    if isinstance(value, abc.Collection | abc.Iterator) and not isinstance(value, bytes | bytearray):
        return plain_list(value)
    raise ResultError(f"has a value of type {type(value).__name__}, which JSON cannot hold")


def library_value(value: Any) -> Any:
    """Named tuples and the values of pandas, pydantic and numpy, as built-in types."""
    if type(value).__name__ == "DataFrame" and hasattr(value, "reset_index"):
        return table_rows(value)
    # An object would lose repeated labels, and JavaScript would sort those that are integers.
    if type(value).__name__ == "Series" and hasattr(value, "items"):
        return list(value.items())
    # With a unit of nanoseconds, `tolist` would give plain integers.
    if is_numpy(type(value)) and str(getattr(value, "dtype", "")).endswith("64[ns]"):
        return value.astype(str(value.dtype).replace("[ns]", "[us]")).tolist()
    if hasattr(type(value), "model_dump") and (private := private_fields(value)):
        return value.model_dump(exclude=private)
    method = next((name for name in ("_asdict", "model_dump", "tolist") if hasattr(type(value), name)), None)
    return getattr(value, method)() if method else value


def private_fields(value: Any) -> dict[Any, Any]:
    """Where the dataclasses in a pydantic model have private fields, which it would dump, in the form of `exclude`."""
    if dataclasses.is_dataclass(type(value)):
        names = [one.name for one in dataclasses.fields(value)]
        found = {name: name.startswith("_") or private_fields(getattr(value, name)) for name in names}
    elif getattr(type(value), "__pydantic_root_model__", False):
        return private_fields(value.root)
    elif isinstance(value, abc.Mapping) or hasattr(type(value), "model_fields"):
        found = {key: private_fields(part) for key, part in dict(value).items()}
    else:
        found = dict(enumerate(map(private_fields, value))) if isinstance(value, list | tuple | deque) else {}
    return {key: inner for key, inner in found.items() if inner}


def table_rows(table: Any) -> list[dict[Any, Any]]:
    """The index becomes columns, unless it only numbers the rows."""
    if not table.columns.is_unique:
        raise ResultError("has a DataFrame with two columns of one name")
    index = table.index
    if type(index).__name__ == "RangeIndex" and (index.name, index.start, index.step) == (None, 0, 1):
        return table.to_dict("records")
    names = []
    for name in index.names:
        name = "index" if name is None else name
        while name in table.columns or name in names:
            name = f"{name}_"
        names.append(name)
    return table.rename_axis(index=names).reset_index().to_dict("records")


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
