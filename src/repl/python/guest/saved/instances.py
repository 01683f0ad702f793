"""Instances of the agent's classes, and exceptions.

Plain pickle would call their `__new__`, `__init__`, `__getattr__` or `__setitem__`, which seldom expect it.
"""

import copyreg
from types import MethodDescriptorType
from typing import Any

from .classes import is_agents_class
from .format import Call, Reduction, builder, with_state

PICKLE_HOOKS = ("__reduce__", "__reduce_ex__", "__getnewargs_ex__")


def is_rebuilt_plainly(cls: type) -> bool:
    """False if the class says for itself how it is pickled."""
    if issubclass(cls, BaseException):
        return type(cls.__reduce__) is MethodDescriptorType and cls.__reduce_ex__ is object.__reduce_ex__
    own = [base for base in cls.__mro__ if is_agents_class(base)]
    hooks = {name for base in own for name in vars(base) if name != "__getnewargs__" or "_fields" not in vars(base)}
    return bool(own) and hooks.isdisjoint((*PICKLE_HOOKS, "__getnewargs__"))


def _inherited(cls: type, name: str) -> Any:
    """The method that the class would have without the agent's code. For an exception, the built-in one."""
    is_exception = issubclass(cls, BaseException)
    for base in cls.__mro__:
        if name in vars(base) and (base.__module__ == "builtins" if is_exception else not is_agents_class(base)):
            return getattr(base, name)
    raise AttributeError(name)


@builder
def make_instance(cls: type, args: tuple[object, ...], initialises: bool) -> object:
    # A named tuple takes its items one by one.
    new = _inherited(cls, "__new__")
    instance = new(cls, args) if new is tuple.__new__ and hasattr(cls, "_fields") else new(cls, *args)
    if initialises and (initialise := _inherited(cls, "__init__")) is not object.__init__:
        initialise(instance, *args)
    return instance


@builder
def fill_instance(instance: Any, contents: tuple[Any, list[object], list[tuple[object, object]]]) -> None:
    cls, (state, items, pairs) = type(instance), contents
    if items:
        # If its contents were deferred, a cycle through its class has an instance filled twice.
        _inherited(cls, "clear")(instance)
        _inherited(cls, "extend")(instance, items)
    if pairs:
        set_item = _inherited(cls, "__setitem__")
        for key, value in pairs:
            set_item(instance, key, value)
    if state is None:
        return
    if hasattr(cls, "__setstate__"):
        cls.__setstate__(instance, state)
        return
    attributes, slots = state if type(state) is tuple else (state, {})
    if attributes is instance:
        # The idiom `self.__dict__ = self`.
        object.__setattr__(instance, "__dict__", instance)
    elif attributes:
        object.__getattribute__(instance, "__dict__").update(attributes)
    for name, value in slots.items():
        object.__setattr__(instance, name, value)


def reduce_instance(instance: Any, reduction: Reduction, deferred: list[Call] | None) -> Reduction:
    """Takes what `__reduce_ex__` gave. With `deferred`, the contents go there unless they may be needed for a hash."""
    cls = type(instance)
    make, args, state, items, pairs = (*reduction, None, None, None)[:5]
    if make is not cls and make is not copyreg.__newobj__:
        return reduction
    # A Counter and a defaultdict leave out the attributes of a subclass.
    if state is None and make is cls and cls.__dictoffset__:
        state = vars(instance) or None
    if isinstance(instance, BaseException) and instance.__cause__ is not None:
        state = {**(state or {}), "__cause__": instance.__cause__}
    # The agent's `__iter__` or `items` may show something else than what is stored.
    items = list(_inherited(cls, "__iter__")(instance)) if items else ()
    pairs = list(_inherited(cls, "items")(instance)) if pairs else ()
    construction = make_instance, (cls, args if make is cls else args[1:], make is cls)
    if deferred is not None and cls.__hash__ in (None, object.__hash__):
        deferred.append(Call(fill_instance, instance, (state, items, pairs)))
        return construction
    return with_state(construction, fill_instance, (state, items, pairs))
