"""Dataclasses. Their generated methods have no source and differ between versions, so they are generated anew."""

import dataclasses
from dataclasses import MISSING, InitVar
from typing import Any, ClassVar

PARAMETERS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
OPTIONS = ("default", "default_factory", "init", "repr", "hash", "compare", "kw_only")
GENERATED = {
    "init": {"__init__"},
    "repr": {"__repr__"},
    "eq": {"__eq__", "__hash__"},
    "order": {"__lt__", "__le__", "__gt__", "__ge__"},
    "unsafe_hash": {"__hash__"},
    "frozen": {"__setattr__", "__delattr__"},
}
PSEUDO_FIELDS = {"_FIELD_CLASSVAR": "class", "_FIELD_INITVAR": "init"}

#: A name, a type, "class" or "init" for a pseudo-field, and the arguments of `field`.
SavedField = tuple[str, object, str | None, dict[str, Any]]


def generated_names(cls: type) -> set[str]:
    if (parameters := vars(cls).get("__dataclass_params__")) is None:
        return set()
    methods = (names for parameter, names in GENERATED.items() if getattr(parameters, parameter))
    return {"__dataclass_params__", "__dataclass_fields__", "__replace__"}.union(*methods)


def describe(cls: Any) -> tuple[dict[str, bool], list[SavedField], bool] | None:
    """The arguments of `apply`, if the class is a dataclass in its own right."""
    if "__dataclass_params__" not in vars(cls):
        return None
    inherited = {id(field) for base in cls.__mro__[1:] for field in getattr(base, "__dataclass_fields__", {}).values()}
    fields = []
    for field in cls.__dataclass_fields__.values():
        if id(field) not in inherited:
            options = {name: getattr(field, name) for name in OPTIONS if getattr(field, name) is not MISSING}
            options["metadata"] = dict(field.metadata)
            fields.append((field.name, field.type, PSEUDO_FIELDS.get(field._field_type.name), options))
    parameters = {name: getattr(cls.__dataclass_params__, name) for name in PARAMETERS}
    return parameters, fields, hasattr(cls, "__post_init__")


def apply(cls: Any, parameters: dict[str, bool], fields: list[SavedField], has_post_init: bool) -> None:
    slots = {name: vars(cls)[name] for name, *_ in fields if name in vars(cls)}
    stand_ins = {"class": ClassVar, "init": InitVar}
    cls.__annotations__ = {name: stand_ins.get(role, kind) for name, kind, role, _ in fields}
    for name, _, _, options in fields:
        field = dataclasses.field(**options)
        if name in slots and not field.init and field.default is not MISSING:
            # A slot leaves no class attribute to fall back on, so `__init__` must assign the default.
            field.default_factory = lambda default=field.default: default
        setattr(cls, name, field)
    # The generated `__init__` calls it only if it is there now.
    if has_post_init:
        cls.__post_init__ = None
    dataclasses.dataclass(cls, **parameters)
    if has_post_init:
        del cls.__post_init__
    for name, kind, _, options in fields:
        field = cls.__dataclass_fields__[name]
        field.type, field.default_factory = kind, options.get("default_factory", MISSING)
    for name, slot in slots.items():
        setattr(cls, name, slot)
