"""The agent's classes. Each is made empty and then given its attributes, so that its body does not run again.

Neither do its decorators, a metaclass of the agent's or an `__init_subclass__`: what they did is in the attributes.
"""

import sys
import typing
from abc import ABCMeta
from collections import namedtuple
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import EnumType
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from . import dataclass_fields, enums
from .format import Call, Reduction, UnsavedError, builder, once, with_state
from .functions import annotations_of, is_agents_function
from .imports import name_of

PROTOCOL_META = type(typing.Protocol)
METHOD_TYPES = (FunctionType, property, staticmethod, classmethod)
#: Python makes these with the class, or later as caches. They differ between versions.
AUTOMATIC = {
    *("__module__", "__slots__", "__slotnames__", "__firstlineno__", "__static_attributes__", "_abc_impl"),
    *("__annotations__", "__annotate__", "__annotate_func__", "__annotations_cache__", "__classdictcell__"),
    *("_is_protocol", "__protocol_attrs__", "__non_callable_proto_members__", "__callable_proto_members_only__"),
}
TUPLE_MEMBERS = ("__new__", "__repr__", "__getnewargs__", "__replace__", "_make", "_replace", "_asdict")


def _is_named_tuple(cls: type) -> bool:
    return cls.__bases__ == (tuple,) and "_fields" in vars(cls) and "_make" in vars(cls)


def is_agents_class(cls: type) -> bool:
    """`make_dataclass` may give the module "types", and a library may make a named tuple that has no name in it."""
    module = getattr(cls, "__module__", None)
    return module == "__main__" or ((module == "types" or _is_named_tuple(cls)) and name_of(cls) is None)


def library_base(cls: type) -> Any:
    return next(base for base in cls.__mro__ if not is_agents_class(base))


def _is_agents_method(value: Any) -> bool:
    """Also true of a wrapper around one."""
    inner = value.fget if type(value) is property else getattr(value, "__wrapped__", None)
    return is_agents_function(value) or (inner is not None and _is_agents_method(inner))


@contextmanager
def _without_subclass_hooks(bases: tuple[type, ...]) -> Iterator[None]:
    owners = {owner for base in bases for owner in base.__mro__ if is_agents_class(owner)}
    hooks = {owner: vars(owner)["__init_subclass__"] for owner in owners if "__init_subclass__" in vars(owner)}
    for owner in hooks:
        type.__delattr__(owner, "__init_subclass__")
    try:
        yield
    finally:
        for owner, hook in hooks.items():
            type.__setattr__(owner, "__init_subclass__", hook)


@builder
def make_class(meta: type, name: str, bases: tuple[type, ...], namespace: dict[str, object], fields: Any) -> type:
    with _without_subclass_hooks(bases):
        cls = library_base(meta).__new__(meta, name, bases, namespace)
    if fields:
        dataclass_fields.apply(cls, *fields)
    return cls


@builder
def make_enum(meta: type, name: str, bases: tuple[type, ...], module: str, members: Any) -> type:
    with _without_subclass_hooks(bases):
        return enums.create(meta, name, bases, module, *members)


@builder
def make_named_tuple(name: str, module: str, fields: tuple[str, ...], defaults: tuple[object, ...] | None) -> type:
    return namedtuple(name, fields, rename=True, defaults=defaults, module=module)


@builder
def make_typed_dict(name: str, module: str) -> type:
    class Empty(typing.TypedDict):
        pass

    Empty.__name__, Empty.__module__ = name, module
    return Empty


@builder
def set_class_attributes(cls: type, attributes: dict[str, object]) -> None:
    for name, value in attributes.items():
        type.__setattr__(cls, name, value)


@builder
def finish_class(cls: type, _calls: object) -> None:
    if typing.is_typeddict(cls) and sys.version_info >= (3, 14):
        # A subclass reads its inherited keys from here.
        annotations = cls.__annotations__
        cls.__annotate__ = lambda _format: dict(annotations)
    if isinstance(cls, PROTOCOL_META) and vars(cls).get("_is_protocol"):
        # Both list the protocol's members, which it did not have when it was made.
        PROTOCOL_META.__init__(cls, cls.__name__, cls.__bases__, {})
        if vars(cls).get("_is_runtime_protocol"):
            typing.runtime_checkable(cls)


def _construction(cls: Any) -> tuple[tuple[Any, ...], Callable[[str], bool]]:
    """A builder with its arguments, and which attributes it generates unless the agent has written them."""
    meta, name, module, own = type(cls), cls.__name__, cls.__module__, vars(cls)
    if typing.is_typeddict(cls):
        return (make_typed_dict, name, module), lambda _: False
    if _is_named_tuple(cls):
        arguments = name, module, cls._fields, cls.__new__.__defaults__
        return (make_named_tuple, *arguments), {*cls._fields, *TUPLE_MEMBERS}.__contains__
    if library_base(meta) is EnumType:
        arguments = meta, name, cls.__bases__, module, enums.describe(cls)
        return (make_enum, *arguments), lambda key: enums.is_generated(cls, key)
    if library_base(meta) not in (type, ABCMeta, PROTOCOL_META):
        raise UnsavedError(f"it holds the class {name}, whose metaclass is {library_base(meta).__name__}")
    namespace = {key: own[key] for key in ("__module__", "__slots__", "__orig_bases__") if key in own}
    generated = dataclass_fields.generated_names(cls)
    if issubclass(meta, PROTOCOL_META):
        generated |= {"__init__", "__subclasshook__"} if own.get("_is_protocol") else {"__subclasshook__"}
    return (make_class, meta, name, cls.__bases__, namespace, dataclass_fields.describe(cls)), generated.__contains__


def reduce_class(cls: type, key: int) -> Reduction:
    construction, is_generated = _construction(cls)
    methods, data = {}, {"__qualname__": cls.__qualname__}
    for name, value in vars(cls).items():
        is_slot = type(value) in (MemberDescriptorType, GetSetDescriptorType) and value.__objclass__ is cls
        is_unhashable = name == "__hash__" and value is None
        if name in AUTOMATIC or is_slot or (is_generated(name) and not is_unhashable and not _is_agents_method(value)):
            continue
        (methods if is_unhashable or type(value) in METHOD_TYPES else data)[name] = value
    if (annotations := annotations_of(cls)) or typing.is_typeddict(cls):
        data["__annotations__"] = annotations
    # The methods come first, since the data may hold instances, in a set for example.
    calls = [Call(set_class_attributes, cls, methods), Call(set_class_attributes, cls, data)]
    if isinstance(cls, EnumType):
        calls.append(Call(enums.set_member_attributes, cls, enums.member_attributes(cls)))
    return with_state((once, (key, *construction)), finish_class, calls)
