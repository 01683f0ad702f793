"""Enums. Their members are made from saved values, without the agent's `__new__` and `__init__`."""

import enum
from enum import Enum, EnumType, Flag
from typing import Any

from .format import Reduction, UnsavedError, builder

#: A name, a value, and the arguments that make an equal object of the enum's data type, such as `int`.
SavedMember = tuple[str, object, tuple[object, ...]]


def _is_reserved(name: str) -> bool:
    return name.startswith("_") and name.endswith("_")


def is_generated(cls: EnumType, name: str) -> bool:
    return name in cls.__members__ or (_is_reserved(name) and name != "__doc__")


def _data_type(cls: Any) -> Any:
    return next(base for base in cls._member_type_.__mro__ if base.__module__ != "__main__")


def describe(cls: Any) -> tuple[list[SavedMember], str | None]:
    """The last arguments of `create`."""
    kind = _data_type(cls)
    if kind not in (object, int, float, str, bytes, tuple):
        raise UnsavedError(f"it holds the enum {cls.__name__}, whose members are of the type {kind.__name__}")
    members = [
        (name, member._value_, () if kind is object else kind.__getnewargs__(member))
        for name, member in cls.__members__.items()
    ]
    return members, cls._boundary_.name if issubclass(cls, Flag) else None


def create(
    meta: type, name: str, bases: tuple[type, ...], module: str, members: list[SavedMember], boundary: str | None
) -> type:
    remaining = iter(members)

    def new_member(cls: type, *_: object) -> Enum:
        _, value, arguments = next(remaining)
        member = _data_type(cls).__new__(cls, *arguments)
        vars(member)["_value_"] = value
        return member

    namespace = EnumType.__prepare__(name, bases)
    namespace["__module__"] = module
    if members:
        namespace["__new__"], namespace["__init__"] = new_member, lambda *_: None
    for key, value, _ in members:
        namespace[key] = enum.member(value)
    cls = EnumType.__new__(meta, name, bases, namespace, boundary=boundary and enum.FlagBoundary[boundary])
    if members:
        del cls.__init__, cls.__new_member__
    return cls


def member_attributes(cls: EnumType) -> dict[str, dict[str, object]]:
    return {
        name: {key: value for key, value in vars(member).items() if not _is_reserved(key) or key == "__doc__"}
        for name, member in cls.__members__.items()
    }


@builder
def set_member_attributes(cls: EnumType, attributes: dict[str, dict[str, object]]) -> None:
    for name, own in attributes.items():
        vars(cls.__members__[name]).update(own)


@builder
def enum_member(cls: EnumType, name: str) -> Enum:
    return cls.__members__[name]


def reduce_member(member: Enum) -> Reduction:
    cls = type(member)
    # A combination of flags has no name of its own.
    return (enum_member, (cls, member._name_)) if member._name_ in cls.__members__ else (cls, (member._value_,))
