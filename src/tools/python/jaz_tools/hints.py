"""Turns type hints into JSON Schema. A type that JSON cannot say, or that does not resolve, is left open."""

import dataclasses
import datetime
import decimal
import enum
import inspect
import pathlib
import sys
import types
import typing
import uuid
from collections import abc, deque
from typing import Annotated, Any, Literal, get_args, get_origin

from .limits import limits_of

SCALARS = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}
TIMES = (datetime.date, datetime.time)
AS_TEXT = (decimal.Decimal, pathlib.PurePath, uuid.UUID)
UNIONS = (typing.Union, types.UnionType)
WRAPPERS = (Annotated, typing.Required, typing.NotRequired)


def resolved(hint: Any, module: str) -> Any:
    """One hint at a time, so that a name which is imported only for type checkers spoils no other hint."""
    try:
        scope = vars(sys.modules[module]) if module in sys.modules else {}
        holder = types.SimpleNamespace(__annotations__={"hint": hint})
        return typing.get_type_hints(holder, scope, include_extras=True)["hint"]
    except Exception:
        return Any


def annotations_of(owner: Any) -> dict[str, Any]:
    try:
        return inspect.get_annotations(owner)
    # From Python 3.14, reading the annotations evaluates them.
    except NameError:
        import annotationlib

        return annotationlib.get_annotations(owner, format=annotationlib.Format.STRING)


def hints_of(function: Any) -> dict[str, Any]:
    function = inspect.unwrap(getattr(function, "func", function))
    if not inspect.isroutine(function) and not inspect.isclass(function):
        function = type(function).__call__
    module = getattr(function, "__module__", "")
    return {name: resolved(hint, module) for name, hint in annotations_of(function).items()}


def is_typed_dict(kind: type) -> bool:
    return issubclass(kind, dict) and hasattr(kind, "__required_keys__")


def fields_of(kind: type, from_agent: bool) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The hints and the defaults of a dataclass, a TypedDict, a named tuple or a pydantic model."""
    unknown = dataclasses.MISSING
    if dataclasses.is_dataclass(kind):
        fields = {one.name: one for one in dataclasses.fields(kind) if one.init or not from_agent}
        optional = [name for name, one in fields.items() if not (one.default is one.default_factory is unknown)]
        # A private field is shown only if the agent cannot make the object without it.
        fields = [name for name in fields if not name.startswith("_") or (from_agent and name not in optional)]
        defaults = {name: kind.__dataclass_fields__[name].default for name in optional if name in fields}
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        fields, defaults = kind._fields, kind._field_defaults
    elif hasattr(kind, "model_fields"):
        fields = kind.model_fields
        defaults = {name: one.default for name, one in fields.items() if not one.is_required()}
    elif is_typed_dict(kind):
        fields, defaults = annotations_of(kind), dict.fromkeys(kind.__optional_keys__, unknown)
    else:
        return None
    owners = reversed(kind.__mro__)
    hints = {name: resolved(hint, one.__module__) for one in owners for name, hint in annotations_of(one).items()}
    # Python misses NotRequired in a hint that is written as a string.
    defaults = defaults | {name: unknown for name, hint in hints.items() if get_origin(hint) is typing.NotRequired}
    for name, field in getattr(kind, "model_fields", {}).items():
        hints[name] = Annotated[hints.get(name, Any), field.description] if field.description else hints.get(name, Any)
    return {name: hints.get(name, Any) for name in fields}, defaults


def unwrapped(hint: Any) -> Any:
    """What is inside an alias, a NewType, Annotated or the like. Any other hint is given back."""
    origin = get_origin(hint) or hint
    if origin in WRAPPERS:
        return get_args(hint)[0]
    if isinstance(hint, typing.NewType):
        return hint.__supertype__
    if type(origin).__name__ != "TypeAliasType":
        return hint
    given = dict(zip(origin.__type_params__, get_args(hint), strict=False))
    parameters = getattr(origin.__value__, "__parameters__", ()) if given else ()
    return origin.__value__[tuple(given.get(one, Any) for one in parameters)] if parameters else origin.__value__


def bare(hint: Any) -> Any:
    inner = unwrapped(hint)
    return hint if inner is hint else bare(inner)


def is_pydantic_field(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("pydantic.fields"), "FieldInfo", ()))


def is_ndarray(kind: type) -> bool:
    return kind.__module__ == "numpy" and kind.__name__ == "ndarray"


def array_element(arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    """From the arguments of an ndarray's hint: the built-in type of an element, and the dtype if one is named."""
    numpy = sys.modules["numpy"]
    scalar = (*get_args(arguments[1]), None)[0] if len(arguments) == 2 else None
    scalar = get_origin(scalar) or scalar
    for family, builtin in ((numpy.bool_, bool), (numpy.integer, int), (numpy.floating, float), (numpy.str_, str)):
        if isinstance(scalar, type) and issubclass(scalar, family):
            return builtin, builtin if scalar in (family, numpy.signedinteger, numpy.unsignedinteger) else scalar
    return Any, scalar if scalar in numpy.sctypeDict.values() else None


def notes_of(hint: Any, from_agent: bool) -> list[str]:
    """What an Annotated hint tells the model."""
    notes = [note.description if is_pydantic_field(note) else note for note in hint.__metadata__]
    limits = [text for text, _ in limits_of(hint.__metadata__)] if from_agent else []
    texts = dict.fromkeys(note for note in notes if isinstance(note, str))
    return [*texts, f"({', '.join(limits)})"] if limits else [*texts]


def object_schema(
    hints: dict[str, Any], defaults: dict[str, Any], from_agent: bool, outer: tuple[Any, ...] = ()
) -> dict[str, Any]:
    properties = {name: schema_of(hint, from_agent, outer) for name, hint in hints.items()}
    for name, default in defaults.items() if from_agent else ():
        # `limit: int = None` is common, and means that None is allowed. A text default may be a secret.
        if default is None and properties[name].get("type", "null") != "null":
            properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
        elif type(default) in (bool, int):
            properties[name] = {**properties[name], "default": default}
    return {"type": "object", "properties": properties, "required": [name for name in hints if name not in defaults]}


def schema_of(hint: Any, from_agent: bool = False, outer: tuple[Any, ...] = ()) -> dict[str, Any]:
    """`outer` holds the types that this one is a part of, so that a recursive type ends."""
    if hint in outer:
        return {}

    def part(inner: Any) -> dict[str, Any]:
        return schema_of(inner, from_agent, (*outer, hint))

    if get_origin(hint) is Annotated:
        notes = notes_of(hint, from_agent)
        return part(hint.__origin__) | ({"description": " ".join(notes)} if notes else {})
    if (inner := unwrapped(hint)) is not hint:
        return part(inner)
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind in UNIONS:
        return {"anyOf": [part(one) for one in arguments]}
    if kind is Literal or isinstance(kind, enum.EnumType):
        values = [one.value if isinstance(one, enum.Enum) else one for one in arguments or kind]
        return {"enum": values} if all(type(one) in SCALARS for one in values) else {}
    if not isinstance(kind, type) or kind in (Any, bytes):
        return {}
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if issubclass(kind, TIMES):
        return {"type": "string", "description": f"ISO {kind.__name__}"}
    if issubclass(kind, AS_TEXT):
        return {"type": "string"}
    if is_ndarray(kind):
        # A hint seldom says how many dimensions there are.
        element = part(array_element(arguments)[0])
        return {"type": "array", "items": element and {"anyOf": [element, {"type": "array", "items": {}}]}}
    if record := fields_of(kind, from_agent):
        hints, defaults = record
        # A field with a default is always there in a result.
        schema = object_schema(hints, defaults if from_agent or is_typed_dict(kind) else {}, from_agent, (*outer, hint))
        # Otherwise a misspelt field would be ignored without a word.
        is_open = getattr(kind, "model_config", {}).get("extra") == "allow"
        return schema | {"additionalProperties": False} if from_agent and not is_open else schema
    if issubclass(kind, abc.Mapping):
        return {"type": "object", "additionalProperties": part(arguments[1]) if len(arguments) == 2 else {}}
    if kind is tuple and arguments and arguments[-1] is not ...:
        count = len(arguments)
        return {"type": "array", "prefixItems": [part(one) for one in arguments], "minItems": count, "maxItems": count}
    is_abstract = kind.__module__ == abc.__name__ and issubclass(kind, abc.Iterable | abc.AsyncIterable)
    if is_abstract or issubclass(kind, list | tuple | deque | abc.Set):
        return {"type": "array", "items": part(arguments[0]) if arguments else {}}
    return {}


def fits(value: Any, schema: dict[str, Any]) -> bool:
    """Whether a JSON value matches a schema that `schema_of` made."""
    if "anyOf" in schema:
        return any(fits(value, one) for one in schema["anyOf"])
    if "enum" in schema:
        return value in schema["enum"]
    match schema.get("type"), value:
        case "array", list():
            parts = schema.get("prefixItems") or [schema["items"]] * len(value)
            return len(parts) == len(value) and all(map(fits, value, parts))
        case "object", dict():
            known, other = schema.get("properties", {}), schema.get("additionalProperties", {})
            parts = [known.get(name, other) for name in value]
            is_complete = value.keys() >= set(schema.get("required", ()))
            return is_complete and False not in parts and all(map(fits, value.values(), parts))
        case "number", _:
            return type(value) in (int, float)
    return "type" not in schema or schema["type"] == SCALARS.get(type(value))
