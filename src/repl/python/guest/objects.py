"""Host instances, functions and promises."""

from asyncio import current_task
from collections.abc import AsyncIterator, Generator, Iterator
from typing import Any, NoReturn, Self

from .channel import ABSENT, DECODERS, Remote, Wire, remote
from .encoding import ask
from .errors import host_error, not_awaited
from .loop import wait_for_host


def bound(value: Any, owner: Remote, key: str | int) -> Any:
    return HostMethod(value, owner, key) if type(value) is HostFunction else value


class Attributes(Remote):
    """Properties as attributes."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        # Python's own protocols probe for such names, and numpy does so for each item of a list.
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        if (value := ask("get", self, name)) is ABSENT:
            raise AttributeError(f"{ask('typeName', self)!r} object has no attribute {name!r}")
        return bound(value, self, name)

    def __setattr__(self, name: str, value: object) -> None:
        ask("set", self, name, value)

    def __delattr__(self, name: str) -> None:
        if not ask("delete", self, name):
            raise AttributeError(name)


class HostObject(Attributes):
    __slots__ = ()

    def __getitem__(self, key: str | int) -> Any:
        value = ask("get", self, key)
        if value is ABSENT:
            raise KeyError(key)
        return bound(value, self, key)

    __setitem__ = Attributes.__setattr__
    __delitem__ = Attributes.__delattr__

    def __contains__(self, item: object) -> bool:
        return ask("contains", self, item)

    def __dir__(self) -> list[str]:
        return ask("members", self)

    def __len__(self) -> int:
        return ask("length", self)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        iterator = ask("iterator", self)
        while (item := ask("next", iterator)) is not ABSENT:
            yield item

    def __next__(self) -> Any:
        if (item := ask("next", self)) is ABSENT:
            raise StopIteration
        return item

    async def __aiter__(self) -> AsyncIterator[Any]:
        iterator = ask("asyncIterator", self)
        while (item := await ask("asyncNext", iterator)) is not ABSENT:
            yield item

    def __await__(self) -> Generator[Any, None, Any]:
        return wait_for_host(self).__await__()

    def __repr__(self) -> str:
        return ask("repr", self)

    def __str__(self) -> str:
        return ask("str", self)

    def __deepcopy__(self, _memo: object) -> Self:
        return self


class HostFunction(HostObject):
    __slots__ = ()

    def __call__(self, /, *args: object, **keywords: object) -> Any:
        return ask("call", self, None, keywords or None, *args)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Remote) and ask("isInstance", self, value)

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__("name" if name in ("__name__", "__qualname__") else name)


class HostMethod(Remote):
    """A function that was read from an object, and so has that object for `this`."""

    __slots__ = ("__func__", "__self__", "_key_")

    def __init__(self, function: HostFunction, owner: Remote, key: str | int) -> None:
        self.__func__ = function
        self.__self__ = owner
        self._key_ = key

    def __call__(self, /, *args: object, **keywords: object) -> Any:
        return ask("call", self.__func__, self.__self__, keywords or None, *args)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__func__, name)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self.__func__)

    def __eq__(self, other: object) -> bool:
        return self.__func__ is (other.__func__ if type(other) is HostMethod else other)

    def __hash__(self) -> int:
        return hash(self.__func__)

    def __repr__(self) -> str:
        return repr(self.__func__)

    def _wire_(self) -> Wire:
        return ["method", self.__func__._link_.id, self.__self__._link_.id]


class Awaitable(Remote):
    """A host promise. It is a coroutine to asyncio, though it has already started and may be awaited twice."""

    __slots__ = ("_call_", "_steps_")

    def __await__(self) -> Generator[Any, None, Any]:
        return wait_for_host(self).__await__()

    def send(self, value: None) -> Any:
        task = current_task()
        steps = self._steps_.pop(task, None) or self.__await__()
        future = steps.send(value)
        self._steps_[task] = steps
        return future

    def throw(self, error: BaseException, *_: object) -> NoReturn:
        self._steps_.pop(current_task(), None)
        raise error

    def close(self) -> None:
        self._steps_.clear()

    def _advice_(self) -> str:
        return not_awaited(f"{self._call_}(...)" if self._call_ else "value")

    def _refuse_(self, *_: object) -> NoReturn:
        raise TypeError(self._advice_())

    def _wire_(self) -> Wire:
        return self._refuse_() if self._call_ else ["ref", self._link_.id]

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name if name.startswith("_") else self._advice_())

    def __repr__(self) -> str:
        return f"<{self._advice_()}>"

    __bool__ = __len__ = __iter__ = __getitem__ = __contains__ = __int__ = __float__ = __round__ = _refuse_
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse_
    __lt__ = __le__ = __gt__ = __ge__ = _refuse_


def _read_promise(wire: list[Any]) -> Awaitable:
    promise = remote(Awaitable, wire[1])
    promise._call_ = wire[2] if len(wire) > 2 else None
    promise._steps_ = getattr(promise, "_steps_", {})
    return promise


DECODERS.update(
    object=lambda wire: remote(HostObject, wire[1]),
    function=lambda wire: remote(HostFunction, wire[1]),
    error=lambda wire: host_error(remote(HostObject, wire[1]), wire[3], wire[4]),
    promise=_read_promise,
)
