"""Chooses how each object is pickled."""

import copyreg
import io
import pickle
from asyncio import Future
from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from types import (
    AsyncGeneratorType,
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MethodType,
    ModuleType,
)
from typing import Any

from . import functions, library_values
from .classes import is_agents_class, reduce_class
from .enums import reduce_member
from .format import BUILDERS, PROTOCOL, TOO_DEEP, TOO_LARGE, Call, Reduction, UnsavedError, member
from .host_values import is_host_object, reduce_wrapped
from .imports import find_member, imported_members, name_of, reduce_module
from .instances import is_rebuilt_plainly, reduce_instance

REDUCERS = {**functions.REDUCERS, **library_values.REDUCERS, Call: lambda call: call.reduction}
CACHE_TYPE = type(lru_cache(print))
#: The least that the node for a host object takes.
HOST_NODE_BYTES = 16
DESCRIPTIONS = (
    (GeneratorType | AsyncGeneratorType, "a generator"),
    (CoroutineType, "a coroutine"),
    (Future, "a task or a future"),
    (io.IOBase, "a file"),
)


def _refusal(value: object) -> UnsavedError:
    kind = type(value)
    if issubclass(kind, type) or kind is FunctionType:
        what = "function" if kind is FunctionType else "class"
        return UnsavedError(f"it holds the {what} {value.__name__}, which was neither written here nor imported")
    known = (text for family, text in DESCRIPTIONS if issubclass(kind, family))
    return UnsavedError(f"it holds {next(known, f'an instance of {kind.__name__}')}")


class SaveContext:
    """What the picklers of one save have in common."""

    def __init__(self, max_bytes: float) -> None:
        self.max_bytes = max_bytes
        self.imported = imported_members()
        #: The ids of the objects that are restored by a name or by the host, and so keep their identity anyway.
        self.references: set[int] = set()
        self.is_rebuilt_plainly = lru_cache(maxsize=None)(is_rebuilt_plainly)
        self.classes: dict[int, type] = {}


class _Output:
    """Ends the pickling as soon as it has passed the limit."""

    def __init__(self, max_bytes: float) -> None:
        self.data = io.BytesIO()
        self._left = max_bytes

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise UnsavedError(TOO_LARGE)

    def write(self, chunk: Any) -> None:
        view = chunk.raw() if type(chunk) is pickle.PickleBuffer else chunk
        self.spend(len(view))
        self.data.write(view)


class Pickler(pickle.Pickler):
    """Writes one pickle. Python's own containers and scalars never reach this code, and go at the speed of C."""

    def __init__(self, context: SaveContext) -> None:
        self._output = _Output(context.max_bytes)
        super().__init__(self._output, PROTOCOL)
        self._context = context
        self._classes: dict[int, Reduction] = {}
        self._deferred: list[Call] | None = None
        #: What `member` refers to.
        self.members: list[object] = []

    def pickled(self, objects: list[object], *, flat: bool) -> bytes:
        """With `flat`, further pickles fill in the agent's instances, so that a chain of them needs no deep stack."""
        try:
            self._deferred = [] if flat else None
            self.dump(objects)
            while calls := self._deferred:
                self._deferred = []
                self.dump(calls)
        except UnsavedError:
            raise
        except RecursionError:
            raise UnsavedError(TOO_DEEP) from None
        except MemoryError:
            raise UnsavedError(TOO_LARGE) from None
        except (Exception, SystemExit) as error:
            raise UnsavedError(f"it could not be read ({type(error).__name__}: {error})") from None
        return self._output.data.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if is_host_object(value):
            self._output.spend(HOST_NODE_BYTES)
            self.members.append(value)
            return self._reference(value, (member, (len(self.members) - 1,)))
        kind = type(value)
        if kind is FunctionType and BUILDERS.get(value.__name__) is value:
            return self._reference(value, NotImplemented)
        if imported := self._context.imported.get(id(value)):
            return self._reference(value, imported)
        if reduce := REDUCERS.get(kind):
            return reduce(value)
        if issubclass(kind, ModuleType):
            return self._reference(value, reduce_module(value))
        if issubclass(kind, type):
            return self._class(value)
        if kind in (FunctionType, CACHE_TYPE, MethodType, BuiltinFunctionType):
            return self._function(value)
        return self._instance(value)

    def _reference(self, value: object, reduction: Any) -> Any:
        self._context.references.add(id(value))
        return reduction

    def _by_name(self, value: object, path: str | None = None) -> Reduction | None:
        name = name_of(value, path)
        return name and self._reference(value, (find_member, name))

    def _class(self, cls: type) -> Any:
        if by_name := self._by_name(cls):
            return by_name
        if not is_agents_class(cls):
            raise _refusal(cls)
        # A cycle through its base can bring the same class here twice, and `once` needs the same key for it.
        if id(cls) not in self._classes:
            self._classes[id(cls)] = reduce_class(cls, len(self._classes))
            self._context.classes[id(cls)] = cls
        return self._classes[id(cls)]

    def _function(self, function: Any) -> Any:
        kind = type(function)
        if functions.is_agents_function(function):
            return functions.reduce_function(function)
        if by_name := self._by_name(function):
            return by_name
        if kind is MethodType and functions.is_agents_function(function.__func__):
            return functions.make_method, (function.__func__, function.__self__)
        if kind in (MethodType, BuiltinFunctionType):
            return self._instance(function)
        if wrapper := functions.reduce_wrapper(function):
            return wrapper
        raise _refusal(function)

    def _instance(self, value: Any) -> Any:
        kind = type(value)
        if issubclass(kind, Enum):
            return reduce_member(value)
        if special := reduce_wrapped(value) or library_values.reduce_table(value, self._context.max_bytes):
            return special
        reduce: Callable[[Any], Any] | None = copyreg.dispatch_table.get(kind)
        try:
            reduction = reduce(value) if reduce else kind.__reduce_ex__(value, PROTOCOL)
        except (RecursionError, MemoryError):
            raise
        except Exception:
            raise _refusal(value) from None
        if type(reduction) is not str:
            is_plain = self._context.is_rebuilt_plainly(kind)
            return reduce_instance(value, reduction, self._deferred) if is_plain else reduction
        if getattr(value, "__module__", None) == "__main__":
            raise _refusal(value)
        return self._by_name(value, reduction) or self._reference(value, reduction)
