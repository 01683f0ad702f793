"""Errors in both directions."""

import builtins
from functools import lru_cache
from traceback import walk_tb
from typing import Any

from .channel import Remote
from .state import current

NEAREST_CLASS = {"RangeError": ValueError, "ReferenceError": NameError, "TimeLimitError": TimeoutError}
#: Unsuitable as bases of a host error: they steer control flow, or cannot be made from a message.
UNSUITABLE = (StopIteration, StopAsyncIteration, BaseExceptionGroup, UnicodeError)
#: Attributes that would overwrite a JavaScript error's own properties.
RESERVED = ("name", "message", "stack")


class HostError(Exception):
    """An error of the host or of a sub-invoke. If it escapes, the host gets its own error back."""

    _host_: Remote

    def __str__(self) -> str:
        return self.message

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._host_, name)


@lru_cache(maxsize=256)
def _class_named(name: str, base: type[Exception] | None) -> type[HostError]:
    """A sub-invoke's ValueError is a ValueError here too."""
    like = base or NEAREST_CLASS.get(name) or getattr(builtins, name, None)
    fits = isinstance(like, type) and issubclass(like, Exception) and not issubclass(like, UNSUITABLE)
    return type(name, (HostError, like) if fits else (HostError,), {"name": name, "__module__": "builtins"})


def host_error(host: Remote, name: str, message: str, base: type[Exception] | None = None) -> HostError:
    error = _class_named(name if name.isidentifier() else "Error", base)(message)
    error._host_ = host
    error.message = message
    return error


def catchable_as(error: HostError, base: type[Exception]) -> HostError:
    """The same error, as one that `except base` catches."""
    return host_error(error._host_, error.name, error.message, base)


def not_awaited(call: str) -> str:
    return f"{call} is async and was not awaited. Write `await {call}`, or `await asyncio.gather(...)` for several."


def describe_error(error: BaseException) -> tuple[str, dict[str, object]]:
    """The message of an error, and the properties that its copy gets."""
    try:
        message = str(error)
    except Exception:
        message = "(its message could not be read)"
    fields = {name: value for name, value in vars(error).items() if not name.startswith("_") and name not in RESERVED}
    if error.__cause__ is not None:
        fields["cause"] = error.__cause__
    if isinstance(error, BaseExceptionGroup):
        fields["errors"] = error.exceptions
        message += "".join(f"\n{type(inner).__name__}: {describe_error(inner)[0]}" for inner in error.exceptions[:5])
    return message, fields


def trace_of(error: BaseException) -> str | None:
    return getattr(error, "_trace_", None) or current.realm.trace(list(walk_tb(error.__traceback__))[::-1])
