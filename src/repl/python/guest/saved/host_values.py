"""Values that wrap one of the host's objects. The host saves the objects themselves."""

from typing import Any

from ..channel import Remote
from ..encoding import ask
from ..errors import HostError, catchable_as
from ..objects import Awaitable, HostFunction, HostMethod
from ..scalars import BigInt
from .format import Reduction, UnsavedError, builder


def is_host_object(value: object) -> bool:
    return issubclass(type(value), Remote) and type(value) not in (HostMethod, Awaitable)


@builder
def host_method(owner: Remote, key: str | int) -> HostMethod:
    function = ask("get", owner, key)
    if type(function) is not HostFunction:
        raise UnsavedError(f"it holds the method {key} of an input that no longer has it")
    return HostMethod(function, owner, key)


@builder
def host_error(error: HostError, base: type[Exception] | None) -> HostError:
    return catchable_as(error, base) if base else error


@builder
def big_int(value: int) -> BigInt:
    return BigInt(value)


def reduce_wrapped(value: Any) -> Reduction | None:
    kind = type(value)
    if kind is Awaitable:
        raise UnsavedError("it holds a promise")
    if kind is HostMethod:
        return host_method, (value.__self__, value._key_)
    if issubclass(kind, HostError):
        return host_error, (value._host_, next(iter(kind.__bases__[1:]), None))
    return (big_int, (int(value),)) if kind is BigInt else None
